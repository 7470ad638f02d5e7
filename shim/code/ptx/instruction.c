#include "shim/code/ptx/instruction.h"

#include "shim/code/ptx/rules.h"
#include "shim/code/ptx/waits.h"

/* The modifiers that matter here. */
enum {
    BITS_16 = 1 << 0,
    BITS_32 = 1 << 1,
    BITS_64 = 1 << 2,
    FLOATING = 1 << 3,
    ROUNDED = 1 << 4,
    VECTOR_4 = 1 << 5,
    TO = 1 << 6,
    GLOBAL = 1 << 7,
    CONSTANT = 1 << 8,
    OTHER = 1 << 9
};

struct instruction {
    struct ptx_text opcode;
    struct ptx_text whole_opcode; /* with its modifiers */
    unsigned modifiers;
    size_t first_edit;
    size_t open_brackets;
};

static unsigned classify(struct ptx_text modifier)
{
    static const struct {
        char word[8];
        unsigned flag;
    } known[] = {
        {".u32", BITS_32},    {".s32", BITS_32},     {".b32", BITS_32},   {".f32", FLOATING},
        {".u64", BITS_64},    {".s64", BITS_64},     {".b64", BITS_64},   {".f64", FLOATING},
        {".u16", BITS_16},    {".s16", BITS_16},     {".b16", BITS_16},   {".f16", FLOATING},
        {".rn", ROUNDED},     {".rz", ROUNDED},      {".rm", ROUNDED},    {".rp", ROUNDED},
        {".global", GLOBAL},  {".const", CONSTANT},  {".to", TO},         {".v4", VECTOR_4},
        {".f16x2", FLOATING}, {".bf16x2", FLOATING}, {".bf16", FLOATING}, {".f32x2", FLOATING},
    };
    char word[sizeof known->word] = {0};
    if (modifier.length >= sizeof word)
        return OTHER;
    memcpy(word, modifier.start, modifier.length);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (memcmp(word, known[i].word, sizeof word) == 0)
            return known[i].flag;
    return OTHER;
}

static bool refuse(const struct ptx_scan *scan, struct ptx_text what)
{
    return ptx_refuse(scan->plan->refusal, REFUSAL_CONSTRUCT, what);
}

static bool edit(const struct ptx_scan *scan, enum ptx_edit_kind kind, struct ptx_text replaced,
                 uint32_t subject)
{
    return ptx_plan_edit(scan->plan,
                         (struct ptx_edit){.replaced = replaced, .kind = kind, .subject = subject});
}

static bool is(const struct instruction *instruction, const char *opcode, unsigned modifiers)
{
    return instruction->modifiers == modifiers && ptx_equals(instruction->opcode, opcode);
}

static bool read_modifiers(struct ptx_scan *scan, struct instruction *instruction)
{
    struct ptx_lexer *lexer = &scan->lexer;
    bool is_allowed = ptx_allows_opcode(instruction->opcode);
    for (; lexer->kind == PTX_DOT_WORD; ptx_next(lexer)) {
        is_allowed = is_allowed && ptx_allows_modifier(lexer->token);
        instruction->modifiers |= classify(lexer->token);
    }
    instruction->whole_opcode = ptx_since(lexer, instruction->opcode.start);
    is_allowed = is_allowed && ptx_allows_combination(instruction->whole_opcode);
    /* A pointer from elsewhere leads into the original's constants, not the twin's. */
    bool expects_own_constants =
        is(instruction, "cvta", TO | CONSTANT | BITS_64) || is(instruction, "isspacep", CONSTANT);
    if (!is_allowed || expects_own_constants || is(instruction, "cvta", GLOBAL | BITS_32))
        return refuse(scan, instruction->whole_opcode);
    return true;
}

/* The compiler may fuse these only while they state no rounding. */
static bool may_be_fused(const struct instruction *instruction)
{
    return (instruction->modifiers & (FLOATING | ROUNDED)) == FLOATING &&
           (ptx_equals(instruction->opcode, "mul") || ptx_equals(instruction->opcode, "add") ||
            ptx_equals(instruction->opcode, "sub"));
}

static int accept_axis(struct ptx_lexer *lexer)
{
    static const char *const axes[PTX_AXES] = {".x", ".y", ".z"};
    for (int axis = 0; axis < PTX_AXES; axis++)
        if (ptx_accept_word(lexer, axes[axis]))
            return axis;
    return -1;
}

/* Follows %ctaid or %nctaid. */
static bool scan_grid_register(struct ptx_scan *scan, const struct instruction *instruction,
                               struct ptx_text name, uint32_t first_value)
{
    struct ptx_use *use = ptx_use_of(scan->plan, scan->item);
    int axis = accept_axis(&scan->lexer);
    name = ptx_since(&scan->lexer, name.start);
    /* It is the sole source of a mov or a cvt, as the manual demands. */
    if (!ptx_at(&scan->lexer, ';') || scan->plan->edits.count != instruction->first_edit)
        return refuse(scan, name);

    if (axis < 0) {
        use->grid_values |= PTX_ALL_AXES << first_value;
        return is(instruction, "mov", VECTOR_4 | BITS_32)
                   ? edit(scan, PTX_EDIT_GRID_VECTOR, name, first_value)
                   : refuse(scan, name);
    }
    if (is(instruction, "mov", BITS_16)) {
        if (!edit(scan, PTX_EDIT_NARROW_MOVE, instruction->whole_opcode, 0))
            return false;
    } else if (!is(instruction, "mov", BITS_32) && !ptx_equals(instruction->opcode, "cvt")) {
        return refuse(scan, name);
    }
    uint32_t value = first_value + (uint32_t)axis;
    use->grid_values |= 1U << value;
    return edit(scan, PTX_EDIT_GRID_VALUE, name, value);
}

static bool scan_symbol(struct ptx_scan *scan, const struct instruction *instruction,
                        const struct ptx_item *item, struct ptx_text name)
{
    if (item->kind == PTX_KERNEL)
        return ptx_refuse(scan->plan->refusal, REFUSAL_DEVICE_LAUNCH, name);
    if (item->kind == PTX_FUNCTION)
        return refuse(scan, PTX_TEXT("a function's address"));
    if (!ptx_plan_reach(scan->plan, item))
        return false;
    if (item->kind != PTX_GLOBAL || item->type.unknown.length)
        return true;

    /* An index counts elements, and a selector picks a lane; an address knows neither. */
    bool is_plain = !ptx_at(&scan->lexer, '[') && scan->lexer.kind != PTX_DOT_WORD;
    uint32_t index = ptx_index(scan->plan, item);
    if (is_plain && (instruction->open_brackets || is(instruction, "cvta", GLOBAL | BITS_64)))
        return edit(scan, PTX_EDIT_ADDRESS_BASE, name, index);
    if (is_plain && is(instruction, "mov", BITS_64))
        return edit(scan, PTX_EDIT_ADDRESS, name, index);
    return ptx_refuse(scan->plan->refusal, REFUSAL_VARIABLE, name);
}

static bool scan_name(struct ptx_scan *scan, const struct instruction *instruction)
{
    struct ptx_text name = scan->lexer.token;
    ptx_next(&scan->lexer);
    if (ptx_equals(name, "%ctaid"))
        return scan_grid_register(scan, instruction, name, PTX_BLOCK_INDEX);
    if (ptx_equals(name, "%nctaid"))
        return scan_grid_register(scan, instruction, name, PTX_GRID_SIZE);
    if (scan->polled.count && ptx_map_get(&scan->polled, name))
        return ptx_refuse(scan->plan->refusal, REFUSAL_MAY_WAIT, PTX_TEXT("an atomic"));
    if (ptx_scope_has(&scan->scope, name))
        return true;
    const struct ptx_item *item = ptx_module_find(&scan->plan->module, name);
    if (item)
        return scan_symbol(scan, instruction, item, name);
    if (*name.start == '%')
        return ptx_allows_special_register(name) || refuse(scan, name);
    /* A label, WARP_SZ or the sink. Were it undeclared, the twin would not compile. */
    return !ptx_is_own_name(name) || refuse(scan, name);
}

/* Up to, but not including, the mark. */
static bool scan_operands(struct ptx_scan *scan, struct instruction *instruction, char last)
{
    struct ptx_lexer *lexer = &scan->lexer;
    size_t open_braces = 0;
    while (!ptx_at(lexer, last)) {
        if (lexer->kind == PTX_NAME) {
            if (!scan_name(scan, instruction))
                return false;
            continue;
        }
        if (!ptx_has_more(lexer) || ptx_at(lexer, ';') || (ptx_at(lexer, '}') && !open_braces) ||
            (ptx_at(lexer, ']') && !instruction->open_brackets))
            return ptx_unexpected(lexer);
        open_braces += ptx_at(lexer, '{');
        open_braces -= ptx_at(lexer, '}');
        instruction->open_brackets += ptx_at(lexer, '[');
        instruction->open_brackets -= ptx_at(lexer, ']');
        ptx_next(lexer);
    }
    return (!open_braces && !instruction->open_brackets) || ptx_unexpected(lexer);
}

bool ptx_scan_list_front(struct ptx_scan *scan, enum ptx_edit_kind kind, uint32_t subject)
{
    struct ptx_lexer ahead = scan->lexer;
    struct ptx_edit front = {.kind = kind, .subject = subject, .list = PTX_LIST_ABSENT};
    if (ptx_accept(&ahead, '('))
        front.list = ptx_at(&ahead, ')') ? PTX_LIST_EMPTY : PTX_LIST_FILLED;
    front.replaced.start = ahead.previous_end;
    return ptx_plan_edit(scan->plan, front);
}

static bool scan_list(struct ptx_scan *scan, struct instruction *instruction)
{
    return ptx_expect(&scan->lexer, '(') && scan_operands(scan, instruction, ')') &&
           ptx_expect(&scan->lexer, ')');
}

static bool scan_call(struct ptx_scan *scan, struct instruction *instruction)
{
    struct ptx_lexer *lexer = &scan->lexer;
    if (ptx_at(lexer, '(') && !(scan_list(scan, instruction) && ptx_expect(lexer, ',')))
        return false;
    if (lexer->kind != PTX_NAME)
        return ptx_unexpected(lexer);
    struct ptx_text name = lexer->token;
    const struct ptx_item *callee = ptx_module_find(&scan->plan->module, name);
    if (ptx_scope_has(&scan->scope, name))
        return refuse(scan, PTX_TEXT("an indirect call"));
    if (ptx_launches_from_device(name))
        return ptx_refuse(scan->plan->refusal, REFUSAL_DEVICE_LAUNCH, name);
    if (!callee || callee->kind != PTX_FUNCTION || !(callee->has_body || ptx_allows_external(name)))
        return refuse(scan, name);
    ptx_next(lexer);

    bool has_arguments = ptx_accept(lexer, ',');
    return ptx_plan_reach(scan->plan, callee) &&
           ptx_scan_list_front(scan, PTX_EDIT_ARGUMENTS, ptx_index(scan->plan, callee)) &&
           (!has_arguments || scan_list(scan, instruction));
}

bool ptx_scan_instruction(struct ptx_scan *scan, struct ptx_text opcode)
{
    struct instruction instruction = {.opcode = opcode, .first_edit = scan->plan->edits.count};
    if (!read_modifiers(scan, &instruction))
        return false;
    struct ptx_text result = scan->lexer.token;
    enum ptx_wait wait = ptx_wait_of(instruction.whole_opcode, scan->lexer);
    if (wait == PTX_WAITS)
        return ptx_refuse(scan->plan->refusal, REFUSAL_MAY_WAIT, instruction.whole_opcode);
    if (scan->plan->module.is_unfused && may_be_fused(&instruction) &&
        !edit(scan, PTX_EDIT_ROUND, (struct ptx_text){ptx_end(opcode), 0}, 0))
        return false;
    bool ok = ptx_equals(opcode, "call") ? scan_call(scan, &instruction)
                                         : scan_operands(scan, &instruction, ';');
    if (ok && wait == PTX_WAITS_IF_READ && !ptx_equals(result, "_"))
        ok = ptx_map_set(&scan->polled, result, 1, scan->plan->refusal);
    return ok && ptx_expect(&scan->lexer, ';');
}
