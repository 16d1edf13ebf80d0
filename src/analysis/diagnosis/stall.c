/* Everybody has come and nothing moves: where the data stopped. */
#include "analysis/diagnosis/case.h"

struct stop {
	int32_t rank, peer;
	const struct rs_link *link;
	int weight;     /* how surely this link is the cause rather than a consequence */
	bool is_proven; /* both ends say that data is on its way */
};

typedef RS_ARRAY(struct stop) stops;

static const char *const wait_phrases[RS_WAIT_COUNT] = {
	[RS_WAIT_NONE] = "has not begun its next step",
	[RS_WAIT_SEND_GPU] = "waits for its own GPU to produce the data",
	[RS_WAIT_SEND_PEER] = "waits for the receiver to be ready",
	[RS_WAIT_SEND_WIRE] = "waits for the network to take the data",
	[RS_WAIT_RECV_WIRE] = "waits for the data to arrive",
	[RS_WAIT_RECV_FLUSH] = "waits for the data to be flushed to its GPU",
	[RS_WAIT_RECV_GPU] = "waits for its own GPU to consume the data",
};

static int32_t peer_of(const struct rs_case *facts, const struct rs_rank *rank,
		       const struct rs_link *link)
{
	const struct rs_call *call = rs_op_call(rank, &rank->ops.items[link->op]);

	/* A pair may have a communicator of its own, in which the link counts its ranks. */
	return rs_group_member(&facts->model->groups.items[call->group],
			       rs_kind_is_p2p(call->kind) ? call->peer : link->peer);
}

static bool serves(const struct rs_rank *rank, const struct rs_link *link,
		   const struct rs_wait_point *wait)
{
	const struct rs_op *op = &rank->ops.items[link->op];

	return op->seq == wait->seq && rs_op_call(rank, op)->lane == wait->lane &&
	       link->steps_done < link->steps;
}

static const struct rs_link *other_end(const struct rs_case *facts,
				       const struct rs_wait_point *wait, const struct stop *stop)
{
	const struct rs_party *peer = rs_case_party(facts, stop->peer);

	if (peer)
		RS_EACH(link, peer->rank->links)
			if (serves(peer->rank, link, wait) &&
			    link->channel == stop->link->channel &&
			    link->sends != stop->link->sends &&
			    peer_of(facts, peer->rank, link) == stop->rank)
				return link;
	return NULL;
}

/* Downstream of a break receivers starve, and upstream of it senders find no room. */
static int weigh(const struct rs_case *facts, const struct rs_wait_point *wait,
		 const struct stop *stop)
{
	const struct rs_link *link = stop->link, *far = other_end(facts, wait, stop);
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
static void prefer_proven(const struct rs_case *facts, stops *all)
{
	bool has_proven = false;

	RS_EACH(stop, *all)
		has_proven |= stop->is_proven;
	RS_EACH(stop, *all)
		if (has_proven && !rs_case_party(facts, stop->peer))
			stop->weight = 0;
}

static stops find_stops(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	stops all = { 0 };
	int32_t member;

	for (int32_t index = 0; wait->lane != RS_NONE &&
				(member = rs_case_lane_member(facts, wait->lane, index)) != -2;
	     index++) {
		const struct rs_party *party = rs_case_party(facts, member);
		for (size_t i = 0; party && i < party->rank->links.count; i++) {
			struct stop stop = { member, 0, &party->rank->links.items[i], 0 };
			if (!serves(party->rank, stop.link, wait))
				continue;
			stop.peer = peer_of(facts, party->rank, stop.link);
			stop.weight = weigh(facts, wait, &stop);
			stop.is_proven = stop.weight >= 3 && stop.link->wait == RS_WAIT_SEND_WIRE &&
					 other_end(facts, wait, &stop);
			*RS_PUSH(all) = stop;
		}
	}
	prefer_proven(facts, &all);
	RS_SORT(all, compare_stops);
	return all;
}

bool rs_wait_has_broken_link(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	stops all = find_stops(facts, wait);
	bool is_broken = false;

	RS_EACH(stop, all)
		is_broken |= stop->is_proven;
	RS_CLEAR(all);
	return is_broken;
}

static struct rs_phrase say_stop(const struct stop *stop)
{
	const struct rs_link *link = stop->link;
	struct rs_text text = { 0 };

	rs_text_add(&text, "on channel %u, rank %d %s rank %d, and after %u of %u steps %s",
		    link->channel, stop->rank, link->sends ? "sends to" : "receives from",
		    stop->peer, link->steps_done, link->steps, wait_phrases[link->wait]);
	return rs_text_phrase(&text);
}

/* The ranks that every broken link has at one end: one if it has several, both ends of a single. */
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

static void tell_of_links(struct rs_case *facts, const struct rs_wait_point *wait, const stops *all)
{
	enum {
		MOST_TOLD = 8
	};

	rs_text_add(&facts->answer, " Progress stopped %s.", say_stop(all->items).text);
	blame_common_ends(facts->diagnosis, all);
	if (facts->diagnosis->is_tie)
		rs_text_add(&facts->answer,
			    " The fault is at either end of that link, or between them.");
	for (const struct stop *stop = all->items;
	     stop < all->items + RS_MIN(all->count, MOST_TOLD); stop++) {
		struct rs_evidence *evidence = rs_add_evidence(
			facts, "link", RS_ONE_RANK(stop->rank), "%s", say_stop(stop).text);
		evidence->group = facts->model->lanes.items[wait->lane].group;
		evidence->seq = wait->seq;
		evidence->op_kind = rs_op_call(wait->first->rank, wait->op)->kind;
		evidence->channel = stop->link->channel;
		evidence->peer = stop->peer;
		evidence->wait = stop->link->wait;
	}
	if (all->items->link->wait == RS_WAIT_RECV_FLUSH) {
		rs_advise(facts,
			  "Check the path from the network card to the GPU of %s: PCIe errors and "
			  "Xid lines in dmesg.",
			  rs_say_who(facts, RS_ONE_RANK(all->items->rank)).text);
		return;
	}
	rs_advise(facts,
		  "Check the network between %s and %s: link state, error counters, and "
		  "NCCL_DEBUG=WARN on both.",
		  rs_say_who(facts, RS_ONE_RANK(all->items->rank)).text,
		  rs_say_who(facts, RS_ONE_RANK(all->items->peer)).text);
}

/* Those whose call has not returned, if the others have launched theirs. */
static bool tell_of_connecting(struct rs_case *facts, const struct rs_wait_point *wait)
{
	rs_rank_list *connecting = &facts->diagnosis->culprits;

	RS_EACH(waiter, wait->waiters) {
		const struct rs_op *op =
			wait->lane == RS_NONE
				? wait->op
				: rs_party_op(rs_case_party(facts, *waiter), wait->lane, wait->seq);
		if (!op || op->state == RS_CALLED)
			*RS_PUSH(*connecting) = *waiter;
	}
	if (!connecting->count)
		return false;
	rs_text_add(&facts->answer, " %s %s still connecting.",
		    rs_capitalised(rs_say_who(facts, connecting)).text,
		    connecting->count == 1 ? "is" : "are");
	if (connecting->count == (wait->op ? wait->waiters.count : facts->attempt.count))
		connecting->count = 0;
	rs_advise(facts, "Check that the nodes reach each other on the chosen interface "
			 "(NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME, a firewall).");
	return true;
}

static int promise_of(const struct rs_case *facts, const struct rs_wait_point *wait)
{
	stops all = find_stops(facts, wait);
	int promise = (wait->is_weak ? 0 : 8) +
		      (all.count ? all.items[0].weight + all.items[0].is_proven : 0);

	RS_CLEAR(all);
	return promise;
}

bool rs_judge_stall(struct rs_case *facts)
{
	const struct rs_wait_point *chosen = NULL;
	int best = -1;

	RS_EACH(wait, facts->waits) {
		int promise = wait->is_stuck && rs_wait_awaited(wait, 0) < 0
				      ? promise_of(facts, wait)
				      : -1;
		if (promise > best ||
		    (chosen && promise == best && wait->waited_ns > chosen->waited_ns)) {
			best = promise;
			chosen = wait;
		}
	}
	if (!chosen)
		return false;
	facts->diagnosis->verdict = RS_VERDICT_STALLED;
	rs_text_add(&facts->answer, "All ranks came to %s, but it %s",
		    rs_say_wait(facts, chosen, false).text,
		    chosen->op && chosen->op->state == RS_FAILED ? "failed" : "made no progress");
	if (chosen->waited_ns != RS_NO_TIME)
		rs_text_add(&facts->answer, " %s %s",
			    chosen->op && chosen->op->state == RS_FAILED ? "after" : "for",
			    rs_human_ns((double)chosen->waited_ns).text);
	rs_text_add(&facts->answer, ".");

	stops all = find_stops(facts, chosen);
	if (tell_of_connecting(facts, chosen)) {
		rs_ranks_settle(&facts->diagnosis->culprits);
	} else if (all.count) {
		tell_of_links(facts, chosen, &all);
	} else {
		rs_text_add(&facts->answer, " Nothing says where it stopped: only NCCL's network "
					    "transport reports its steps.");
		rs_advise(facts, "Check the links between these ranks, and their GPUs (nvidia-smi "
				 "nvlink -e, Xid lines in dmesg, the network's error counters).");
	}
	RS_CLEAR(all);
	return true;
}
