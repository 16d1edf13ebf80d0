/* formats.h - what `ringside export` can write. A new format is one file, a row and a name here. */
#ifndef RS_EXPORT_FORMATS_H
#define RS_EXPORT_FORMATS_H

#include "export/encoding/out.h"
#include "model/models.h"

#define RS_EXPORT_FORMAT_NAMES "perfetto|chrome|csv|prometheus|flight-recorder"

typedef void rs_export_writer(struct rs_models *models, struct rs_out *out);

struct rs_export_format {
	const char *name;
	rs_export_writer *write;
	rs_export_writer *write_wide; /* for --wide, or NULL */
	/* In place of those, for a format of several files. Returns 0 or -errno. */
	int (*write_folder)(const struct rs_model *model, const char *folder,
			    struct rs_error *error);
	bool is_binary;
};

/* NULL for an unknown name. */
const struct rs_export_format *rs_export_format_find(const char *name);

rs_export_writer rs_export_perfetto, rs_export_chrome, rs_export_csv, rs_export_csv_wide;
int rs_export_flight_recorder(const struct rs_model *model, const char *folder,
			      struct rs_error *error);

#endif
