/* The order in which causes are tried: each earlier one also produces the signs of the later. */
#include "analysis/hangs/context.h"
#include "analysis/roles.h"
#include "model/ends.h"

const char *rs_verdict_name(enum rs_verdict verdict)
{
	static const char *const names[] = { "healthy",     "interrupted",   "absent",   "died",
					     "op-mismatch", "size-mismatch", "deadlock", "stalled",
					     "stuck",       "failed",        "unknown" };
	return names[verdict];
}

static int64_t usual_patience_ns(const struct rs_hang_context *hang)
{
	int64_t patience_ns = RS_SECOND_NS;

	for (size_t i = 0; i < hang->attempt.count; i++)
		patience_ns = RS_MAX(patience_ns,
				     hang->states[i].usual_ns + hang->states[i].usual_ns / 2);
	return patience_ns;
}

/* A long silence is no sign of health if the last operation was not seen to end. */
static bool judge_unverified_end(struct rs_hang_context *hang)
{
	rs_rank_list ranks = { 0 };

	RS_EACH(rank, hang->attempt)
		if (rs_rank_ends_unverified(rank) && !rs_rank_left_cleanly(rank))
			*RS_PUSH(ranks) = rank->rank;
	bool is_unknown = ranks.count;
	if (is_unknown)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_UNVERIFIED_END, &ranks, NULL);
	RS_CLEAR(ranks);
	return is_unknown;
}

static void judge_quiet_job(struct rs_hang_context *hang)
{
	size_t ops = 0, alive = 0, cut_off = 0, vanished = 0, stuck = 0, hiding = 0;
	int64_t quiet_ns = INT64_MAX;

	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++) {
		ops += state->rank->ops.count;
		hiding += state->rank->hides_ends;
		alive += rs_rank_state_is_alive(state);
		vanished += state->rank->ending == RS_ENDING_VANISHED;
		cut_off += rs_rank_state_was_cut_off(state);
		if (state->rank->last_seen_ns != RS_NO_TIME)
			quiet_ns = RS_MIN(quiet_ns, rs_rank_state_quiet_ns(state));
	}
	RS_EACH(wait, hang->waits)
		stuck += wait->is_stuck && !wait->is_weak;
	if (stuck || !ops || hiding) {
		rs_conclude(hang, RS_VERDICT_UNKNOWN,
			    stuck  ? RS_FOUND_WAIT_FOR_UNKNOWN
			    : !ops ? RS_FOUND_NO_CALLS
				   : RS_FOUND_NO_ENDS,
			    NULL, NULL);
		return;
	}
	bool is_long_quiet =
		(alive || cut_off) && quiet_ns != INT64_MAX && quiet_ns > hang->patience_ns;
	if (is_long_quiet && judge_unverified_end(hang))
		return;
	if (is_long_quiet && rs_judge_stuck(hang, quiet_ns))
		return;
	if (cut_off && !alive && rs_judge_unseen_death(hang))
		return;
	struct rs_finding *finding =
		rs_conclude(hang, cut_off && !alive ? RS_VERDICT_INTERRUPTED : RS_VERDICT_HEALTHY,
			    alive     ? RS_FOUND_RUNNING
			    : cut_off ? RS_FOUND_ENDED_FROM_OUTSIDE
				      : RS_FOUND_AGREEMENT,
			    NULL, NULL);
	finding->has_unverified_dumps = rs_hang_has_unverified_dumps(hang);
	finding->ns = is_long_quiet ? quiet_ns : 0;
	if (cut_off && vanished > 1 && vanished == hang->attempt.count)
		RS_EACH(rank, hang->attempt)
			*RS_PUSH(finding->ranks) = rank->rank;
}

/* One item for each way in which ranks ended. */
static void add_endings(struct rs_hang_context *hang, const struct rs_attempt *attempt)
{
	RS_ARRAY(rs_rank_list) lists = { 0 };
	struct rs_map numbers = { 0 };

	RS_EACH(rank, *attempt) {
		if (rank->ending == RS_ENDING_UNKNOWN)
			continue;
		size_t number = rs_map_number(&numbers, (uint64_t)rank->ending << 32 |
								(uint32_t)rank->status);
		while (lists.count <= number)
			*RS_PUSH(lists) = (rs_rank_list){ 0 };
		*RS_PUSH(lists.items[number]) = rank->rank;
	}
	RS_EACH(list, lists) {
		rs_add_evidence(hang, RS_EVIDENCE_ENDING, list);
		RS_CLEAR(*list);
	}
	RS_CLEAR(lists);
	rs_map_fini(&numbers);
}

static void list_blocked(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;

	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++) {
		bool waits = state->first_open != RS_NONE || state->waits.count;
		if (waits && !state->rank->is_logged &&
		    !rs_ranks_have(&diagnosis->culprits, state->rank->rank))
			*RS_PUSH(diagnosis->blocked) = state->rank->rank;
	}
	RS_EACH(said, hang->model->statements.all)
		if ((said->kind == RS_SAID_TIMEOUT || said->kind == RS_SAID_LOST_PEER) &&
		    !rs_ranks_have(&diagnosis->culprits, said->rank))
			*RS_PUSH(diagnosis->blocked) = said->rank;
	rs_ranks_settle(&diagnosis->blocked);
}

/* A timeout frees the ranks that wait, and takes them to their error handlers. */
static int64_t find_moment(const struct rs_hang_context *hang)
{
	int64_t moment_ns = INT64_MAX;

	for (const struct rs_rank_state *state = hang->states;
	     state < hang->states + hang->attempt.count; state++)
		if (state->failed_ns != RS_NO_TIME)
			moment_ns = RS_MIN(moment_ns, state->failed_ns);
	return moment_ns;
}

static void add_stacks(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	rs_stack_groups all = rs_group_stacks(&hang->attempt, hang->moment_ns, false);

	if (!all.count)
		all = rs_group_timeouts(&hang->model->statements);
	for (int is_culprit = 1; is_culprit >= 0; is_culprit--)
		RS_EACH(group, all)
			if (rs_ranks_have(&diagnosis->culprits, group->ranks.items[0]) ==
			    is_culprit)
				*RS_PUSH(diagnosis->stacks) = *group;
	RS_CLEAR(all);
}

static void judge_operations(struct rs_hang_context *hang)
{
	if (!rs_judge_group_setup(hang) && !rs_judge_mismatch(hang) && !rs_judge_extra_call(hang) &&
	    !rs_judge_deaths(hang) && !rs_judge_absence(hang) && !rs_judge_deadlock(hang) &&
	    !rs_judge_unrecorded(hang) && !rs_judge_stall(hang))
		judge_quiet_job(hang);
	rs_hang_doubt_early_ends(hang);
}

/*
 * NCCL's log may end anywhere, so of its calls only a mismatch is evidence, and only if unfinished.
 */
static void judge_log(struct rs_hang_context *hang)
{
	bool has_calls = false, has_finished = true;

	if (rs_judge_logged_failure(hang))
		return;
	RS_EACH(rank, hang->attempt) {
		has_calls |= rank->ops.count > 0;
		has_finished &= !rank->hides_ends;
	}
	if ((!has_finished && rs_judge_mismatch(hang)) || rs_judge_logged_hang(hang))
		return;
	if (has_calls && has_finished && !rs_first_said(hang, RS_SAID_EXIT) &&
	    hang->attempt.count == (size_t)hang->attempt.world_size)
		rs_conclude(hang, RS_VERDICT_HEALTHY, RS_FOUND_AGREEMENT, NULL, NULL);
	else
		rs_judge_quiet_log(hang);
}

/* An input that shows only what finished says nothing of the ranks that it lacks. */
static void doubt_partial_input(struct rs_hang_context *hang)
{
	rs_rank_list missing = { 0 };
	bool is_watched = false;

	RS_EACH(rank, hang->attempt)
		is_watched |= rank->ending != RS_ENDING_UNKNOWN;
	for (int32_t rank = 0; !is_watched && rank < hang->attempt.world_size; rank++)
		if (!rs_hang_state_of(hang, rank))
			*RS_PUSH(missing) = rank;
	if (missing.count)
		rs_conclude(hang, RS_VERDICT_UNKNOWN, RS_FOUND_PARTIAL, &missing, NULL);
	RS_CLEAR(missing);
}

/* A recording knows more than a log. A dump or a trace knows the calls better, but no errors. */
static void judge(struct rs_hang_context *hang)
{
	struct rs_diagnosis *diagnosis = hang->diagnosis;
	bool is_recording = rs_attempt_is_recorded(&hang->attempt);

	if (hang->attempt.count && hang->attempt.items->is_logged) {
		judge_log(hang);
		return;
	}
	if (!is_recording && rs_judge_logged_failure(hang))
		return;
	judge_operations(hang);
	if (rs_verdict_is_fault(diagnosis->verdict) ||
	    (is_recording && diagnosis->verdict == RS_VERDICT_HEALTHY) ||
	    rs_judge_logged_failure(hang) || rs_judge_logged_hang(hang))
		return;
	if (diagnosis->verdict == RS_VERDICT_HEALTHY)
		doubt_partial_input(hang);
}

static void quote_culprit(struct rs_hang_context *hang)
{
	const rs_rank_list *culprits = &hang->diagnosis->culprits;

	RS_EACH(said, hang->model->statements.all)
		if (culprits->count && said->rank == culprits->items[0] &&
		    (said->is_fatal || !rs_statement_is_ranks(said)))
			rs_quote(hang, said);
}

static void close_context(struct rs_hang_context *hang)
{
	for (size_t i = 0; i < hang->attempt.count; i++) {
		RS_CLEAR(hang->states[i].positions);
		RS_CLEAR(hang->states[i].waits);
	}
	RS_EACH(wait, hang->waits) {
		RS_CLEAR(wait->waiters);
		RS_CLEAR(wait->missing);
		RS_CLEAR(wait->unstarted);
		RS_CLEAR(wait->lost);
		RS_CLEAR(wait->unrecorded);
	}
	RS_CLEAR(hang->waits);
	free(hang->states);
	free(hang->roles);
}

void rs_diagnose(const struct rs_model *model, int64_t patience_ns, struct rs_diagnosis *diagnosis)
{
	struct rs_attempt attempt = rs_model_last_attempt(model);
	int64_t timeout_ns = rs_find_watchdog_moment(&attempt);
	struct rs_hang_context hang = { .model = model,
					.attempt =
						timeout_ns == RS_NO_TIME
							? attempt
							: rs_attempt_rewind(&attempt, timeout_ns),
					.diagnosis = diagnosis,
					.roles = rs_lane_roles(model) };

	*diagnosis = (struct rs_diagnosis){ .attempt = attempt.number,
					    .step = RS_NO_STEP,
					    .cause.skipped_step = RS_NO_STEP,
					    .cause.is_after_watchdog = timeout_ns != RS_NO_TIME };
	hang.states = RS_NEW(struct rs_rank_state, hang.attempt.count);
	rs_hang_find_positions(&hang);
	hang.patience_ns = patience_ns ? patience_ns : usual_patience_ns(&hang);
	hang.moment_ns = timeout_ns != RS_NO_TIME ? timeout_ns : find_moment(&hang);
	rs_hang_find_waits(&hang);
	rs_hang_find_deaths(&hang);
	judge(&hang);
	bool is_from_log = diagnosis->finding.kind >= RS_FOUND_LOGGED_FAILURE;
	if (!is_from_log) {
		rs_hang_explain(&hang);
		quote_culprit(&hang);
	}
	if (diagnosis->verdict != RS_VERDICT_HEALTHY || diagnosis->finding.ns)
		add_stacks(&hang);
	diagnosis->has_waiting_rank = rs_hang_has_waiting_rank(&hang);
	if (diagnosis->verdict > RS_VERDICT_INTERRUPTED) {
		list_blocked(&hang);
		if (!is_from_log || !attempt.items->is_logged)
			rs_add_waits(&hang);
	}
	rs_add_kernels(&hang);
	add_endings(&hang, &attempt);
	close_context(&hang);
	if (timeout_ns != RS_NO_TIME)
		rs_rewound_attempt_fini(&hang.attempt);
}

void rs_diagnosis_fini(struct rs_diagnosis *diagnosis)
{
	RS_EACH(evidence, diagnosis->evidence) {
		RS_CLEAR(evidence->ranks);
		RS_CLEAR(evidence->awaited);
	}
	RS_CLEAR(diagnosis->evidence);
	RS_CLEAR(diagnosis->culprits);
	RS_CLEAR(diagnosis->blocked);
	rs_stack_groups_fini(&diagnosis->stacks);
	rs_finding_fini(&diagnosis->finding);
	rs_in_kernels_fini(&diagnosis->kernels);
}
