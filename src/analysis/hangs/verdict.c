/* The order in which causes are tried: each earlier one also produces the signs of the later. */
#include "analysis/hangs/case.h"
#include "analysis/roles.h"
#include "model/ends.h"

const char *rs_verdict_name(enum rs_verdict verdict)
{
	static const char *const names[] = { "healthy",     "interrupted",   "absent",   "died",
					     "op-mismatch", "size-mismatch", "deadlock", "stalled",
					     "stuck",       "failed",        "unknown" };
	return names[verdict];
}

static int64_t usual_patience_ns(const struct rs_case *facts)
{
	int64_t patience_ns = RS_SECOND_NS;

	for (size_t i = 0; i < facts->attempt.count; i++)
		patience_ns = RS_MAX(patience_ns,
				     facts->parties[i].usual_ns + facts->parties[i].usual_ns / 2);
	return patience_ns;
}

/* A long silence is no sign of health if the last operation was not seen to end. */
static bool judge_unverified_end(struct rs_case *facts)
{
	rs_rank_list ranks = { 0 };

	RS_EACH(rank, facts->attempt)
		if (rs_rank_ends_unverified(rank) && !rs_rank_left_cleanly(rank))
			*RS_PUSH(ranks) = rank->rank;
	bool is_unknown = ranks.count;
	if (is_unknown)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_UNVERIFIED_END, &ranks, NULL);
	RS_CLEAR(ranks);
	return is_unknown;
}

static void judge_quiet_job(struct rs_case *facts)
{
	size_t ops = 0, alive = 0, cut_off = 0, vanished = 0, stuck = 0, hiding = 0;
	int64_t quiet_ns = INT64_MAX;

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++) {
		ops += party->rank->ops.count;
		hiding += party->rank->hides_ends;
		alive += rs_party_is_alive(party);
		vanished += party->rank->ending == RS_ENDING_VANISHED;
		cut_off += rs_party_was_cut_off(party);
		if (party->rank->last_seen_ns != RS_NO_TIME)
			quiet_ns = RS_MIN(quiet_ns, rs_party_quiet_ns(party));
	}
	RS_EACH(wait, facts->waits)
		stuck += wait->is_stuck && !wait->is_weak;
	if (stuck || !ops || hiding) {
		rs_conclude(facts, RS_VERDICT_UNKNOWN,
			    stuck  ? RS_FOUND_WAIT_FOR_UNKNOWN
			    : !ops ? RS_FOUND_NO_CALLS
				   : RS_FOUND_NO_ENDS,
			    NULL, NULL);
		return;
	}
	bool is_long_quiet =
		(alive || cut_off) && quiet_ns != INT64_MAX && quiet_ns > facts->patience_ns;
	if (is_long_quiet && judge_unverified_end(facts))
		return;
	if (is_long_quiet && rs_judge_stuck(facts, quiet_ns))
		return;
	if (cut_off && !alive && rs_judge_unseen_death(facts))
		return;
	struct rs_finding *finding =
		rs_conclude(facts, cut_off && !alive ? RS_VERDICT_INTERRUPTED : RS_VERDICT_HEALTHY,
			    alive     ? RS_FOUND_RUNNING
			    : cut_off ? RS_FOUND_ENDED_FROM_OUTSIDE
				      : RS_FOUND_AGREEMENT,
			    NULL, NULL);
	finding->has_unverified_dumps = rs_case_has_unverified_dumps(facts);
	finding->ns = is_long_quiet ? quiet_ns : 0;
	if (cut_off && vanished > 1 && vanished == facts->attempt.count)
		RS_EACH(rank, facts->attempt)
			*RS_PUSH(finding->ranks) = rank->rank;
}

/* One item for each way in which ranks ended. */
static void add_endings(struct rs_case *facts, const struct rs_attempt *attempt)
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
		rs_add_evidence(facts, RS_EVIDENCE_ENDING, list);
		RS_CLEAR(*list);
	}
	RS_CLEAR(lists);
	rs_map_fini(&numbers);
}

static void list_blocked(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++) {
		bool waits = party->first_open != RS_NONE || party->waits.count;
		if (waits && !party->rank->is_logged &&
		    !rs_ranks_have(&diagnosis->culprits, party->rank->rank))
			*RS_PUSH(diagnosis->blocked) = party->rank->rank;
	}
	RS_EACH(said, facts->model->statements.all)
		if ((said->kind == RS_SAID_TIMEOUT || said->kind == RS_SAID_LOST_PEER) &&
		    !rs_ranks_have(&diagnosis->culprits, said->rank))
			*RS_PUSH(diagnosis->blocked) = said->rank;
	rs_ranks_settle(&diagnosis->blocked);
}

/* A timeout frees the ranks that wait, and takes them to their error handlers. */
static int64_t find_moment(const struct rs_case *facts)
{
	int64_t moment_ns = INT64_MAX;

	for (const struct rs_party *party = facts->parties;
	     party < facts->parties + facts->attempt.count; party++)
		if (party->failed_ns != RS_NO_TIME)
			moment_ns = RS_MIN(moment_ns, party->failed_ns);
	return moment_ns;
}

static void add_stacks(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;
	rs_stack_groups all = rs_group_stacks(&facts->attempt, facts->moment_ns, false);

	for (int is_culprit = 1; is_culprit >= 0; is_culprit--)
		RS_EACH(group, all)
			if (rs_ranks_have(&diagnosis->culprits, group->ranks.items[0]) ==
			    is_culprit)
				*RS_PUSH(diagnosis->stacks) = *group;
	RS_CLEAR(all);
}

static void judge_operations(struct rs_case *facts)
{
	if (!rs_judge_group_setup(facts) && !rs_judge_mismatch(facts) &&
	    !rs_judge_extra_call(facts) && !rs_judge_deaths(facts) && !rs_judge_absence(facts) &&
	    !rs_judge_deadlock(facts) && !rs_judge_unrecorded(facts) && !rs_judge_stall(facts))
		judge_quiet_job(facts);
	rs_case_doubt_early_ends(facts);
}

/* NCCL's log may end anywhere, so of its calls only a mismatch is evidence, and only if unfinished.
 */
static void judge_log(struct rs_case *facts)
{
	bool has_calls = false, has_finished = true;

	if (rs_judge_logged_failure(facts))
		return;
	RS_EACH(rank, facts->attempt) {
		has_calls |= rank->ops.count > 0;
		has_finished &= !rank->hides_ends;
	}
	if ((!has_finished && rs_judge_mismatch(facts)) || rs_judge_logged_hang(facts))
		return;
	if (has_calls && has_finished && !rs_first_said(facts, RS_SAID_EXIT) &&
	    facts->attempt.count == (size_t)facts->attempt.world_size)
		rs_conclude(facts, RS_VERDICT_HEALTHY, RS_FOUND_AGREEMENT, NULL, NULL);
	else
		rs_judge_quiet_log(facts);
}

/* An input that shows only what finished says nothing of the ranks that it lacks. */
static void doubt_partial_input(struct rs_case *facts)
{
	rs_rank_list missing = { 0 };
	bool is_watched = false;

	RS_EACH(rank, facts->attempt)
		is_watched |= rank->ending != RS_ENDING_UNKNOWN;
	for (int32_t rank = 0; !is_watched && rank < facts->attempt.world_size; rank++)
		if (!rs_case_party(facts, rank))
			*RS_PUSH(missing) = rank;
	if (missing.count)
		rs_conclude(facts, RS_VERDICT_UNKNOWN, RS_FOUND_PARTIAL, &missing, NULL);
	RS_CLEAR(missing);
}

/* A recording knows more than a log. A dump or a trace knows the calls better, but no errors. */
static void judge(struct rs_case *facts)
{
	struct rs_diagnosis *diagnosis = facts->diagnosis;
	bool is_recording = facts->attempt.count && facts->attempt.items->clock_epoch_ns;

	if (facts->attempt.count && facts->attempt.items->is_logged) {
		judge_log(facts);
		return;
	}
	if (!is_recording && rs_judge_logged_failure(facts))
		return;
	judge_operations(facts);
	if (rs_verdict_is_fault(diagnosis->verdict) ||
	    (is_recording && diagnosis->verdict == RS_VERDICT_HEALTHY) ||
	    rs_judge_logged_failure(facts) || rs_judge_logged_hang(facts))
		return;
	if (diagnosis->verdict == RS_VERDICT_HEALTHY)
		doubt_partial_input(facts);
}

static void quote_culprit(struct rs_case *facts)
{
	const rs_rank_list *culprits = &facts->diagnosis->culprits;

	RS_EACH(said, facts->model->statements.all)
		if (culprits->count && said->rank == culprits->items[0] &&
		    (said->is_fatal || !rs_statement_is_ranks(said)))
			rs_quote(facts, said);
}

static void close_case(struct rs_case *facts)
{
	for (size_t i = 0; i < facts->attempt.count; i++) {
		RS_CLEAR(facts->parties[i].positions);
		RS_CLEAR(facts->parties[i].waits);
	}
	RS_EACH(wait, facts->waits) {
		RS_CLEAR(wait->waiters);
		RS_CLEAR(wait->missing);
		RS_CLEAR(wait->unstarted);
		RS_CLEAR(wait->lost);
		RS_CLEAR(wait->unrecorded);
	}
	RS_CLEAR(facts->waits);
	free(facts->parties);
	free(facts->roles);
}

void rs_diagnose(const struct rs_model *model, int64_t patience_ns, struct rs_diagnosis *diagnosis)
{
	struct rs_attempt attempt = rs_model_last_attempt(model);
	int64_t timeout_ns = rs_find_watchdog_moment(&attempt);
	struct rs_case facts = { .model = model,
				 .attempt = timeout_ns == RS_NO_TIME
						    ? attempt
						    : rs_attempt_rewind(&attempt, timeout_ns),
				 .diagnosis = diagnosis,
				 .roles = rs_lane_roles(model) };

	*diagnosis = (struct rs_diagnosis){ .attempt = attempt.number,
					    .step = RS_NO_STEP,
					    .cause.skipped_step = RS_NO_STEP,
					    .cause.is_after_watchdog = timeout_ns != RS_NO_TIME };
	facts.parties = RS_NEW(struct rs_party, facts.attempt.count);
	rs_case_find_positions(&facts);
	facts.patience_ns = patience_ns ? patience_ns : usual_patience_ns(&facts);
	facts.moment_ns = timeout_ns != RS_NO_TIME ? timeout_ns : find_moment(&facts);
	rs_case_find_waits(&facts);
	rs_case_find_deaths(&facts);
	judge(&facts);
	bool is_from_log = diagnosis->finding.kind >= RS_FOUND_LOGGED_FAILURE;
	if (!is_from_log) {
		rs_case_explain(&facts);
		quote_culprit(&facts);
	}
	if (diagnosis->verdict != RS_VERDICT_HEALTHY || diagnosis->finding.ns)
		add_stacks(&facts);
	diagnosis->has_waiting_rank = rs_case_has_waiting_rank(&facts);
	if (diagnosis->verdict > RS_VERDICT_INTERRUPTED) {
		list_blocked(&facts);
		if (!is_from_log || !attempt.items->is_logged)
			rs_add_waits(&facts);
	}
	rs_add_kernels(&facts);
	add_endings(&facts, &attempt);
	close_case(&facts);
	if (timeout_ns != RS_NO_TIME)
		rs_rewound_attempt_fini(&facts.attempt);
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
