/* Prints a survey for other programs to read. */
#ifndef CLI_FORMATS_H
#define CLI_FORMATS_H

#include "cli/error.h"
#include "cli/survey.h"

bool json_print(const struct survey *survey, struct error *error);
void prometheus_print(const struct survey *survey);

#endif
