/* diagnosis.h - a diagnosis for people, on one screen. */
#ifndef RS_EXPORT_TEXT_DIAGNOSIS_H
#define RS_EXPORT_TEXT_DIAGNOSIS_H

#include "analysis/diagnosis.h"
#include "export/encoding/out.h"

void rs_diagnosis_write_text(struct rs_out *out, const struct rs_model *model,
			     const struct rs_diagnosis *diagnosis);

#endif
