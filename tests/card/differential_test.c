/* The differential run, on the simulated driver: it passes what is the same and nothing else. */
#include "tests/sim/suite.h"

#include <stdio.h>

/* `script` follows a program whose launches can be cut. */
static struct run *compare(const char *first, const char *script)
{
    PLAIN_ONLY();
    struct run *python = RUN(.program = "python3", .without_shim = true,
                             .args = LIST("-Sc", "import sys; assert sys.version_info >= (3, 11); "
                                                 "print(end=sys.executable)"));
    if (python->status)
        cr_skip_test("this needs Python 3.11");
    const char *list = output_format("%s/list", python->dir);
    FILE *file = fopen(list, "we");
    cr_assert(file);
    fprintf(file, "# a comment\n. sh -c '%s >/dev/null; %s'\n. false\n", first, script);
    fclose(file);
    return RUN(.program = python->out, .without_shim = true,
               .args = LIST("-SBm", "differential", "--build", PLAIN_DIR, "--way=grid", list),
               .env = LIST("PYTHONPATH=" SOURCE_DIR "/tests/card"));
}

#define CUTTABLE PLAIN_DIR "/tests/hosts/cutting again \"5000 1\""
#define WHEN_CUT "${GPUTHROTTLE_SLICE_ALL:-0}"

Test(differential, overlooks_timings_and_what_varies_by_itself)
{
    struct run *run = compare(CUTTABLE, "echo pid $$ sum 1.5, kernel " WHEN_CUT ".5 ms; "
                                        "echo Total time: " WHEN_CUT "; printf \"[%$((2 * " WHEN_CUT
                                        " + 1))d]\" 7");
    EXPECT_SUCCESS(run);
    EXPECT_CONTAINS(run->out, "1 of 2 programs compared, 0 differ\nkernels divided: grid 1\n"
                              "launches replayed: unseen 2\n");
}

Test(differential, fails_on_a_digit_a_line_or_a_status)
{
    static const char *const cases[][2] = {
        {"echo pid $$ took 3 ms, sum 1.5" WHEN_CUT, "has 1.51, not 1.50"},
        {"test " WHEN_CUT " = 0 || echo FAIL >&2", "'FAIL' came 1 times, not 0"},
        {"exit " WHEN_CUT, "ended with status 1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct run *run = compare(CUTTABLE, cases[i][0]);
        cr_expect_eq(run->status, 1, "%s", run->err);
        EXPECT_CONTAINS(run->out, cases[i][1]);
    }
}

Test(differential, fails_if_nothing_was_cut)
{
    struct run *run = compare("true", "true");
    cr_expect_eq(run->status, 1, "%s", run->err);
    EXPECT_CONTAINS(run->out, "0 differ\nkernels divided: none");
}
