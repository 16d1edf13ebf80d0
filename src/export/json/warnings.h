/* warnings.h - what is doubtful about an input, as every verb's JSON has it. */
#ifndef RS_EXPORT_JSON_WARNINGS_H
#define RS_EXPORT_JSON_WARNINGS_H

#include "export/encoding/json_writer.h"
#include "model/model.h"

void rs_json_put_warnings(struct rs_json_writer *json, const struct rs_model *model);

#endif
