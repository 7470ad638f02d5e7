#include "tests/support/output.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *next_line(const char *text)
{
    const char *end = strchrnul(text, '\n');
    return *end ? end + 1 : end;
}

double output_figure(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = strstr(text, key); at; at = strstr(at + 1, key)) {
        if ((at != text && !isspace((unsigned char)at[-1])) || at[length] != '=')
            continue;
        char *end;
        double figure = strtod(at + length + 1, &end);
        if (end != at + length + 1)
            return figure;
    }
    cr_assert_fail("no figure for %s in:\n%s", key, text);
    return 0;
}

double output_number_after(const char *text, const char *words)
{
    const char *at = strstr(text, words);
    cr_assert_not_null(at, "no \"%s\" in:\n%s", words, text);
    return strtod(at + strlen(words), NULL);
}

size_t output_lines(const char *text)
{
    return output_lines_with(text, "");
}

size_t output_lines_with(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *at = strstr(text, part); at && *at; at = strstr(next_line(at), part))
        count++;
    return count;
}

void output_expect_part(const char *text, const char *part, const char *file, int line)
{
    cr_expect_not_null(strstr(text, part), "%s:%d: no \"%s\" in:\n%s", file, line, part, text);
}

struct summary output_summary(const char *err, int gpu)
{
    enum { WHOLE, LAUNCHES, DUTY, CAP_CLAUSE, CAP, GROUPS };
    char *pattern = output_format(
        "^gputhrottle: GPU %d: ([0-9]+) launche?s?, duty ([0-9.]+)%%( \\(cap ([0-9.]+)%%)?", gpu);
    regex_t regex;
    regmatch_t match[GROUPS];
    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE), 0);
    cr_assert_eq(regexec(&regex, err, GROUPS, match, 0), 0, "no summary of GPU %d in:\n%s", gpu,
                 err);
    cr_assert_neq(regexec(&regex, err + match[WHOLE].rm_eo, 0, NULL, REG_NOTBOL), 0,
                  "several summaries of GPU %d in:\n%s", gpu, err);
    regfree(&regex);
    free(pattern);

    return (struct summary){
        .launches = strtol(err + match[LAUNCHES].rm_so, NULL, 10),
        .duty = strtod(err + match[DUTY].rm_so, NULL) / 100,
        .cap = match[CAP].rm_so < 0 ? 1 : strtod(err + match[CAP].rm_so, NULL) / 100,
    };
}

char *output_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    cr_assert_geq(length, 0);
    return text;
}
