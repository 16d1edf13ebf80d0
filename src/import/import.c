#include "import/import.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/parallel.h"
#include "base/text.h"
#include "import/native/blocks.h"
#include "import/native/tail.h"
#include "import/plan.h"
#include "import/search.h"

enum {
	FOLDER_WEIGHT_BYTES = 1 << 20, /* for showing progress */
	TAIL_ENTRIES = 1 << 20,
};

/* The inputs of one format. */
struct batch {
	const struct rs_importer *importer;
	const struct rs_import_options *options;
	struct rs_model *model;
	void *shared;
	struct rs_tails *tails;
	RS_ARRAY(struct rs_found *) inputs; /* an archive stands for its members */
	struct rs_map members;              /* of archives, by path: their places in `found` */
	struct rs_found *found;
	size_t count;
	uint64_t total_bytes;
	atomic_uint_least64_t read_bytes;
};

static void count_progress(void *context, size_t bytes)
{
	struct batch *batch = context;
	uint64_t read_bytes = atomic_fetch_add(&batch->read_bytes, bytes) + bytes;

	if (batch->options->on_progress && batch->total_bytes)
		batch->options->on_progress((double)RS_MIN(read_bytes, batch->total_bytes) /
					    (double)batch->total_bytes);
}

static int load(struct batch *batch, struct rs_found *found, struct rs_error *error)
{
	bool is_folder = batch->importer->claims_folder;
	int err = is_folder || found->stream ? 0 : rs_stream_open(found->path, &found->stream);

	if (err)
		return rs_fail(error, err, "%s: %s; it was there a moment ago", found->path,
			       strerror(-err));
	if (found->stream) {
		found->stream->on_read = count_progress;
		found->stream->context = batch;
	}
	struct rs_input input = { found->path,
				  found->stream,
				  batch->model,
				  batch->shared,
				  batch->inputs.count == 1,
				  found->is_named,
				  batch->count,
				  batch->tails,
				  batch->options->is_about_a_hang,
				  batch->options->excerpt,
				  batch->options->reads_outlines };
	err = batch->importer->load(&input, error);
	if (is_folder)
		count_progress(batch, FOLDER_WEIGHT_BYTES);
	if (!found->archive)
		rs_stream_close(found->stream);
	found->stream = NULL;
	return err;
}

static void load_and_note(struct batch *batch, struct rs_found *found)
{
	struct rs_error error;
	int err = load(batch, found, &error);

	if (err == -ENOMSG)
		found->importer = NULL;
	else if (err)
		found->failure = rs_model_string(batch->model, error.message);
}

/* An archive may hold one path twice. Only the first such member is loaded. */
static void load_member(void *context, const char *path, struct rs_stream *stream)
{
	struct batch *batch = context;
	uint64_t *place = rs_map_find(&batch->members, rs_hash_bytes(path, strlen(path)));

	if (!place || *place == RS_NONE)
		return;
	batch->found[*place].stream = stream;
	load_and_note(batch, &batch->found[*place]);
	*place = RS_NONE;
}

static void load_one(void *context, size_t index)
{
	struct batch *batch = context;
	struct rs_found *found = batch->inputs.items[index];

	if (found->is_archive)
		rs_found_walk(found, load_member, batch);
	else
		load_and_note(batch, found);
}

static void list_inputs(struct batch *batch, const struct rs_search *search)
{
	struct rs_map archives = { 0 };

	RS_EACH(found, search->found) {
		if (found->importer != batch->importer)
			continue;
		batch->count++;
		batch->total_bytes +=
			batch->importer->claims_folder ? FOLDER_WEIGHT_BYTES : found->bytes;
		if (found->archive) {
			*rs_map_at(&batch->members,
				   rs_hash_bytes(found->path, strlen(found->path))) =
				(uint64_t)(found - batch->found);
			rs_map_at(&archives, (uintptr_t)found->archive);
		} else {
			*RS_PUSH(batch->inputs) = found;
		}
	}
	RS_EACH(found, search->found)
		if (found->is_archive && rs_map_find(&archives, (uintptr_t)found->path))
			*RS_PUSH(batch->inputs) = found;
	rs_map_fini(&archives);
}

/* Whether the recording needs more memory than one window and its margins would. */
static bool is_too_long(const struct batch *batch)
{
	uint64_t bytes = 0;

	RS_EACH(found, batch->inputs) {
		if ((*found)->is_archive)
			return false;
		bytes += rs_count_log_bytes((*found)->path);
	}
	return bytes / RS_USUAL_ENTRY_BYTES > rs_window_entries(batch->inputs.count) * 3 / 2;
}

static void load_all(struct rs_search *search, const struct rs_importer *importer,
		     const struct rs_import_options *options)
{
	struct batch batch = { .importer = importer,
			       .options = options,
			       .model = search->model,
			       .found = search->found.items };

	list_inputs(&batch, search);
	if (!batch.inputs.count)
		return;
	bool takes_tail =
		importer == &rs_importer_native && options->may_take_tail && is_too_long(&batch);
	batch.tails = takes_tail ? rs_tails_create(TAIL_ENTRIES) : options->tails;
	batch.model->is_tail |= takes_tail;
	batch.model->is_window = options->excerpt;
	batch.shared = importer->begin ? importer->begin(batch.model) : NULL;
	rs_parallel_for(batch.inputs.count, load_one, &batch);
	if (importer->finish)
		importer->finish(batch.model, batch.shared);
	if (takes_tail)
		rs_tails_close(batch.tails);
	RS_CLEAR(batch.inputs);
	rs_map_fini(&batch.members);
}

static int worth_of(const struct rs_importer *importer, const struct rs_import_options *options)
{
	return options->is_about_a_hang ? importer->worth_for_hangs : importer->worth_for_timing;
}

/* The importer that ranks next after `last`, or the best of all if that is NULL. */
static const struct rs_importer *next_best(const struct rs_importer *last,
					   const struct rs_import_options *options)
{
	const struct rs_importer *best = NULL;

	for (const struct rs_importer *const *importer = rs_importers; *importer; importer++)
		if ((!last || worth_of(*importer, options) < worth_of(last, options)) &&
		    (!best || worth_of(*importer, options) > worth_of(best, options)))
			best = *importer;
	return best;
}

static void warn_of_unused(const struct rs_search *search, const struct rs_importer *unused,
			   const struct rs_importer *used)
{
	const char *first = NULL;

	RS_EACH(found, search->found)
		if (found->importer == unused && (!first || strverscmp(found->path, first) < 0))
			first = found->path;
	if (first)
		rs_model_warn(search->model, "format-unused",
			      "%s were read, and not the %s beside them, such as %s; to read "
			      "those, name them alone",
			      used->name, unused->name, first);
}

static void load_best_format(struct rs_search *search, const struct rs_import_options *options)
{
	const struct rs_importer *importer = NULL, *used = NULL;

	while ((importer = next_best(importer, options))) {
		if (!used || importer->supplements)
			load_all(search, importer, options);
		else
			warn_of_unused(search, importer, used);
		if (!used && search->model->ranks.count)
			used = importer;
	}
}

static const char *format_names(struct rs_model *model)
{
	struct rs_text names = { 0 };

	for (const struct rs_importer *const *importer = rs_importers; *importer; importer++)
		rs_text_add(&names, "%s%s",
			    importer == rs_importers ? ""
			    : importer[1]            ? ", "
						     : " and ",
			    (*importer)->name);
	const char *kept = rs_model_string(model, names.items);
	free(rs_text_take(&names));
	return kept;
}

static int compare_paths(const void *left, const void *right)
{
	return strverscmp(((const struct rs_found *)left)->path,
			  ((const struct rs_found *)right)->path);
}

static int load_found(struct rs_search *search, const struct rs_import_options *options,
		      const char *first_path, struct rs_error *error)
{
	struct rs_model *model = search->model;
	const char *first_failure = NULL;

	RS_SORT(search->found, compare_paths);
	load_best_format(search, options);
	RS_EACH(found, search->found) {
		if (found->is_named && !found->importer && !found->failure && !found->is_archive)
			found->failure = rs_model_format(
				model, "%s: its format is unknown; the known ones are %s",
				found->path, format_names(model));
		if (found->failure)
			rs_model_warn(model, "unreadable", "%s", found->failure);
		first_failure = first_failure ? first_failure : found->failure;
	}
	if (model->ranks.count)
		return 0;
	if (first_failure)
		return rs_fail(error, -EBADMSG, "%s", first_failure);
	return rs_fail(error, -ENODATA,
		       "%s: no recording here; make one with `ringside run -o DIR -- COMMAND`. The "
		       "known formats are %s",
		       first_path, format_names(model));
}

static int search_and_load(struct rs_search *search, const char *const *paths, size_t count,
			   const struct rs_import_options *options, struct rs_error *error)
{
	int err = rs_search_run(search, paths, count, error);

	if (!err)
		err = load_found(search, options, count ? paths[0] : ".", error);
	rs_search_fini(search);
	return err;
}

int rs_import(const char *const *paths, size_t count, const struct rs_import_options *options,
	      struct rs_model **out, struct rs_error *error)
{
	struct rs_search search = { .model = rs_model_create(),
				    .finds_only_folders = options->takes_only_recordings };
	/* Loading goes first: it finds a ring by name even when its folder has been moved. */
	int err = search_and_load(&search, paths, count, options, error);

	if (!options->excerpt)
		rs_import_collect_orphans();
	/* A process whose folder was stalled all along has only now got one. */
	if (err == -ENODATA || err == -ENOENT) {
		search.finds_only_folders |= err == -ENODATA;
		err = search_and_load(&search, paths, count, options, error);
	}
	if (options->tails)
		rs_tails_forget_unused(options->tails);
	if (err) {
		rs_model_close(search.model);
		return err;
	}
	rs_model_join(search.model);
	*out = search.model;
	return 0;
}
