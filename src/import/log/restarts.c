/* Which statements are of the job's last failure. Nothing marks a restart, but a rank ends only
 * once. */
#include "import/log/output.h"

enum {
	MANY_LINES = 200 /* more than a launcher's last words */
};

static bool is_ending(const struct rs_draft *draft)
{
	return !draft->is_start && draft->said.kind >= RS_SAID_EXIT &&
	       draft->said.kind <= RS_SAID_NODE_FAILURE;
}

/* A key for an event that happens once in an attempt, so a repeat shows a restart; else 0. */
static uint64_t once_key(const struct rs_draft *draft)
{
	if (draft->said.kind != RS_SAID_EXIT)
		return 0;
	if (draft->is_summary)
		return draft->said.rank < 0 ? 0 : rs_hash_mix(1, (uint64_t)draft->said.rank);
	if (draft->task >= 0)
		return rs_hash_mix(2, (uint64_t)draft->task);
	/* Unlabelled agents with no process id may be any nodes'. */
	bool is_known = draft->agent > 1 || draft->speaker.task >= 0 || draft->speaker.node;
	return draft->agent && is_known
		       ? rs_hash_mix(rs_speaker_key(&draft->speaker), (uint64_t)draft->agent)
		       : 0;
}

static bool belongs_to_next(const struct rs_draft *draft, const struct rs_map *seen)
{
	if (draft->is_start || (once_key(draft) && rs_map_find(seen, once_key(draft))))
		return true;
	return rs_statement_is_ranks(&draft->said) && draft->said.is_fatal &&
	       draft->speaker.rank >= 0 &&
	       rs_map_find(seen, rs_hash_mix(1, (uint64_t)draft->speaker.rank));
}

/* Returns how many failures it dropped. */
static int32_t keep_last_of_file(struct rs_log_output *output)
{
	struct rs_draft *drafts = output->drafts.items;
	size_t first = 0, after_last_exit = 0, kept = 0;
	struct rs_map seen = { 0 };
	int32_t dropped = 0;

	RS_EACH(draft, output->drafts)
		if (!draft->is_void)
			drafts[kept++] = *draft;
	for (size_t i = 0; i < kept; i++) {
		if (after_last_exit > first && belongs_to_next(&drafts[i], &seen)) {
			first = after_last_exit;
			dropped++;
			rs_map_fini(&seen);
		}
		if (once_key(&drafts[i]))
			rs_map_at(&seen, once_key(&drafts[i]));
		if (is_ending(&drafts[i]) && drafts[i].said.kind != RS_SAID_DISMISSAL)
			after_last_exit = i + 1;
	}
	output->drafts.count = 0;
	for (size_t i = first; i < kept; i++)
		if (!drafts[i].is_start)
			drafts[output->drafts.count++] = drafts[i];
	rs_map_fini(&seen);
	return dropped;
}

/* Whether a rank fails differently here than in an earlier file, which is then of another run. */
static bool contradicts(const struct rs_log_output *output, const struct rs_map *texts)
{
	RS_EACH(draft, output->drafts) {
		int32_t rank = draft->is_summary ? draft->said.rank : draft->speaker.rank;
		const uint64_t *text =
			rs_map_find(texts, rs_hash_mix((uint64_t)rank, draft->said.kind));
		if (rank >= 0 && (draft->is_summary || draft->said.is_fatal) && text &&
		    !rs_map_find(texts, rs_hash_mix((uint64_t)rank, (uintptr_t)draft->said.text)))
			return true;
	}
	return false;
}

static void note_texts(const struct rs_log_output *output, struct rs_map *texts)
{
	RS_EACH(draft, output->drafts) {
		int32_t rank = draft->is_summary ? draft->said.rank : draft->speaker.rank;
		if (draft->is_summary || draft->said.is_fatal)
			rs_map_at(texts, rs_hash_mix((uint64_t)rank, draft->said.kind));
		rs_map_at(texts, rs_hash_mix((uint64_t)rank, (uintptr_t)draft->said.text));
	}
}

/* By the names that Slurm and torchrun give their files; 0 for none. */
static uint64_t run_named_in(const char *path)
{
	struct rs_slice whole = { path, strlen(path) };

	return rs_hash_mix(
		       rs_log_number_after(rs_log_after_last(whole, "slurm-"), "", 0),
		       rs_log_number_after(rs_log_after_last(whole, "/attempt_"), "", UINT64_MAX)) -
	       rs_hash_mix(0, UINT64_MAX);
}

static void keep_last_run(struct rs_model *model, rs_log_outputs *outputs)
{
	struct rs_log_output *first = outputs->items;
	struct rs_map texts = { 0 };
	uint64_t run = 0;

	RS_EACH(output, *outputs) {
		uint64_t own = run_named_in(output->path);
		if ((own && run && own != run) || contradicts(output, &texts)) {
			for (; first < output; first++) {
				if (first->drafts.count)
					rs_model_warn(
						model, "log-unused",
						"%s is of an earlier run than %s, and its errors "
						"are left out; name it alone to have them read",
						first->path, output->path);
				first->drafts.count = 0;
			}
			rs_map_fini(&texts);
		}
		run = own ? own : run;
		note_texts(output, &texts);
	}
	rs_map_fini(&texts);
}

int32_t rs_log_keep_last_failure(struct rs_model *model, rs_log_outputs *outputs)
{
	int32_t most = 0;

	RS_EACH(output, *outputs) {
		int32_t dropped = keep_last_of_file(output);
		most = RS_MAX(most, dropped);
		if (dropped)
			rs_model_warn(
				model, "earlier-failures",
				"%s shows %d earlier failure%s; only its last attempt is judged",
				output->path, dropped, dropped == 1 ? "" : "s");
		if (output->drafts.count && output->last_ending_line &&
		    output->line > output->last_ending_line + MANY_LINES)
			rs_model_warn(
				model, "log-goes-on",
				"%s goes on for %llu lines after this failure, so the job may have "
				"been started again",
				output->path,
				(unsigned long long)(output->line - output->last_ending_line));
	}
	keep_last_run(model, outputs);
	return most;
}
