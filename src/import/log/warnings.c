/* NCCL's warnings, each kind once with all the ranks that gave it. */
#include <inttypes.h>

#include "base/text.h"
#include "import/log/process.h"

struct tally {
	const struct rs_log_process *process; /* the first to give it */
	const struct rs_log_note *note;
	uint64_t count;
	RS_ARRAY(int32_t) ranks;
};

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static void repeat(struct rs_model *model, struct tally *tally)
{
	const struct rs_rank *first = &tally->process->common;
	size_t kept = 0;

	RS_SORT(tally->ranks, compare_ranks);
	RS_EACH(rank, tally->ranks)
		if (!kept || tally->ranks.items[kept - 1] != *rank)
			tally->ranks.items[kept++] = *rank;
	const char *who =
		kept ? rs_model_string(model, rs_human_ranks(tally->ranks.items, kept).text)
		     : rs_model_format(model, "%s, process %d",
				       first->host ? first->host : "a host", first->pid);
	const char *times =
		tally->count > 1 ? rs_model_format(model, " %" PRIu64 " times", tally->count) : "";
	rs_model_warn(model, "nccl-warning", "NCCL warned%s on %s: %s (%s)", times, who,
		      tally->note->text, tally->note->place);
}

void rs_log_repeat_warnings(struct rs_model *model, const rs_log_processes *processes)
{
	RS_ARRAY(struct tally) tallies = { 0 };
	struct rs_map numbers = { 0 };

	RS_EACH(process, *processes)
		RS_EACH(note, (*process)->warnings) {
			size_t number = rs_map_number(&numbers, note->kind);
			while (tallies.count <= number)
				*RS_PUSH(tallies) = (struct tally){ *process, note };
			tallies.items[number].count += note->count;
			RS_EACH(gpu, (*process)->gpus)
				if (gpu->rank >= 0 && rs_log_note_concerns(note, *process, gpu))
					*RS_PUSH(tallies.items[number].ranks) = gpu->rank;
		}
	RS_EACH(tally, tallies) {
		repeat(model, tally);
		RS_CLEAR(tally->ranks);
	}
	RS_CLEAR(tallies);
	rs_map_fini(&numbers);
}
