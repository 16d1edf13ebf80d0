/* path.h - a formatted path or short text, held by value. */
#ifndef RS_FORMAT_PATH_H
#define RS_FORMAT_PATH_H

#include <limits.h>

struct rs_path {
	char text[PATH_MAX];
};

/* A path that is too long comes out empty, and so names no file. */
struct rs_path rs_path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
