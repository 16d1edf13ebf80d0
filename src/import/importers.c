#include "import/importer.h"

const struct rs_importer *const rs_importers[] = {
	&rs_importer_native,
	&rs_importer_kineto,
	&rs_importer_flight_recorder,
	&rs_importer_inspector,
	&rs_importer_log,
	&rs_importer_nsys,
	&rs_importer_npkit,
	NULL, /* ends the table */
};

void rs_input_warn_of_trouble(const struct rs_input *input, const char *trouble)
{
	if (trouble)
		rs_model_warn(input->model, "truncated",
			      "%s: %s at byte %llu, and only what comes before is used; copy or "
			      "write the file again for the rest",
			      input->path, trouble,
			      (unsigned long long)rs_stream_offset(input->stream));
}
