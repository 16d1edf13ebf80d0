#include "supervisor/closing_summary.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "export/text/diagnosis.h"
#include "export/text/message.h"
#include "import/import.h"
#include "store/stored.h"
#include "supervisor/helper.h"

enum {
	MOST_WARNINGS = 3,
	MOST_PROCESSES_READ = 256 /* reading more would hold up whatever follows the job */
};

static const char why_not_loaded[] =
	"NCCL loads it on making its first communicator, from version 2.23 on; NCCL_DEBUG=INFO "
	"shows the version and the attempt";

/* Calls visit with the path of each entry, for as long as it returns true. */
static void list(const char *folder, bool (*visit)(void *context, const char *path), void *context)
{
	DIR *listing = opendir(folder);
	bool goes_on = true;

	if (!listing)
		return;
	for (const struct dirent *entry; goes_on && (entry = readdir(listing));) {
		struct rs_text path = { 0 };

		if (entry->d_name[0] == '.')
			continue;
		rs_text_add(&path, "%s/%s", folder, entry->d_name);
		goes_on = visit(context, path.items);
		RS_CLEAR(path);
	}
	closedir(listing);
}

/* Returns how often the name had been seen before. */
static uint64_t see(struct rs_closing_summary *summary, const char *path)
{
	const char *name = basename(path);

	return (*rs_map_at(&summary->seen, rs_hash_bytes(name, strlen(name))))++;
}

static void keep(struct rs_closing_summary *summary, const char *folder)
{
	struct rs_text copy = { 0 };

	rs_text_add(&copy, "%s", folder);
	*RS_PUSH(summary->folders) = rs_text_take(&copy);
}

static bool note_earlier(void *summary, const char *path)
{
	see(summary, path);
	return true;
}

/* False for a process whose launcher dropped the watcher's variable, as its `run` is unknown. */
static bool is_of_another_run(const struct rs_setup *setup, const char *folder)
{
	struct rs_stored stored;
	const char *watchers =
		rs_stored_open(&stored, folder) ? NULL : rs_stored_fact(&stored, "watcher");
	bool is_foreign = watchers && !rs_setup_is_this_run(setup, watchers);

	rs_stored_close(&stored);
	return is_foreign;
}

/* Another job may have been given the same folder. */
static bool add_if_ours(void *context, const char *path)
{
	struct rs_closing_summary *summary = context;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode) || see(summary, path))
		return true;
	if (!is_of_another_run(summary->setup, path))
		keep(summary, path);
	return true;
}

static bool add_size(void *bytes, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
		*(uint64_t *)bytes += (uint64_t)status.st_size;
	return true;
}

static bool note_any(void *found, const char *path)
{
	*(bool *)found = path != NULL;
	return false;
}

void rs_closing_summary_init(struct rs_closing_summary *summary, const struct rs_setup *setup)
{
	*summary = (struct rs_closing_summary){ .setup = setup };
	if (!setup->launch.has_siblings)
		list(setup->folder, note_earlier, summary);
}

void rs_closing_summary_fini(struct rs_closing_summary *summary)
{
	RS_EACH(folder, summary->folders)
		free(*folder);
	RS_CLEAR(summary->folders);
	rs_map_fini(&summary->seen);
}

void rs_closing_summary_add(struct rs_closing_summary *summary, const char *folder)
{
	if (!see(summary, folder))
		keep(summary, folder);
}

static void advise_on_launcher(const struct rs_setup *setup)
{
	const struct rs_launch *launch = &setup->launch;
	struct rs_text flags = { 0 };

	if (!launch->spreader)
		return;
	for (size_t i = 0; launch->flag && i < setup->variables.count; i++)
		rs_text_add(&flags, " %s %s", launch->flag, setup->variables.items[i].name);
	rs_message("%s may have dropped the variables: %s%s", launch->spreader, launch->remedy,
		   flags.items ? flags.items : "");
	rs_message("if %s is not shared between the nodes, each has kept its own ranks there",
		   setup->folder);
	RS_CLEAR(flags);
}

static void print_next_step(const struct rs_setup *setup, const char *verb)
{
	char *folder = rs_shell_quote(setup->folder);

	rs_message("next: ringside %s %s", verb, folder);
	free(folder);
}

static void explain_nothing(const struct rs_setup *setup)
{
	bool others_recorded = false;

	if (setup->launch.has_siblings)
		list(setup->folder, note_any, &others_recorded);
	if (others_recorded) {
		rs_message(
			"warning: no process of task %ld was seen to load the plugin, though the "
			"folder holds others. %s",
			setup->launch.task, why_not_loaded);
		if (!setup->launch.task)
			print_next_step(setup, "report");
	} else if (!setup->launch.task) {
		rs_message("warning: nothing was recorded, as no process loaded the plugin. %s",
			   why_not_loaded);
		if (setup->interposer)
			rs_message("an older NCCL, MSCCL or MSCCL++ needs the interposer: a script "
				   "that "
				   "sets LD_PRELOAD must begin it with LD_PRELOAD=%s:",
				   setup->interposer);
		advise_on_launcher(setup);
	}
}

static bool is_about_missing_ranks(const struct rs_warning *warning)
{
	return strncmp(warning->code, "missing-rank", strlen("missing-rank")) == 0;
}

static void print_warnings(const struct rs_setup *setup, struct rs_model *model)
{
	size_t count = 0;

	RS_EACH(warning, model->warnings) {
		if (!is_about_missing_ranks(warning)) {
			if (count++ < MOST_WARNINGS)
				rs_message("warning: %s", warning->message);
		} else if (!setup->launch.has_siblings) {
			rs_message("warning: %s", warning->message);
			advise_on_launcher(setup);
		}
	}
	if (count > MOST_WARNINGS)
		rs_message("the report has %zu more warnings", count - MOST_WARNINGS);
}

static int compare_ranks(const void *a, const void *b)
{
	return RS_COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

/* Each rank once, however many attempts it took part in. */
static struct rs_phrase name_ranks(struct rs_model *model)
{
	int32_t *ranks = RS_NEW(int32_t, model->ranks.count);
	struct rs_map seen = { 0 };

	RS_EACH(rank, model->ranks)
		ranks[rs_map_number(&seen, (uint32_t)rank->rank)] = rank->rank;
	rs_sort(ranks, seen.count, sizeof *ranks, compare_ranks);
	struct rs_phrase phrase = rs_human_ranks(ranks, seen.count);
	rs_map_fini(&seen);
	free(ranks);
	return phrase;
}

static void print_totals(const struct rs_setup *setup, struct rs_model *model, uint64_t bytes)
{
	uint64_t ops = 0, lost = 0, marked = 0;
	bool may_have_more = false;

	RS_EACH(rank, model->ranks) {
		may_have_more |= rank->has_unread_spans;
		ops += rank->ops.count + rank->unread_ops;
		lost += rs_rank_lost_ops(rank) - rank->unread_ops;
		RS_EACH(span, rank->spans)
			marked += span->kind == RS_SPAN_DEVICE;
	}
	if (setup->launch.task && !lost)
		return;
	rs_message("recorded %s%s: %" PRIu64 " operation%s, %" PRIu64 " lost, %s",
		   name_ranks(model).text, setup->launch.has_siblings ? " (this task's part)" : "",
		   ops, ops == 1 ? "" : "s", lost, rs_human_bytes(bytes).text);
	if (marked)
		rs_message("and %s%" PRIu64 " span%s inside kernels",
			   may_have_more ? "at least " : "", marked, marked == 1 ? "" : "s");
	if (!setup->launch.task)
		print_warnings(setup, model);
}

static void print_diagnosis(const struct rs_model *model)
{
	struct rs_diagnosis diagnosis;
	struct rs_error unheard;

	rs_diagnose(model, 0, &diagnosis);
	if (diagnosis.verdict <= RS_VERDICT_INTERRUPTED) {
		rs_message("the job failed, but its communication was not stuck (%s)",
			   rs_verdict_name(diagnosis.verdict));
	} else {
		struct rs_out *out = rs_out_stderr();

		rs_diagnosis_write_text(out, model, &diagnosis);
		rs_out_close(out, &unheard);
	}
	rs_diagnosis_fini(&diagnosis);
}

static int import_tails(const char *const *paths, size_t count, struct rs_model **model,
			struct rs_error *error)
{
	struct rs_import_options options = { .takes_only_recordings = true,
					     .tails = rs_tails_create(RS_HELPER_TAIL_ENTRIES) };
	int err = rs_import(paths, count, &options, model, error);

	rs_tails_close(options.tails);
	return err;
}

static bool count_entry(void *count, const char *path)
{
	return path && ++*(size_t *)count <= MOST_PROCESSES_READ;
}

/* A part of a job cannot be judged alone. Returns false if the whole is too much to read. */
static bool diagnose_whole_folder(const struct rs_setup *setup)
{
	struct rs_model *model = NULL;
	struct rs_error error;
	size_t count = 0;

	list(setup->folder, count_entry, &count);
	if (count > MOST_PROCESSES_READ)
		return false;
	if (import_tails(&setup->folder, 1, &model, &error) == 0)
		print_diagnosis(model);
	rs_model_close(model);
	return true;
}

static void read_and_print(struct rs_closing_summary *summary, uint64_t bytes)
{
	struct rs_model *model = NULL;
	struct rs_error error;
	const char *const *folders = (const char *const *)summary->folders.items;

	if (import_tails(folders, summary->folders.count, &model, &error) == 0)
		print_totals(summary->setup, model, bytes);
	else if (!summary->setup->launch.local_task)
		rs_message("warning: the plugin was loaded, but left nothing readable: %s",
			   error.message);
	if (model && summary->job_failed && !summary->setup->launch.has_siblings)
		print_diagnosis(model);
	rs_model_close(model);
}

void rs_closing_summary_print(struct rs_closing_summary *summary)
{
	const struct rs_setup *setup = summary->setup;
	uint64_t bytes = 0;

	/* Processes on other nodes and in containers cannot reach the watcher. */
	if (!setup->launch.has_siblings)
		list(setup->folder, add_if_ours, summary);
	if (!summary->folders.count) {
		explain_nothing(setup);
		return;
	}
	RS_EACH(folder, summary->folders)
		list(*folder, add_size, &bytes);
	bool is_too_large = summary->folders.count > MOST_PROCESSES_READ;
	if (!is_too_large)
		read_and_print(summary, bytes);
	else if (!setup->launch.task)
		rs_message("recorded %s from %zu processes", rs_human_bytes(bytes).text,
			   summary->folders.count);
	if (setup->launch.task)
		return;
	bool owes_diagnosis =
		summary->job_failed &&
		(setup->launch.has_siblings ? !diagnose_whole_folder(setup) : is_too_large);
	print_next_step(setup, owes_diagnosis ? "diagnose" : "report");
}
