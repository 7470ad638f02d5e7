#include "cli/table.h"

#include <string.h>
#include <wchar.h>

#include "cli/words.h"

enum column { PID, NAME, GROUP, GPU, CAP, SOURCE, RESERVE, DUTY, LAUNCHES, SLEPT, LONGEST, STATE };
enum { SHORT_NAME = 15 }; /* as many bytes as the kernel keeps of a process's name */

static const struct {
    const char *heading;
    bool numeric;
} columns[TABLE_COLUMNS] = {
    [PID] = {"PID", true},         [NAME] = {"NAME", false},      [GROUP] = {"GROUP", false},
    [GPU] = {"GPU", false},        [CAP] = {"CAP", true},         [SOURCE] = {"SET BY", false},
    [RESERVE] = {"RESERVE", true}, [DUTY] = {"DUTY", true},       [LAUNCHES] = {"LAUNCHES", true},
    [SLEPT] = {"SLEPT", true},     [LONGEST] = {"LONGEST", true}, [STATE] = {"STATE", false},
};

static const enum column least_needed_first[] = {LONGEST, SLEPT, LAUNCHES, SOURCE, RESERVE, GPU,
                                                 GROUP,   STATE, NAME,     CAP,    DUTY,    PID};

/* "" where there is nothing to show. */
static const char *cell(const struct entry *entry, enum column column, struct words *words)
{
    *words = (struct words){""};
    switch (column) {
    case PID:
        if (entry->pid)
            snprintf(words->text, sizeof(words->text), "%d", entry->pid);
        break;
    case NAME:
        return entry->name;
    case GROUP:
        return entry->group;
    case GPU: /* Ordinals differ between processes, so the start of the UUID goes with it. */
        snprintf(words->text, sizeof(words->text), "%d:%.4s", entry->device,
                 entry->gpu.text + strlen("GPU-"));
        break;
    case CAP:
        *words = words_cap(entry->cap);
        break;
    case SOURCE:
        return entry->source ? survey_source_name(entry->source) : "";
    case RESERVE:
        if (entry->reserve)
            *words = words_share(entry->reserve);
        break;
    case DUTY:
        if (entry->duty >= 0)
            snprintf(words->text, sizeof(words->text), "%.1f%%", entry->duty * 100);
        break;
    case LAUNCHES:
        *words = words_count(entry->launches);
        break;
    case SLEPT:
        *words = words_time(entry->slept_ns);
        break;
    case LONGEST:
        if (entry->longest_ns)
            *words = words_time(entry->longest_ns);
        break;
    case STATE:
        return survey_state_name(entry->state);
    }
    return words->text;
}

/* The width of as much of the text as fits, which is also printed unless `out` is NULL. What the
 * user's locale cannot show becomes '?'. */
static int show(FILE *out, const char *text, int most_width)
{
    int used = 0;
    while (*text) {
        wchar_t character;
        int bytes = (int)mbrtowc(&character, text, strlen(text), &(mbstate_t){0});
        int width = bytes > 0 ? wcwidth(character) : -1;
        bool known = width >= 0;
        if (used + (known ? width : 1) > most_width)
            break;
        if (out)
            fwrite(known ? text : "?", 1, known ? bytes : 1, out);
        used += known ? width : 1;
        text += bytes > 0 ? bytes : 1;
    }
    return used;
}

static int natural_width(const struct survey *survey, enum column column)
{
    int64_t width = 0;
    struct words words;
    for (int i = 0; i < survey->count; i++)
        width = max64(width, show(NULL, cell(&survey->entries[i], column, &words), INT_MAX));
    if (!width && (column == GROUP || column == RESERVE))
        return 0;
    /* Room for any value, so that a live table does not shift about. */
    int64_t steady = column == STATE ? sizeof("throttled") - 1 : 0;
    if (column == DUTY || column == SLEPT)
        steady = sizeof("999.9ms") - 1;
    return (int)max64(max64(width, steady), (int64_t)strlen(columns[column].heading));
}

static bool fits(struct table *table, int most_width)
{
    table->width = 0;
    for (int column = 0; column < TABLE_COLUMNS; column++)
        if (table->widths[column])
            table->width += table->widths[column] + (table->width ? TABLE_GAP : 0);
    return table->width <= most_width;
}

struct table table_fit(const struct survey *survey, int most_width)
{
    struct table table;
    for (int column = 0; column < TABLE_COLUMNS; column++)
        table.widths[column] = natural_width(survey, column);
    if (!fits(&table, most_width))
        for (int column = NAME; column <= GROUP; column++)
            table.widths[column] = (int)min64(table.widths[column], SHORT_NAME);
    for (size_t i = 0; !fits(&table, most_width) && i < LENGTH(least_needed_first); i++)
        table.widths[least_needed_first[i]] = 0;
    return table;
}

int table_print_line(FILE *out, const struct table *table, const struct entry *entry)
{
    int used = 0, start = 0;
    for (int column = 0; column < TABLE_COLUMNS; column++) {
        int width = table->widths[column];
        if (!width)
            continue;
        struct words words;
        const char *text = entry ? cell(entry, column, &words) : columns[column].heading;
        text = *text ? text : "-";
        int indent = columns[column].numeric ? width - show(NULL, text, width) : 0;
        used += fprintf(out, "%*s", start + indent - used, "");
        used += show(out, text, width);
        start += width + TABLE_GAP;
    }
    return used;
}

void table_print_notes(FILE *out, const struct entry *entry)
{
    if (entry->multiprocessors)
        fprintf(out, "%*sconfined to %d multiprocessors\n", TABLE_GAP, "", entry->multiprocessors);
    if (*entry->advice) {
        fprintf(out, "%*s", TABLE_GAP, "");
        show(out, entry->advice, INT_MAX);
        fputc('\n', out);
    }
}
