/* Everybody has come and nothing moves: where the data stopped. */
#include "analysis/hangs/context.h"

struct stop {
	int32_t rank, peer;
	const struct rs_link *link;
	int weight;     /* how surely this link is the cause rather than a consequence */
	bool is_proven; /* both ends say that data is on its way */
};

typedef RS_ARRAY(struct stop) stops;

static int32_t peer_of(const struct rs_hang_context *hang, const struct rs_rank *rank,
		       const struct rs_link *link)
{
	const struct rs_call *call = rs_op_call(rank, &rank->ops.items[link->op]);

	/* A pair may have a communicator of its own, in which the link counts its ranks. */
	return rs_group_member(&hang->model->groups.items[call->group],
			       rs_kind_is_p2p(call->kind) ? call->peer : link->peer);
}

static bool serves(const struct rs_rank *rank, const struct rs_link *link,
		   const struct rs_wait_point *wait)
{
	const struct rs_op *op = &rank->ops.items[link->op];

	return op->seq == wait->seq && rs_op_call(rank, op)->lane == wait->lane &&
	       link->steps_done < link->steps;
}

static const struct rs_link *other_end(const struct rs_hang_context *hang,
				       const struct rs_wait_point *wait, const struct stop *stop)
{
	const struct rs_rank_state *peer = rs_hang_state_of(hang, stop->peer);

	if (peer)
		RS_EACH(link, peer->rank->links)
			if (serves(peer->rank, link, wait) &&
			    link->channel == stop->link->channel &&
			    link->sends != stop->link->sends &&
			    peer_of(hang, peer->rank, link) == stop->rank)
				return link;
	return NULL;
}

/*
 * How surely a stopped link is itself the break, from 0 to 4. Other links stop too: receivers
 * downstream get no data, and senders upstream find no room.
 */
static int weigh(const struct rs_hang_context *hang, const struct rs_wait_point *wait,
		 const struct stop *stop)
{
	const struct rs_link *link = stop->link, *far = other_end(hang, wait, stop);
	bool far_end_listens = !far || far->wait == RS_WAIT_RECV_WIRE;

	if (link->wait == RS_WAIT_RECV_FLUSH ||
	    ((link->wait == RS_WAIT_SEND_WIRE || link->wait == RS_WAIT_SEND_PEER) &&
	     far_end_listens))
		return 4;
	if (link->wait == RS_WAIT_RECV_WIRE &&
	    (far ? far->steps_done > link->steps_done : !rs_ranks_have(&wait->waiters, stop->peer)))
		return 3; /* it was sent, and has not come */
	if (link->wait == RS_WAIT_RECV_WIRE && !far)
		return 2;
	return link->wait == RS_WAIT_RECV_WIRE || link->wait == RS_WAIT_RECV_GPU;
}

static int compare_stops(const void *left, const void *right)
{
	const struct stop *a = left, *b = right;

	if (a->weight != b->weight)
		return RS_COMPARE(b->weight, a->weight);
	if (a->link->steps_done != b->link->steps_done)
		return RS_COMPARE(a->link->steps_done, b->link->steps_done);
	return a->rank != b->rank ? RS_COMPARE(a->rank, b->rank)
				  : RS_COMPARE(a->link->channel, b->link->channel);
}

/* A link to a rank without data looks broken whatever is wrong, so it yields to a proven break. */
static void prefer_proven(const struct rs_hang_context *hang, stops *all)
{
	bool has_proven = false;

	RS_EACH(stop, *all)
		has_proven |= stop->is_proven;
	RS_EACH(stop, *all)
		if (has_proven && !rs_hang_state_of(hang, stop->peer))
			stop->weight = 0;
}

static stops find_stops(const struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	stops all = { 0 };
	int32_t member;

	for (int32_t index = 0;
	     wait->lane != RS_NONE && (member = rs_hang_lane_member(hang, wait->lane, index)) != -2;
	     index++) {
		const struct rs_rank_state *state = rs_hang_state_of(hang, member);
		for (size_t i = 0; state && i < state->rank->links.count; i++) {
			struct stop stop = { member, 0, &state->rank->links.items[i], 0 };
			if (!serves(state->rank, stop.link, wait))
				continue;
			stop.peer = peer_of(hang, state->rank, stop.link);
			stop.weight = weigh(hang, wait, &stop);
			stop.is_proven = stop.weight >= 3 && stop.link->wait == RS_WAIT_SEND_WIRE &&
					 other_end(hang, wait, &stop);
			*RS_PUSH(all) = stop;
		}
	}
	prefer_proven(hang, &all);
	RS_SORT(all, compare_stops);
	return all;
}

bool rs_wait_has_broken_link(const struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	stops all = find_stops(hang, wait);
	bool is_broken = false;

	RS_EACH(stop, all)
		is_broken |= stop->is_proven;
	RS_CLEAR(all);
	return is_broken;
}

/*
 * Blames the ranks that are at an end of every broken link: both ends of one, or the rank that
 * several share.
 */
static void blame_common_ends(struct rs_diagnosis *diagnosis, const stops *all)
{
	const struct stop *first = all->items;
	int32_t ends[] = { first->rank, first->peer };

	/* Data that waits to be flushed has crossed the network, which clears its sender. */
	size_t suspects = first->link->wait == RS_WAIT_RECV_FLUSH ? 1 : 2;

	for (size_t end = 0; first->weight >= 3 && end < suspects; end++) {
		bool is_common = ends[end] >= 0;
		RS_EACH(stop, *all)
			is_common &= stop->weight < 3 || stop->rank == ends[end] ||
				     stop->peer == ends[end];
		if (is_common)
			*RS_PUSH(diagnosis->culprits) = ends[end];
	}
	rs_ranks_settle(&diagnosis->culprits);
	diagnosis->is_tie = diagnosis->culprits.count > 1;
}

static void conclude_on_links(struct rs_hang_context *hang, const struct rs_wait_point *wait,
			      const stops *all)
{
	enum {
		MOST_TOLD = 8
	};

	blame_common_ends(hang->diagnosis, all);
	rs_conclude(hang, RS_VERDICT_STALLED, RS_FOUND_STALL_ON_LINK, NULL, wait)->stop =
		(struct rs_stopped_link){ all->items->rank, all->items->peer, *all->items->link };
	for (const struct stop *stop = all->items;
	     stop < all->items + RS_MIN(all->count, MOST_TOLD); stop++) {
		struct rs_evidence *evidence =
			rs_add_evidence(hang, RS_EVIDENCE_LINK, RS_ONE_RANK(stop->rank));
		evidence->call = rs_wait_call(hang, wait);
		evidence->stop = (struct rs_stopped_link){ stop->rank, stop->peer, *stop->link };
	}
}

/* The culprits are the ranks still in their call, if the others have launched theirs. */
static bool conclude_connecting(struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	rs_rank_list *connecting = &hang->diagnosis->culprits;

	RS_EACH(waiter, wait->waiters) {
		const struct rs_op *op = wait->lane == RS_NONE
						 ? wait->op
						 : rs_rank_state_op(rs_hang_state_of(hang, *waiter),
								    wait->lane, wait->seq);
		if (!op || op->state == RS_CALLED)
			*RS_PUSH(*connecting) = *waiter;
	}
	if (!connecting->count)
		return false;
	rs_ranks_settle(connecting);
	rs_conclude(hang, RS_VERDICT_STALLED, RS_FOUND_STALL_CONNECTING, connecting, wait);
	if (connecting->count == (wait->op ? wait->waiters.count : hang->attempt.count))
		connecting->count = 0;
	return true;
}

static int promise_of(const struct rs_hang_context *hang, const struct rs_wait_point *wait)
{
	stops all = find_stops(hang, wait);
	int promise = (wait->is_weak ? 0 : 8) +
		      (all.count ? all.items[0].weight + all.items[0].is_proven : 0);

	RS_CLEAR(all);
	return promise;
}

bool rs_judge_stall(struct rs_hang_context *hang)
{
	const struct rs_wait_point *chosen = NULL;
	int best = -1;

	RS_EACH(wait, hang->waits) {
		int promise = wait->is_stuck && rs_wait_awaited(wait, 0) < 0
				      ? promise_of(hang, wait)
				      : -1;
		if (promise > best ||
		    (chosen && promise == best && wait->waited_ns > chosen->waited_ns)) {
			best = promise;
			chosen = wait;
		}
	}
	if (!chosen)
		return false;
	if (conclude_connecting(hang, chosen))
		return true;
	stops all = find_stops(hang, chosen);
	if (all.count)
		conclude_on_links(hang, chosen, &all);
	else
		rs_conclude(hang, RS_VERDICT_STALLED, RS_FOUND_STALL, NULL, chosen);
	RS_CLEAR(all);
	return true;
}
