#include "fuzz/exercise.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export/formats.h"
#include "export/html/html.h"
#include "export/json/diagnosis.h"
#include "export/report.h"
#include "export/text/diagnosis.h"
#include "model/settings.h"
#include "model/steps.h"
#include "store/files.h"

#define ON_DISK "/tmp/ringside-fuzz-XXXXXX"

enum {
	MOST_FILES = 32,
	LONGEST_NAME = 64
};

struct files {
	char folder[40];
	const char *paths[MOST_FILES], *subfolders[MOST_FILES];
	size_t count, subfolder_count;
};

const struct rs_importer *fuzz_importer(const char *id)
{
	const struct rs_importer *const *importer = rs_importers;

	while (*importer && strcmp((*importer)->id, id) != 0)
		importer++;
	return *importer;
}

/* Our own files' blocks get true checksums, or no change to one would reach its decoder. */
static void add_content(struct rs_buffer *out, struct rs_slice content)
{
	struct rs_cursor in = rs_cursor_over((const uint8_t *)content.at, content.length);
	struct rs_file_header header;
	uint32_t length_and_checksum[2];

	rs_cursor_copy(&in, &header, sizeof header);
	if (!rs_slice_starts(content, RS_MAGIC) || in.failed || header.kind == RS_FILE_RING) {
		rs_buffer_add(out, content.at, content.length);
		return;
	}
	rs_buffer_add(out, &header, sizeof header);
	while (rs_cursor_left(&in) >= sizeof length_and_checksum) {
		rs_cursor_copy(&in, length_and_checksum, sizeof length_and_checksum);
		size_t length = RS_MIN(length_and_checksum[0], rs_cursor_left(&in));
		size_t block = rs_block_begin(out);
		rs_buffer_add(out, rs_cursor_part(&in, length).at, length);
		rs_block_end(out, block);
	}
	rs_buffer_add(out, in.at, rs_cursor_left(&in));
}

static void add_subfolder(struct files *files, struct rs_model *model, const char *path)
{
	const char *subfolder =
		rs_model_format(model, "%.*s", (int)(strrchr(path, '/') - path), path);

	if (files->subfolder_count < MOST_FILES && !mkdir(subfolder, 0700))
		files->subfolders[files->subfolder_count++] = subfolder;
}

static void add_file(struct files *files, struct rs_model *model, struct rs_slice name,
		     struct rs_slice content)
{
	const char *slash = memchr(name.at, '/', name.length);
	struct rs_buffer bytes = { 0 };

	if (files->count == MOST_FILES || name.length > LONGEST_NAME || rs_slice_find(name, "..") ||
	    slash != memrchr(name.at, '/', name.length))
		return;
	const char *path =
		rs_model_format(model, "%s/%.*s", files->folder, (int)name.length, name.at);
	if (slash)
		add_subfolder(files, model, path);
	int fd = rs_file_open(path, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return;
	add_content(&bytes, content);
	rs_file_write_at(fd, bytes.bytes, bytes.length, 0);
	rs_buffer_fini(&bytes);
	close(fd);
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
	struct rs_input input = { .path = rs_model_string(model, files->folder),
				  .model = model,
				  .is_named = true,
				  .is_about_a_hang = true,
				  .count = files->count };
	struct rs_error error;

	input.shared = importer->begin ? importer->begin(model) : NULL;
	for (size_t i = 0; importer->claims_folder && i <= files->subfolder_count; i++) {
		input.path = i ? files->subfolders[i - 1] : input.path;
		if (importer->claims_folder(input.path))
			importer->load(&input, &error);
	}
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
	struct rs_lateness lateness;
	struct rs_report report;
	struct rs_error error;
	struct rs_out *out;

	if (rs_out_open("/dev/null", &out, &error))
		abort();
	rs_model_join(model);
	rs_diagnose(model, 0, &diagnosis);
	rs_diagnosis_write_json(out, model, &diagnosis);
	rs_diagnosis_write_text(out, model, &diagnosis);
	rs_model_find_steps(model);
	rs_check_recorded_settings(model);
	rs_report_init(&report, model);
	rs_lateness_init(&lateness, &report.arrivals, &report.losses);
	rs_report_write_json(&report, out);
	rs_report_write_text(&report, &diagnosis, false, out);
	rs_html_write(&(struct rs_html_subject){ &report, &diagnosis, &lateness, "fuzz", "" }, out);
	rs_lateness_fini(&lateness);
	rs_diagnosis_fini(&diagnosis);
	rs_report_fini(&report);
	rs_export_csv_wide(RS_ONE_MODEL(model), out);
	rs_export_perfetto(RS_ONE_MODEL(model), out);
	rs_out_close(out, &error);
}

size_t fuzz_exercise(const struct rs_importer *importer, const char *bytes, size_t length)
{
	/* On a disk, making and removing the files would take a quarter of the time. */
	struct files files = { "/dev/shm/ringside-fuzz-XXXXXX" };
	struct rs_model *model = rs_model_create();

	if (!mkdtemp(files.folder) && !mkdtemp(memcpy(files.folder, ON_DISK, sizeof ON_DISK)))
		abort();
	unpack(&files, model, (struct rs_slice){ length ? bytes : "", length });
	load(importer, &files, model);
	size_t ranks = model->ranks.count;
	if (ranks)
		analyse(model);
	for (size_t i = 0; i < files.count; i++)
		unlink(files.paths[i]);
	for (size_t i = 0; i < files.subfolder_count; i++)
		rmdir(files.subfolders[i]);
	rmdir(files.folder);
	rs_model_close(model);
	return ranks;
}
