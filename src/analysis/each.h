/* each.h - RS_EACH, made to work on the arrays of a const struct as well. */
#ifndef RS_ANALYSIS_EACH_H
#define RS_ANALYSIS_EACH_H

#include "base/memory.h"

#undef RS_EACH
// NOLINTBEGIN(bugprone-macro-parentheses): item is a name being declared
#define RS_EACH(item, array)                                                                       \
	for (__typeof__(&*(array).items) item = (array).items;                                     \
	     item && item < (array).items + (array).count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#endif
