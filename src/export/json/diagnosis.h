/* diagnosis.h - a diagnosis for programs. docs/diagnose.md lists the keys. */
#ifndef RS_EXPORT_JSON_DIAGNOSIS_H
#define RS_EXPORT_JSON_DIAGNOSIS_H

#include "analysis/diagnosis.h"
#include "export/encoding/json_writer.h"

void rs_diagnosis_write_json(struct rs_out *out, const struct rs_model *model,
			     const struct rs_diagnosis *diagnosis);

#endif
