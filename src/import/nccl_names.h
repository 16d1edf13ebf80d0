/* nccl_names.h - NCCL's words for operations and types, as its logs and tools write them. */
#ifndef RS_IMPORT_NCCL_NAMES_H
#define RS_IMPORT_NCCL_NAMES_H

#include <stdint.h>

#include "base/slice.h"
#include "format/vocabulary.h"

/* Of a function such as "AllReduce", in any case. */
enum rs_kind rs_kind_of_nccl_function(struct rs_slice name);
/* Of a value of ncclDataType_t. */
enum rs_dtype rs_dtype_of_nccl_number(uint64_t number);

#endif
