#include "model/join.h"

static void add_to(struct rs_rank *rank, const struct rs_statement *said)
{
	if (!rank->host)
		rank->host = said->host;
	if (!rank->pid)
		rank->pid = said->pid;
	if (rs_rank_left_cleanly(rank))
		return;
	if (said->kind == RS_SAID_ERROR && said->is_fatal && !rank->samples.exception.text) {
		rank->samples.exception =
			(struct rs_exception){ said->text, said->frame, rank->last_seen_ns, true };
	} else if (said->kind == RS_SAID_EXIT &&
		   (rank->ending == RS_ENDING_VANISHED || (rank->is_logged && !rank->ending))) {
		rank->ending = said->status < 0 ? RS_ENDING_SIGNALED : RS_ENDING_EXITED;
		rank->status = abs(said->status);
	} else if (said->kind == RS_SAID_OUT_OF_MEMORY) {
		rank->samples.was_killed_for_memory = true;
	}
}

void rs_join_statements(struct rs_model *model)
{
	struct rs_attempt attempt = model->statements.all.count ? rs_model_last_attempt(model)
								: (struct rs_attempt){ 0 };

	RS_EACH(said, model->statements.all) {
		const struct rs_rank *rank = rs_attempt_rank(&attempt, said->rank);
		if (rank && !rank->is_logged && rank->pid && said->pid && rank->pid != said->pid) {
			rs_model_warn(model, "log-unused",
				      "%s tells of other processes than the last attempt's, so its "
				      "errors are left out; name it alone to have them read",
				      said->path);
			model->statements.all.count = 0;
			return;
		}
	}
	RS_EACH(said, model->statements.all) {
		struct rs_rank *rank = rs_attempt_rank(&attempt, said->rank);
		if (rank)
			add_to(rank, said);
	}
}
