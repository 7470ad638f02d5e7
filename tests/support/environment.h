/* Builds the clean environment of a run. For run.c alone; the result lives until the test ends. */
#ifndef TESTS_SUPPORT_ENVIRONMENT_H
#define TESTS_SUPPORT_ENVIRONMENT_H

#include "tests/support/run.h"

char **environment_for(const struct run_options *options, const char *dir);

#endif
