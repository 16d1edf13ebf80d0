#include "fuzz/exercise.h"

#include <stdio.h>
#include <unistd.h>

#include "export/formats.h"
#include "export/html/html.h"
#include "export/json/diagnosis.h"
#include "export/json/report.h"
#include "export/text/diagnosis.h"
#include "export/text/report.h"
#include "format/files.h"

enum {
	MOST_FILES = 32,
	LONGEST_NAME = 64
};

struct files {
	char folder[32];
	const char *paths[MOST_FILES];
	size_t count;
};

const struct rs_importer *fuzz_importer(const char *id)
{
	const struct rs_importer *const *importer = rs_importers;

	while (*importer && strcmp((*importer)->id, id) != 0)
		importer++;
	return *importer;
}

static void add_file(struct files *files, struct rs_model *model, struct rs_slice name,
		     struct rs_slice content)
{
	if (files->count == MOST_FILES || name.length > LONGEST_NAME ||
	    memchr(name.at, '/', name.length))
		return;
	const char *path =
		rs_model_format(model, "%s/%.*s", files->folder, (int)name.length, name.at);
	FILE *file = fopen(path, "wbx");
	if (!file)
		return;
	fwrite(content.at, 1, content.length, file);
	fclose(file);
	files->paths[files->count++] = path;
}

static void unpack(struct files *files, struct rs_model *model, struct rs_slice rest)
{
	const char *end = rest.at + rest.length, *heading_end;

	if (!rs_slice_starts(rest, "==> "))
		add_file(files, model, (struct rs_slice){ "input_0", 7 }, rest);
	while (rs_slice_starts(rest, "==> ") && (heading_end = rs_slice_find(rest, " <==\n")) &&
	       heading_end >= rest.at + 4) {
		struct rs_slice name = { rest.at + 4, (size_t)(heading_end - rest.at - 4) };
		rest = (struct rs_slice){ heading_end + 5, (size_t)(end - heading_end - 5) };
		const char *next = rs_slice_find(rest, "\n==> ");
		add_file(files, model, name,
			 (struct rs_slice){ rest.at, (size_t)((next ? next : end) - rest.at) });
		rest = next ? (struct rs_slice){ next + 1, (size_t)(end - next - 1) }
			    : (struct rs_slice){ end, 0 };
	}
}

static void load(const struct rs_importer *importer, const struct files *files,
		 struct rs_model *model)
{
	struct rs_input input = { .path = rs_model_string(model, files->folder), .model = model };
	struct rs_error error;

	input.shared = importer->begin ? importer->begin(model) : NULL;
	if (importer->claims_folder && importer->claims_folder(input.path))
		importer->load(&input, &error);
	for (size_t i = 0; importer->score && i < files->count; i++) {
		input.path = files->paths[i];
		if (rs_stream_open(input.path, &input.stream))
			continue;
		rs_stream_fill(input.stream, RS_HEAD_BYTES);
		if (input.stream->at < input.stream->end)
			importer->score((struct rs_slice){
				input.stream->at, (size_t)(input.stream->end - input.stream->at) });
		importer->load(&input, &error);
		rs_stream_close(input.stream);
	}
	if (importer->finish)
		importer->finish(model, input.shared);
}

static void analyse(struct rs_model *model)
{
	struct rs_diagnosis diagnosis;
	struct rs_report report;
	struct rs_error error;
	struct rs_out *out;

	if (rs_out_open("/dev/null", &out, &error))
		abort();
	rs_model_link(model);
	rs_diagnose(model, 0, &diagnosis);
	rs_diagnosis_write_json(out, model, &diagnosis);
	rs_diagnosis_write_text(out, model, &diagnosis);
	rs_report_init(&report, model);
	rs_report_write_json(&report, out);
	rs_report_write_text(&report, false, out);
	rs_html_write(&(struct rs_html_subject){ &report, &diagnosis, "fuzz", "" }, out);
	rs_diagnosis_fini(&diagnosis);
	rs_report_fini(&report);
	rs_export_csv_wide(model, out);
	rs_export_perfetto(model, out);
	rs_out_close(out, &error);
}

size_t fuzz_exercise(const struct rs_importer *importer, const char *bytes, size_t length)
{
	struct files files = { "/tmp/ringside-fuzz-XXXXXX" };
	struct rs_model *model = rs_model_create();

	if (!mkdtemp(files.folder))
		abort();
	unpack(&files, model, (struct rs_slice){ length ? bytes : "", length });
	load(importer, &files, model);
	size_t ranks = model->ranks.count;
	if (ranks)
		analyse(model);
	for (size_t i = 0; i < files.count; i++)
		unlink(files.paths[i]);
	rmdir(files.folder);
	rs_model_close(model);
	return ranks;
}
