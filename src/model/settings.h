/* settings.h - checks NCCL's variables and version. Findings become the model's warnings. */
#ifndef RS_MODEL_SETTINGS_H
#define RS_MODEL_SETTINGS_H

#include "model/model.h"

/* `origin` is the file that sets it, or NULL. */
void rs_check_setting(struct rs_model *model, const char *name, const char *value,
		      const char *origin);
/* For a version such as "2.28.9". */
void rs_check_nccl_version(struct rs_model *model, const char *version);
/* The profiler interface of that version; 0 for none. */
int rs_nccl_interface_of(const char *version);

/* Checks what the ranks recorded, and names the settings and versions that differ between them. */
void rs_check_recorded_settings(struct rs_model *model);

#endif
