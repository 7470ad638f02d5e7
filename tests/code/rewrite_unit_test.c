/* The rewriter, on hand-written PTX. Tests that end by compiling the twin check the rest first, as
 * they stop there without the toolkit. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/code/interpret.h"
#include "tests/code/kit.h"

#define KERNEL(body)                                                                               \
    ".entry k() { .reg .b16 h; .reg .b32 r<4>; .reg .b64 a; .reg .pred p;\n" body "\nret; }\n"

static struct rewritten twin;

static void free_twin(void)
{
    rewrite_free(&twin);
}

TestSuite(rewrite, .fini = free_twin);

static void rewrite(const char *ptx)
{
    struct refusal refusal;
    rewrite_free(&twin);
    cr_assert(try_rewrite(ptx, "k", &twin, &refusal), "%d: %s", refusal.kind, refusal.detail);
}

static void expect_text(const char *text)
{
    cr_expect(strstr(twin.ptx, text), "no `%s` in:\n%s", text, twin.ptx);
}

static void expect_no_text(const char *text)
{
    cr_expect_null(strstr(twin.ptx, text), "`%s` is in:\n%s", text, twin.ptx);
}

static void check_block(uint32_t nx, uint32_t ny, uint32_t nz, uint32_t x, uint32_t y, uint32_t z)
{
    uint64_t number = ((uint64_t)z * ny + y) * nx + x, got[8];
    uint64_t wanted[8] = {x, y, z, nx, ny, nz, x & 0xffff, x};
    uint32_t block = (uint32_t)fuzz_below(number < INT32_MAX ? number + 1 : INT32_MAX);
    interpret(twin.ptx, (struct twin_piece){number - block, nx, ny, nz, .slots = 0}, block, got, 8);
    if (memcmp(got, wanted, sizeof got) != 0)
        cr_assert_fail("(%u, %u, %u) of (%u, %u, %u) came out as (%" PRIu64 ", %" PRIu64
                       ", %" PRIu64 ")",
                       x, y, z, nx, ny, nz, got[0], got[1], got[2]);
}

static uint32_t pick_index(uint32_t extent)
{
    size_t choices[] = {0, extent - 1, fuzz_below(extent)};
    return (uint32_t)choices[fuzz_below(3)];
}

Test(rewrite, every_block_finds_its_place_in_the_true_grid)
{
    static const uint32_t widths[] = {1, 2, 7, 65536, 65537, 1000003, 1U << 30, INT32_MAX};
    static const uint32_t heights[] = {1, 2, 3, 1000, 65535};
    rewrite(PTX_HEADER ".entry k() { .reg .b32 out<6>; .reg .b16 out6; .reg .b64 out7;"
                       "mov.u32 out0, %ctaid.x; mov.b32 out1, %ctaid.y; mov.s32 out2, %ctaid.z;"
                       "mov.u32 out3, %nctaid.x; mov.u32 out4, %nctaid.y; mov.u32 out5, %nctaid.z;"
                       "mov.u16 out6, %ctaid.x; cvt.u64.u32 out7, %ctaid.x; ret; }");
    for (uint32_t i = 0; i < 5 * 4 * 3; i++)
        check_block(5, 4, 3, i % 5, i / 5 % 4, i / 20);
    for (int i = 0; i < 10000; i++) {
        uint32_t nx = widths[fuzz_below(8)], ny = heights[fuzz_below(5)],
                 nz = heights[fuzz_below(5)];
        check_block(nx, ny, nz, pick_index(nx), pick_index(ny), pick_index(nz));
    }
    assemble(twin.ptx, "k");
}

Test(rewrite, parameters_are_laid_out_as_the_driver_packs_them)
{
    static const size_t offsets[] = {0, 8, 16, 32, 52, 56, 59}, sizes[] = {1, 8, 2, 18, 4, 3};
    rewrite(PTX_HEADER ".entry k(.param .u8 a, .param .u64 .ptr .global .align 1 b, .param .u16 c,"
                       ".param .align 16 .b8 d[0x12], .param.f32 e, .param .b8 f[3])"
                       ".reqntid 128, 1, 1 .maxnreg 40 .pragma \"nounroll\"; { ret; }");
    cr_assert_eq(twin.parameter_count, 6);
    cr_expect_arr_eq(twin.parameter_offsets, offsets, sizeof offsets);
    cr_expect_arr_eq(twin.parameter_sizes, sizes, sizeof sizes);
    expect_text(".reqntid 128, 1, 1 .maxnreg 40");
    assemble(twin.ptx, "k");

    rewrite(PTX_HEADER ".entry k { ret; }");
    cr_expect(twin.parameter_count == 0 && twin.parameter_offsets[0] == 0);
    assemble(twin.ptx, "k");
}

static const char calls[] = PTX_HEADER
    ".func leaf; .func (.param .b32 out) middle(.param .b32 in); .func other() { ret; }\n"
    ".func unused() { .reg .b64 g; mov.u64 g, %gridid; }\n"
    ".func (.param .b32 out) middle(.param .b32 in) { .reg .b32 v; mov.u32 v, %nctaid.z;\n"
    "  call leaf; call other, (); st.param.b32 [out], v; }\n"
    ".func leaf { .reg .b32 v; .loc 1 2 3 mov.u32 v, %ctaid.y; }\n" //
    KERNEL(
        "call.uni (r0), middle, (r1); call leaf, (); mov.v4.u32 {r0, r1, r2, r3}, %ctaid;"
        "/* %gridid } */ // %clusterid {\n again: .pragma \"}\"; @!p bra again;") ".file 1 "
                                                                                  "\"a{.cu\", 0, 0 "
                                                                                  ".section "
                                                                                  ".debug_str { "
                                                                                  ".b8 0 }";

Test(rewrite, functions_get_just_the_values_that_they_or_their_callees_read)
{
    rewrite(calls);
    expect_text("middle(.param .b32 __twin_y, .param .b32 __twin_nz, .param .b32 in);");
    expect_text("middle, (%__twin_y, %__twin_nz, r1)");
    expect_text("call leaf, (%__twin_y); call other, ();");
    expect_text("{%__twin_x, %__twin_y, %__twin_z, 0}");
    expect_no_text("unused");
    expect_no_text(".loc");
    expect_no_text(".debug_str");
    assemble(twin.ptx, "k");
}

static const char variables[] =
    PTX_HEADER ".global .align 8 .u32 spare, v[4] = {1, 2}; .global .u8 $str[2] = {65};\n"
               ".const .u64 c = generic(v)+4; .const .u64 hidden[2] = {generic(v)+8, v};\n"
               ".const .u8 hidden_bytes[2] = {0xFF(generic(v)), 0xFF00(generic(v)+1)};\n"
               ".extern .shared .align 16 .b8 dynamic[];\n" //
    KERNEL("mov.u64 a, v+4; cvta.global.u64 a, v+8; @p atom.global.add.u32 r0, [v+12], 1;"
           "ld.u32 r0, [v]; mov.u64 a, $str; ld.const.u64 a, [c]; ld.const.u64 a, [hidden];"
           "ld.const.u8 r0, [hidden_bytes]; mov.u32 r0, dynamic;");

Test(rewrite, globals_are_the_originals_and_constants_are_listed)
{
    rewrite(variables);
    expect_no_text("v[4]");
    expect_no_text("spare");
    expect_text("mov.u64 a, 0x7a0000000000+4;");
    expect_text("mov.u64 %__twin_base1, 0x7a0000000000;");
    expect_text("cvta.global.u64 a, %__twin_base1+8;");
    expect_text("[%__twin_base1+12]");
    expect_text("$str[2] = {65};");
    expect_text(".visible .const .u64 c;");
    expect_text("hidden[2] = {0x7a0000000000+8, 0x7a0000000000};");
    cr_assert_eq(twin.constant_count, 1);
    cr_expect_str_eq(twin.constants[0].name, "c");
    cr_expect(twin.constants[0].address == 2 * VARIABLE_SPACING && twin.constants[0].size == 8);
    assemble(twin.ptx, "k");
}

Test(rewrite, locals_hide_variables_only_while_in_scope)
{
    rewrite(PTX_HEADER ".global .u32 v, r3, r4, hidden;"
                       ".func f(.param .b32 hidden) { .reg .b32 t; ld.param.b32 t, [hidden]; }" //
            KERNEL("{ mov.u64 a, v+1; .reg.b64 w, v; { mov.u64 a, v; } } mov.u64 a, v+2;"
                   "{ .reg .b32 r<2>; mov.u32 r3, 7; } mov.u64 a, r4; call f, (r0);"));
    expect_text("{ mov.u64 a, 0x7a0000000000+1; .reg.b64 w, v; { mov.u64 a, v; } }"
                " mov.u64 a, 0x7a0000000000+2;");
    expect_text("mov.u32 r3, 7; } mov.u64 a, 0xf40000000000;");
    assemble(twin.ptx, "k");
}

Test(rewrite, a_debug_build_is_not_fused_in_its_twin)
{
    rewrite(".version 8.0 .target sm_90, debug .address_size 64" KERNEL(
        "mul.ftz.f32 r0, r1, r2; add.rz.f32 r0, r0, r1; sub.f64 a, a, a; add.s32 r0, r0, 1;"));
    expect_text("mul.rn.ftz.f32 r0, r1, r2; add.rz.f32 r0, r0, r1; sub.rn.f64 a, a, a; add.s32");
    assemble(twin.ptx, "k");
}

static bool locate_wrongly(void *data, const char *name, uint64_t *address, size_t *size)
{
    (void)data;
    *address = VARIABLE_SPACING;
    *size = strlen(name);
    return true;
}

Test(rewrite, a_variable_of_another_size_is_not_believed)
{
    struct refusal refusal;
    cr_expect_not(rewrite_kernel(variables, "k", locate_wrongly, NULL, &twin, &refusal));
    cr_expect_eq(refusal.kind, REFUSAL_VARIABLE);
}

static void expect_refusal(const char *ptx, enum refusal_kind kind, const char *detail)
{
    struct refusal refusal;
    cr_expect_not(try_rewrite(ptx, "k", &twin, &refusal), "%.300s", ptx);
    cr_expect(refusal.kind == kind && strstr(refusal.detail, detail), "%d, `%s`, for:\n%.300s",
              refusal.kind, refusal.detail, ptx);
    rewrite_free(&twin);
}

struct refused {
    const char *before, *body, *detail;
};

static void expect_refusals(enum refusal_kind kind, const struct refused *cases)
{
    for (; cases->before; cases++) {
        char ptx[1024];
        snprintf(ptx, sizeof ptx, PTX_HEADER "%s\n" KERNEL("%s"), cases->before, cases->body);
        expect_refusal(ptx, kind, cases->detail);
    }
}

Test(rewrite, a_kernel_that_may_wait_is_refused)
{
    static const struct refused cases[] = {
        {"", "ld.volatile.global.u32 r0, [a];", "ld.volatile"},
        {"", "ld.acquire.gpu.u32 r0, [a];", "ld.acquire"},
        {"", "ld.relaxed.sys.global.u32 r0, [a];", "ld.relaxed"},
        {"", "ld.global.cv.u32 r0, [a];", ".cv"},
        {"", "nanosleep.u32 100;", "nanosleep"},
        {"", "atom.global.add.u32 r0, [a+4], 0; setp.eq.u32 p, r0, 5;", "atomic"},
        {"", "atom.global.or.b32 r0, [a], 0x0; mov.u32 r1, r0;", "atomic"},
        {"", "atom.cas.b32 r0, [a], 1, 0; setp.eq.u32 p, r0, 1;", "atomic"},
        {"", "atom.global.exch.b32 r0, [a], r1; setp.eq.u32 p, r0, 1;", "atomic"},
        {"", "atom.sys.add.u32 r0, [a], 1; setp.eq.u32 p, r0, 1;", "atomic"},
        {".func f() { nanosleep.u32 1; ret; }", "call f;", "nanosleep"},
        {0}};
    expect_refusals(REFUSAL_MAY_WAIT, cases);
}

Test(rewrite, counting_handing_out_work_and_waiting_within_a_block_are_no_waits)
{
    rewrite(PTX_HEADER KERNEL("atom.global.add.u32 r0, [a], 1; setp.eq.u32 p, r0, 5;"
                              "atom.global.cas.b32 r1, [a], r0, r2; setp.eq.u32 p, r0, r1;"
                              "ld.volatile.shared.u32 r0, [a]; ld.acquire.cta.u32 r0, [a];"
                              "atom.shared::cta.exch.b32 r2, [a], 1; st.volatile.u32 [a], r2;"
                              "atom.global.exch.b32 r3, [a], 1;"));
}

Test(rewrite, constructs_that_could_tell_a_piece_from_the_grid_are_refused)
{
    static const struct refused cases[] = {
        {"", "mov.u64 a, %gridid;", "%gridid"},
        {"", "{ .reg .b32 %envreg<9>; } mov.u32 r0, %envreg3;", "%envreg3"},
        {"", "mov.u32 r0, %clusterid.x;", "%clusterid"},
        {"", "@%is_explicit_cluster ret;", "%is_explicit_cluster"},
        {"", "mov.u32 r0, %from_the_future;", "%from_the_future"},
        {"", "mov.u32 r0, %ctaid.w;", "%ctaid"},
        {"", "add.u32 r0, %ctaid.x, 1;", "%ctaid.x"},
        {"", ".reg .b32 %ctaid;", "%ctaid"},
        {"", "barrier.cluster.arrive;", "barrier.cluster"},
        {"", "barrier.red.popc.u32 r0, 0, p;", "barrier.red.popc.u32"},
        {"", "barrier.cta.red.or.pred p, 0, p;", "barrier.cta.red"},
        {"", "ld.shared::cluster.u32 r0, [a];", "::cluster"},
        {"", "mapa.u64 a, a, 0;", "mapa"},
        {"", "griddepcontrol.wait;", "griddepcontrol"},
        {"", "clusterlaunchcontrol.try_cancel [a], [a];", "clusterlaunchcontrol"},
        {"", "setmaxnreg.inc.sync.aligned.u32 232;", "setmaxnreg"},
        {"", "cvta.to.const.u64 a, a;", "cvta.to.const"},
        {"", ".global .u32 inner;", ".global"},
        {"", ".reg .b32 %__twin_x;", "__twin_x"},
        {"", "call a, (), prototype;", "indirect call"},
        {".func f() { ret; }", "mov.u64 a, f;", "function's address"},
        {".extern .func f();", "call f;", "f"},
        {".func g() { ret; } .func f(); .alias f, g;", "call f;", "f"},
        {".func f() { ret; } .func f() { trap; }", "call f;", "f"},
        {".func f() { .reg .b64 g; mov.u64 g, %gridid; }", "call f;", "%gridid"},
        {".global .texref t;", "tex.1d.v4.s32.s32 {r0, r1, r2, r3}, [t, {r0}];", ".texref"},
        {".global .surfref s;", "mov.u64 a, s;", ".surfref"},
        {".global .u32 v;", "v: bra v;", "v"},
        {".global .u32 v<3>;", "", "v<3>"},
        {".novelty 1;", "", ".novelty"},
        {0},
    };
    expect_refusals(REFUSAL_CONSTRUCT, cases);
    expect_refusal(PTX_HEADER ".entry k() .reqnctapercluster 2 {}", REFUSAL_CONSTRUCT, "cluster");
    expect_refusal(PTX_HEADER ".entry k(.param .align 64 .b8 m[128]) {}", REFUSAL_CONSTRUCT,
                   ".align");
    expect_refusal(".version 6.0 .target sm_50 .address_size 32", REFUSAL_CONSTRUCT, "32");
    expect_refusal(".version 6.0 .target sm_50 .entry k() {}", REFUSAL_CONSTRUCT, "32");
}

Test(rewrite, launches_from_the_device_are_refused)
{
    static const struct refused cases[] = {
        {".extern .func cudaLaunchDeviceV2();", "call cudaLaunchDeviceV2;", "cudaLaunchDeviceV2"},
        {".extern .func cudaGraphLaunch();", "call cudaGraphLaunch;", "cudaGraphLaunch"},
        {".entry child() { ret; }", "mov.u64 a, child;", "child"},
        {0},
    };
    expect_refusals(REFUSAL_DEVICE_LAUNCH, cases);
}

Test(rewrite, variables_that_cannot_be_shared_are_refused)
{
    static const struct refused cases[] = {
        {".global .u32 hidden = 1;", "ld.global.u32 r0, [hidden];", "hidden"},
        {".const .u32 hidden;", "ld.const.u32 r0, [hidden];", "hidden"},
        {".extern .global .u32 v;", "mov.u64 a, v;", "v"},
        {".global .u32 v[2];", "mov.u64 a, v[1];", "v"},
        {".global .u32 v;", "mov.u32 r0, v;", "v"},
        {".const .u32 c; .global .u64 offset = c;", "ld.global.u64 a, [offset];", "offset"},
        {".func f() { ret; } .const .u64 hidden = f;", "mov.u64 a, hidden;", "hidden"},
        {0},
    };
    expect_refusals(REFUSAL_VARIABLE, cases);
}

Test(rewrite, broken_text_is_refused)
{
    static const struct refused cases[] = {
        {"", "{", ""},
        {"", "/* endless", ""},
        {"", ".pragma \"endless;", ""},
        {"", "ld.u32 r0, [a;", ""},
        {"#define X", "", "#define"},
        {".global .u8 v[99999999999999999999];", "", "999"},
        {0},
    };
    expect_refusals(REFUSAL_MALFORMED, cases);
    expect_refusal("", REFUSAL_MALFORMED, ".version");
    expect_refusal(PTX_HEADER ".func k() { ret; }", REFUSAL_NO_PTX, "k");
}

/* The processor time to rewrite a chain of calls, of which only the deepest reads %ctaid. */
static double time_chain(int length)
{
    char *ptx;
    size_t size;
    FILE *text = open_memstream(&ptx, &size);
    cr_assert(text);
    fputs(PTX_HEADER ".func f0() { .reg .b32 v; mov.u32 v, %ctaid.x; }\n", text);
    for (int i = 1; i < length; i++)
        fprintf(text, ".func f%d() { call f%d; }\n", i, i - 1);
    fprintf(text, KERNEL("call f%d;"), length - 1);
    fclose(text);
    clock_t start = clock();
    rewrite(ptx);
    double taken = (double)(clock() - start);
    cr_expect(strstr(strstr(twin.ptx, ".entry"), "(%__twin_x);"));
    free(ptx);
    return taken;
}

Test(rewrite, a_deep_chain_of_calls_takes_linear_time)
{
    double short_chain = time_chain(10000);
    cr_expect_lt(time_chain(200000), 100 * short_chain);
}

Test(rewrite, nesting_is_free_up_to_the_size_limit)
{
    static const char start[] = PTX_HEADER ".entry k()";
    enum { DEPTH = 1 << 20 };
    char *ptx = calloc(REFUSAL_MOST_PTX_BYTES + 2, 1);
    cr_assert(ptx);
    memset(ptx, ' ', REFUSAL_MOST_PTX_BYTES);
    char *body = mempcpy(ptx, start, strlen(start));
    memset(body, '{', DEPTH);
    memset(body + DEPTH, '}', DEPTH);
    rewrite(ptx);
    rewrite_free(&twin);
    ptx[REFUSAL_MOST_PTX_BYTES] = ' ';
    expect_refusal(ptx, REFUSAL_TOO_LARGE, "");
    free(ptx);
}

Test(rewrite, survives_mutations)
{
    static const char *const words[] = {
        "{",           "}",          "(",        ")",           "[",
        "]",           ";",          ",",        "\"",          "/*",
        "//",          "<9>",        " = ",      ":",           "@",
        " v ",         " k ",        "%ctaid",   "%nctaid.x",   ".reg .b32 v;",
        ".loc 1 ",     ".pragma ",   "generic(", ".align 0 ",   ".entry k();",
        ".func leaf;", "call leaf;", ".extern ", ".attribute(", "4294967296",
        NULL,
    };
    const char *seeds[] = {calls, variables};
    long rounds = fuzz_rounds(100000), accepted = 0;
    for (long round = 0; round < rounds; round++) {
        const char *seed = seeds[round % 2];
        char *ptx = (char *)mutate((struct image){seed, strlen(seed)}, words, 1).bytes;
        struct refusal refusal;
        bool ok = try_rewrite(ptx, "k", &twin, &refusal);
        if (ok ? refusal.kind || !strstr(twin.ptx, "__twin_piece[48]") : !refusal.kind || twin.ptx)
            cr_assert_fail("round %ld:\n%s", round, ptx);
        accepted += ok;
        rewrite_free(&twin);
        free(ptx);
    }
    cr_expect(accepted > rounds / 100 && accepted < rounds, "%ld of %ld", accepted, rounds);
}
