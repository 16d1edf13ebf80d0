/* import.h - from files and folders in any supported format to a linked model. */
#ifndef RS_IMPORT_IMPORT_H
#define RS_IMPORT_IMPORT_H

#include "base/error.h"
#include "model/model.h"

/*
 * Reads every input under the paths. One that cannot be read becomes a warning; the call fails
 * only when a path is missing or nothing at all could be read. The caller closes *out.
 */
int rs_import(const char *const *paths, size_t count, struct rs_model **out,
	      struct rs_error *error);

#endif
