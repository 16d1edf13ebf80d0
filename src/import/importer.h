/* importer.h - one input format. To add one, write its file and add a row to the table in import.c.
 */
#ifndef RS_IMPORT_IMPORTER_H
#define RS_IMPORT_IMPORTER_H

#include "base/error.h"
#include "model/model.h"

/*
 * Our own recordings are folders, one for each process. Loading adds its ranks to the model, and
 * may run on several threads at once.
 */
bool rs_native_is_process_folder(const char *path);
int rs_native_load(const char *path, struct rs_model *model, struct rs_error *error);
/* After all are loaded: makes the processes of one machine share its clock. */
void rs_native_share_clocks(struct rs_model *model);

#endif
