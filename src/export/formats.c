#include "export/formats.h"

static const struct rs_export_format formats[] = {
	{ .name = "perfetto", .write = rs_export_perfetto, .is_binary = true },
	{ .name = "chrome", .write = rs_export_chrome },
	{ .name = "csv", .write = rs_export_csv, .write_wide = rs_export_csv_wide },
	{ .name = "flight-recorder", .write_folder = rs_export_flight_recorder },
};

const struct rs_export_format *rs_export_format_find(const char *name)
{
	for (size_t i = 0; i < RS_COUNT_OF(formats); i++)
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	return NULL;
}
