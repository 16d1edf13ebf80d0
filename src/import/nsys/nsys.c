/* Nsight Systems' SQLite exports. Its own report files are closed, so they get the command. */
#include <errno.h>
#include <unistd.h>

#include "import/nsys/export.h"
#include "import/numbering.h"
#include "store/files.h"

#define SQLITE_MAGIC "SQLite format 3"
#define REPORT_MAGIC "NVIDIA Tegra Profiler Report"
#define CLOCK_SLACK_NS 30000000000

static bool knows_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot &&
	       (!strcmp(dot, ".nsys-rep") || !strcmp(dot, ".qdrep") || !strcmp(dot, ".qdstrm"));
}

static int score(struct rs_slice head)
{
	return rs_slice_starts(head, REPORT_MAGIC)   ? 100
	       : rs_slice_starts(head, SQLITE_MAGIC) ? 90
						     : 0;
}

static void *begin(struct rs_model *model)
{
	(void)model;
	return RS_NEW(rs_nsys_gpus, 1);
}

static int ask_for_export(const struct rs_input *input, struct rs_error *error)
{
	const char *path = input->path, *dot = strrchr(path, '.');
	int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));
	struct rs_path export = rs_path_of("%.*s.sqlite", stem, path);

	if (access(export.text, F_OK) == 0)
		return !input->is_named ? 0
					: rs_fail(error, -ENOTSUP,
						  "%s: only Nsight Systems can read its reports; "
						  "give the export %s, or renew "
						  "that with `nsys export --type sqlite "
						  "--force-overwrite true -o %s %s`",
						  path, export.text, export.text, path);
	if (strcmp(path + stem, ".qdstrm") == 0)
		return rs_fail(
			error, -ENOTSUP,
			"%s: only Nsight Systems can read its streams; run `QdstrmImporter -i %s` "
			"and `nsys export --type sqlite -o %s %.*s.nsys-rep`, and give that file",
			path, path, export.text, stem, path);
	return rs_fail(
		error, -ENOTSUP,
		"%s: only Nsight Systems can read its reports; run `nsys export --type sqlite "
		"-o %s %s`, and give that file",
		path, export.text, path);
}

static int judge(const struct rs_input *input, const struct rs_nsys_export *export,
		 const char *trouble, struct rs_error *error)
{
	const char *graphs = "its CUDA graphs were traced whole, which hides their kernels; "
			     "profile with --cuda-graph-trace=node";

	if (!export->gpus.count && trouble)
		return rs_fail(error, -EBADMSG,
			       "%s: %s, and no GPU activity can be read; copy or export it again",
			       input->path, trouble);
	if (!export->is_known)
		return -ENOMSG;
	if (!export->gpus.count)
		return rs_fail(
			error, -EBADMSG, "%s: this Nsight Systems report has no GPU activity: %s",
			input->path,
			export->has_whole_graphs ? graphs
						 : "profile with --trace=cuda,nvtx, and check that "
						   "the job uses the GPU "
						   "within the capture range and ends normally");
	if (trouble)
		rs_model_warn(input->model, "truncated",
			      "%s: %s, and only the rows that can be read are used; copy or export "
			      "it again for the rest",
			      input->path, trouble);
	if (export->has_whole_graphs)
		rs_model_warn(input->model, "graphs-unseen", "%s: %s", input->path, graphs);
	return 0;
}

static int load(const struct rs_input *input, struct rs_error *error)
{
	struct rs_stream *stream = input->stream;
	struct rs_nsys_export export = { input->model };
	struct rs_database *database;

	rs_stream_fill(stream, RS_HEAD_BYTES);
	if (!rs_slice_starts((struct rs_slice){ stream->at, (size_t)(stream->end - stream->at) },
			     SQLITE_MAGIC))
		return ask_for_export(input, error);
	int err = rs_database_open(input, &database, error);
	if (err)
		return err;
	rs_nsys_read_tables(&export, database, input->path);
	rs_nsys_make_ops(&export);
	err = judge(input, &export, rs_database_trouble(database), error);
	rs_database_close(database);
	if (export.gpus.count == 1 && export.gpus.items->rank.rank < 0)
		export.gpus.items->rank.rank = rs_rank_named_in(input->path);
	pthread_mutex_lock(&input->model->lock);
	RS_EACH(gpu, export.gpus)
		*RS_PUSH(*(rs_nsys_gpus *)input->shared) = *gpu;
	pthread_mutex_unlock(&input->model->lock);
	RS_CLEAR(export.gpus);
	RS_CLEAR(export.launches);
	RS_CLEAR(export.hints);
	return err;
}

static int compare_starts(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_nsys_gpu *)left)->rank.began_ns,
			  ((const struct rs_nsys_gpu *)right)->rank.began_ns);
}

static int compare_places(const void *left, const void *right)
{
	const struct rs_nsys_gpu *a = left, *b = right;
	int order = strverscmp(a->rank.host ? a->rank.host : "", b->rank.host ? b->rank.host : "");

	order = order ? order : RS_COMPARE(a->device, b->device);
	order = order ? order : strverscmp(a->rank.path, b->rank.path);
	return order ? order : RS_COMPARE(a->process, b->process);
}

static void add_job(struct rs_model *model, struct rs_nsys_gpu *gpus, size_t count, int32_t attempt)
{
	struct rs_map taken = { 0 };

	rs_sort(gpus, count, sizeof *gpus, compare_places);
	for (size_t i = 0; i < count; i++)
		if (gpus[i].rank.rank >= 0)
			rs_map_at(&taken, (uint64_t)gpus[i].rank.rank);
	if (taken.count < count && count > 1)
		rs_model_warn(
			model, "rank-guessed",
			"the Nsight Systems exports do not say which GPU is which rank, so ranks "
			"are numbered by host, device and process id");
	rs_nsys_find_groups(model, gpus, count);
	for (size_t i = 0; i < count; i++) {
		gpus[i].rank.rank = taken.count < count ? (int32_t)i : gpus[i].rank.rank;
		gpus[i].rank.attempt = attempt;
		rs_model_add_rank(model, &gpus[i].rank);
	}
	rs_map_fini(&taken);
}

/* Exports that were captured at about the same time are one job. */
static void finish(struct rs_model *model, void *shared)
{
	rs_nsys_gpus *gpus = shared;
	int64_t over_ns = RS_NO_TIME;
	int32_t attempt = 0;

	RS_SORT(*gpus, compare_starts);
	for (size_t first = 0, i = 0; i < gpus->count; i++) {
		const struct rs_nsys_gpu *gpu = &gpus->items[i];
		RS_EACH(span, gpu->rank.spans)
			over_ns = RS_MAX(over_ns, span->end_ns);
		if (i + 1 < gpus->count && (gpu[1].rank.path == gpu->rank.path ||
					    gpu[1].rank.began_ns - CLOCK_SLACK_NS < over_ns))
			continue;
		add_job(model, gpus->items + first, i + 1 - first, attempt++);
		first = i + 1;
	}
	RS_CLEAR(*gpus);
	free(gpus);
}

const struct rs_importer rs_importer_nsys = {
	.id = "nsys",
	.name = "Nsight Systems exports",
	.worth_for_timing = 80,
	.worth_for_hangs = 50,
	.score = score,
	.knows_name = knows_name,
	.begin = begin,
	.load = load,
	.finish = finish,
};
