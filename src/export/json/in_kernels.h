/* in_kernels.h - the report's keys for spans marked inside kernels. */
#ifndef RS_EXPORT_JSON_IN_KERNELS_H
#define RS_EXPORT_JSON_IN_KERNELS_H

#include "analysis/in_kernels.h"
#include "export/encoding/json_writer.h"

void rs_json_put_in_kernels(struct rs_json_writer *json, const struct rs_in_kernels *section);

#endif
