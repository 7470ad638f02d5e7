/* Reads what programs printed. Strings that are returned live until the test's process ends. */
#ifndef TESTS_SUPPORT_OUTPUT_H
#define TESTS_SUPPORT_OUTPUT_H

#include <stddef.h>

/* The number in the first `key=number` that starts a line or follows a space. Fails the test if
 * there is none. */
double output_figure(const char *text, const char *key);

/* The number that follows the first such words. Fails the test if they are not there. */
double output_number_after(const char *text, const char *words);

size_t output_lines(const char *text);
size_t output_lines_with(const char *text, const char *part);

#define EXPECT_CONTAINS(text, part) output_expect_part(text, part, __FILE__, __LINE__)
void output_expect_part(const char *text, const char *part, const char *file, int line);

/* A line of GPUTHROTTLE_LOG=summary. Shares are from 0 to 1. */
struct summary {
    long launches;
    double duty;
    double cap; /* 1 where the line shows none. */
};

/* Fails the test unless stderr has exactly one summary of that GPU. */
struct summary output_summary(const char *err, int gpu);

__attribute__((format(printf, 1, 2))) char *output_format(const char *format, ...);

#endif
