/* torch_names.h - PyTorch's many spellings of operations and types. */
#ifndef RS_IMPORT_TORCH_NAMES_H
#define RS_IMPORT_TORCH_NAMES_H

#include "base/slice.h"
#include "format/vocabulary.h"

/* Backends differ in their underscores and suffixes, so it is sought within. Accepts NULL. */
unsigned rs_kind_of_torch_name(const char *name);
unsigned rs_dtype_of_torch_name(struct rs_slice name);

#endif
