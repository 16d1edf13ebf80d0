/* demangle.h - C++ symbols, such as kernels' names, as their authors wrote them. */
#ifndef RS_BASE_DEMANGLE_H
#define RS_BASE_DEMANGLE_H

/* NULL for text that is not a mangled name. The caller frees the result. Any thread. */
char *rs_demangle(const char *symbol);

#endif
