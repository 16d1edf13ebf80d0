/* The phrases and the evidence that all verdicts share. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/diagnosis/case.h"
#include "model/label.h"

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

void rs_ranks_settle(rs_rank_list *ranks)
{
	size_t kept = 0;

	RS_SORT(*ranks, compare_ranks);
	RS_EACH(rank, *ranks)
		if (*rank >= 0 && (!kept || ranks->items[kept - 1] != *rank))
			ranks->items[kept++] = *rank;
	ranks->count = kept;
}

bool rs_ranks_have(const rs_rank_list *ranks, int32_t rank)
{
	return ranks->count &&
	       bsearch(&rank, ranks->items, ranks->count, sizeof rank, compare_ranks);
}

struct rs_phrase rs_say_ranks(const rs_rank_list *ranks)
{
	return rs_human_ranks(ranks->items, ranks->count);
}

struct rs_phrase rs_capitalised(struct rs_phrase phrase)
{
	phrase.text[0] = (char)toupper((unsigned char)phrase.text[0]);
	return phrase;
}

struct rs_phrase rs_say_who(const struct rs_case *facts, const rs_rank_list *ranks)
{
	const struct rs_party *first = ranks->count ? rs_case_party(facts, ranks->items[0]) : NULL;
	const char *host = first ? first->rank->host : NULL;
	struct rs_text text = { 0 };

	RS_EACH(rank, *ranks)
		host = rs_case_party(facts, *rank) &&
				       rs_case_party(facts, *rank)->rank->host == host
			       ? host
			       : NULL;
	rs_text_add(&text, "%s", rs_say_ranks(ranks).text);
	if (host && ranks->count == 1 && first->rank->pid)
		rs_text_add(&text, " (%.64s, pid %d)", host, first->rank->pid);
	else if (host)
		rs_text_add(&text, " (%.64s)", host);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_wait(const struct rs_case *facts, const struct rs_wait_point *wait,
			     bool other_end)
{
	struct rs_text text = { 0 };

	if (!wait->op) {
		rs_text_add(&text, "%s",
			    wait->first->connecting->name ? wait->first->connecting->name
							  : "connecting");
		return rs_text_phrase(&text);
	}
	const struct rs_call *call = rs_op_call(wait->first->rank, wait->op);
	const struct rs_group *group = &facts->model->groups.items[call->group];
	unsigned kind = other_end && rs_kind_is_p2p(call->kind) ? RS_SEND + RS_RECV - call->kind
								: call->kind;
	int32_t peer = other_end ? wait->first->rank->rank : rs_group_member(group, call->peer);

	rs_text_add(&text, "%s", rs_kind_name(kind) ? rs_kind_name(kind) : "collective");
	if (wait->lane != RS_NONE)
		rs_text_add(&text, " #%u", wait->seq);
	if (rs_kind_is_p2p(kind) && peer >= 0)
		rs_text_add(&text, " %s rank %d", kind == RS_SEND ? "to" : "from", peer);
	rs_text_add(&text, " on group %s", group->label);
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_ending(const struct rs_rank *rank)
{
	struct rs_text text = { 0 };

	if (rank->ending == RS_ENDING_EXITED)
		rs_text_add(&text, "exited with status %d", rank->status);
	else if (rank->ending == RS_ENDING_SIGNALED)
		rs_text_add(&text, "died of signal %d (%s)", rank->status, strsignal(rank->status));
	else
		rs_text_add(&text, "%s",
			    rank->ending == RS_ENDING_ALIVE ? "still running"
							    : "died with no exit of its own");
	return rs_text_phrase(&text);
}

struct rs_phrase rs_say_whereabouts(const struct rs_party *party)
{
	const struct rs_rank *rank = party->rank;
	const struct rs_op *last = rank->ops.count ? &rank->ops.items[rank->ops.count - 1] : NULL;
	const struct rs_span *inside = NULL;
	struct rs_text text = { 0 };

	RS_EACH(span, rank->spans)
		if (span->end_ns == RS_NO_TIME && span->kind != RS_SPAN_NET &&
		    span->kind != RS_SPAN_WAIT &&
		    (span->kind != RS_SPAN_CONNECT || span == party->connecting))
			inside = span;
	if (inside && inside->kind == RS_SPAN_DATA_LOADER)
		rs_text_add(&text, "in its data loader");
	else if (inside && inside->kind == RS_SPAN_GC)
		rs_text_add(&text, "in garbage collection");
	else if (inside && inside->name)
		rs_text_add(&text, "%s %.80s",
			    inside->kind == RS_SPAN_CONNECT ? "connecting, in" : "in",
			    inside->name);
	if (last && rs_op_call(rank, last)->site)
		rs_text_add(&text, "%s %s", text.count ? " after" : "at",
			    rs_site_label(rs_op_call(rank, last)->site));
	else if (last && rs_kind_name(rs_op_call(rank, last)->kind) && last->seq)
		rs_text_add(&text, "%s %s #%u", text.count ? " after" : "at",
			    rs_kind_name(rs_op_call(rank, last)->kind), last->seq);
	return rs_text_phrase(&text);
}

static bool waits_for_a_culprit(const struct rs_wait_point *wait, const rs_rank_list *culprits)
{
	int32_t rank;

	for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++)
		if (rs_ranks_have(culprits, rank))
			return true;
	RS_EACH(unrecorded, wait->unrecorded)
		if (*unrecorded < 0 || rs_ranks_have(culprits, *unrecorded))
			return true;
	return false;
}

void rs_tell_of_waiters(struct rs_case *facts)
{
	const rs_rank_list *culprits = &facts->diagnosis->culprits;
	rs_rank_list direct = { 0 }, behind = { 0 };

	RS_EACH(wait, facts->waits)
		if (waits_for_a_culprit(wait, culprits))
			RS_EACH(waiter, wait->waiters)
				if (!rs_ranks_have(culprits, *waiter))
					*RS_PUSH(direct) = *waiter;
	rs_ranks_settle(&direct);
	RS_EACH(wait, facts->waits)
		RS_EACH(waiter, wait->waiters)
			if (!wait->is_weak && !rs_ranks_have(culprits, *waiter) &&
			    !rs_ranks_have(&direct, *waiter))
				*RS_PUSH(behind) = *waiter;
	rs_ranks_settle(&behind);
	if (direct.count) {
		rs_text_add(&facts->answer, " %s wait%s for %s",
			    rs_capitalised(rs_say_ranks(&direct)).text,
			    direct.count == 1 ? "s" : "", culprits->count == 1 ? "it" : "them");
		if (behind.count)
			rs_text_add(&facts->answer, "; %s wait%s behind them",
				    rs_say_ranks(&behind).text, behind.count == 1 ? "s" : "");
		rs_text_add(&facts->answer, ".");
	}
	RS_CLEAR(direct);
	RS_CLEAR(behind);
}

static void tell_of_wait(struct rs_case *facts, const struct rs_wait_point *wait)
{
	const struct rs_call *call = wait->op ? rs_op_call(wait->first->rank, wait->op) : NULL;
	bool has_failed = wait->op && wait->op->state == RS_FAILED;
	rs_rank_list awaited = { 0 }, waiters = { 0 };
	struct rs_text text = { 0 };
	int32_t rank;

	for (size_t index = 0; (rank = rs_wait_awaited(wait, index)) >= 0; index++)
		if (wait->waiters.count > 1 || rank != wait->waiters.items[0])
			*RS_PUSH(awaited) = rank;
	if (!awaited.count)
		RS_EACH(unrecorded, wait->unrecorded)
			*RS_PUSH(awaited) = *unrecorded;
	rs_ranks_settle(&awaited);
	RS_EACH(waiter, wait->waiters)
		if (!rs_ranks_have(&awaited, *waiter) || wait->waiters.count == 1)
			*RS_PUSH(waiters) = *waiter;
	rs_text_add(&text, "%s %s", rs_say_ranks(&waiters).text,
		    has_failed ? "failed after" : "waited");
	if (wait->waited_ns != RS_NO_TIME)
		rs_text_add(&text, " %s", rs_human_ns((double)wait->waited_ns).text);
	rs_text_add(&text, " in %s", rs_say_wait(facts, wait, false).text);
	if (call && call->site)
		rs_text_add(&text, " at %s", rs_site_label(call->site));
	if (awaited.count)
		rs_text_add(&text, ", for %s", rs_say_ranks(&awaited).text);
	struct rs_evidence *evidence = rs_add_evidence(facts, "wait", &waiters, "%s", text.items);
	evidence->awaited = awaited;
	evidence->group = call ? call->group : RS_NONE;
	evidence->seq = wait->lane == RS_NONE ? 0 : wait->seq;
	evidence->op_kind = call ? call->kind : RS_KIND_UNKNOWN;
	RS_CLEAR(waiters);
	RS_CLEAR(text);
}

void rs_tell_of_waits(struct rs_case *facts)
{
	for (int direct = 1; direct >= 0; direct--)
		RS_EACH(wait, facts->waits)
			if (wait->waiters.count && (!wait->is_weak || wait->is_stuck) &&
			    waits_for_a_culprit(wait, &facts->diagnosis->culprits) == direct)
				tell_of_wait(facts, wait);
}

struct rs_evidence *rs_add_evidence(struct rs_case *facts, const char *kind,
				    const rs_rank_list *ranks, const char *format, ...)
{
	struct rs_evidence *evidence = RS_PUSH(facts->diagnosis->evidence);
	struct rs_text text = { 0 };
	va_list args;

	va_start(args, format);
	rs_text_add_list(&text, format, args);
	va_end(args);
	*evidence = (struct rs_evidence){ .kind = kind,
					  .message = rs_text_take(&text),
					  .group = RS_NONE,
					  .channel = -1,
					  .peer = -1 };
	RS_EACH(rank, *ranks)
		*RS_PUSH(evidence->ranks) = *rank;
	return evidence;
}

void rs_advise(struct rs_case *facts, const char *format, ...)
{
	struct rs_text text = { 0 };
	va_list args;

	va_start(args, format);
	rs_text_add_list(&text, format, args);
	va_end(args);
	*RS_PUSH(facts->diagnosis->advice) = rs_text_take(&text);
}
