#include "shim/code/ptx/rules.h"

#include <stdlib.h>

#include "shim/base/units.h"
#include "shim/code/ptx/modifiers.h"

static int compare(const void *key, const void *element)
{
    const struct ptx_text *text = key;
    const char *word = *(const char *const *)element;
    int order = strncmp(text->start, word, text->length);
    return order ? order : -(word[text->length] != '\0');
}

/* The words are in strcmp's order. */
static bool is_among(struct ptx_text text, const char *const *words, size_t count)
{
    return bsearch(&text, (const void *)words, count, sizeof *words, compare) != NULL;
}

static bool begins_with_any(struct ptx_text text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ptx_begins(text, prefixes[i]))
            return true;
    return false;
}

/* Left out on purpose: what concerns clusters or other grids (mapa, getctarank,
 * clusterlaunchcontrol, griddepcontrol, tcgen05, multimem, tensormap), and setmaxnreg, which can
 * hang a twin that was given a different number of registers. */
bool ptx_allows_opcode(struct ptx_text opcode)
{
    // clang-format off
    static const char *const opcodes[] = {
        "abs", "activemask", "add", "addc", "alloca", "and", "applypriority", "atom", "bar",
        "barrier", "bfe", "bfi", "bfind", "bmsk", "bra", "brev", "brkpt", "brx", "call", "clz",
        "cnot", "copysign", "cos", "cp", "createpolicy", "cvt", "cvta", "discard", "div", "dp2a",
        "dp4a", "elect", "ex2", "exit", "fence", "fma", "fns", "isspacep", "istypep", "ld",
        "ldmatrix", "ldu", "lg2", "lop3", "mad", "mad24", "madc", "match", "max", "mbarrier",
        "membar", "min", "mma", "mov", "movmatrix", "mul", "mul24", "nanosleep", "neg", "not", "or",
        "pmevent", "popc", "prefetch", "prefetchu", "prmt", "rcp", "red", "redux", "rem", "ret",
        "rsqrt", "sad", "selp", "set", "setp", "shf", "shfl", "shl", "shr", "sin", "slct", "sqrt",
        "st", "stackrestore", "stacksave", "stmatrix", "sub", "subc", "suld", "suq", "sured",
        "sust", "szext", "tanh", "testp", "tex", "tld4", "trap", "txq", "vabsdiff", "vabsdiff2",
        "vabsdiff4", "vadd", "vadd2", "vadd4", "vavrg2", "vavrg4", "vmad", "vmax", "vmax2", "vmax4",
        "vmin", "vmin2", "vmin4", "vote", "vset", "vset2", "vset4", "vshl", "vshr", "vsub", "vsub2",
        "vsub4", "wgmma", "wmma", "xor"};
    // clang-format on
    return is_among(opcode, opcodes, LENGTH(opcodes));
}

/* Where a warp is split at a barrier.red, an H200's result depends on how it was compiled. CUDA C
 * only has the aligned form, at which no warp may be split. */
bool ptx_allows_combination(struct ptx_text whole_opcode)
{
    return !ptx_begins(whole_opcode, "barrier") || !ptx_has_modifier(whole_opcode, ".red") ||
           ptx_has_modifier(whole_opcode, ".aligned");
}

bool ptx_allows_modifier(struct ptx_text modifier)
{
    static const struct ptx_text cluster = {"cluster", sizeof "cluster" - 1};
    return modifier.length <= cluster.length ||
           (!memmem(modifier.start, modifier.length, cluster.start, cluster.length) &&
            !ptx_begins(modifier, ".cta_group"));
}

bool ptx_allows_special_register(struct ptx_text name)
{
    // clang-format off
    static const char *const names[] = {
        "%clock", "%clock64", "%clock_hi", "%dynamic_smem_size", "%globaltimer", "%globaltimer_hi",
        "%globaltimer_lo", "%laneid", "%lanemask_eq", "%lanemask_ge", "%lanemask_gt",
        "%lanemask_le", "%lanemask_lt", "%nsmid", "%ntid", "%nwarpid", "%reserved_smem_offset_0",
        "%reserved_smem_offset_1", "%reserved_smem_offset_begin", "%reserved_smem_offset_cap",
        "%reserved_smem_offset_end", "%smid", "%tid", "%total_smem_size", "%warpid"};
    // clang-format on
    return is_among(name, names, LENGTH(names));
}

bool ptx_allows_function_directive(struct ptx_text directive)
{
    static const char *const directives[] = {".maxnctapersm", ".maxnreg",  ".maxntid",
                                             ".minnctapersm", ".noreturn", ".reqntid"};
    return is_among(directive, directives, LENGTH(directives));
}

bool ptx_allows_external(struct ptx_text function)
{
    static const char *const functions[] = {"__assertfail", "free", "malloc", "vprintf"};
    return is_among(function, functions, LENGTH(functions));
}

bool ptx_launches_from_device(struct ptx_text function)
{
    static const char *const prefixes[] = {"cudaLaunch", "cudaCDP", "__cudaCDP", "cudaGraphLaunch",
                                           "cudaGetParameterBuffer"};
    return begins_with_any(function, prefixes, LENGTH(prefixes));
}

bool ptx_is_compiler_data(struct ptx_text variable)
{
    /* All are reserved in C++, or no identifiers there. */
    static const char *const prefixes[] = {"$str",      "_$_str",       "__unnamed_",
                                           "__cudart_", "__const_$_",   "__PRETTY_FUNCTION__",
                                           "__func__",  "__FUNCTION__", "switch_$_table"};
    return begins_with_any(variable, prefixes, LENGTH(prefixes));
}
