/* What is known to behave alike in a whole grid and in a piece of one. Pure. */
#pragma once

#include "shim/code/ptx/lexer.h"

bool ptx_allows_opcode(struct ptx_text opcode);
bool ptx_allows_modifier(struct ptx_text modifier);
bool ptx_allows_combination(struct ptx_text whole_opcode);
/* Not %ctaid and %nctaid, which are replaced. */
bool ptx_allows_special_register(struct ptx_text name);
/* One between the parameters and the body. */
bool ptx_allows_function_directive(struct ptx_text directive);
bool ptx_allows_external(struct ptx_text function);
bool ptx_launches_from_device(struct ptx_text function);
/* Read-only data that the program cannot name, so that a copy is as good as the original. */
bool ptx_is_compiler_data(struct ptx_text variable);
