/* What NCCL's proxy sees of a ring. Only the edges between hosts pass through it. */
#include "recording.h"

enum {
	CHANNELS = 2,
	STEPS = 64,
	STALLED_AT = 9,
	TIMED_STEPS = MOST_NET_SPANS / 4,
};

static bool is_remote(const struct job *job, const struct op *op, int32_t peer)
{
	return peer >= 0 && job->settings.style != STYLE_GLOO &&
	       job_host(job, peer) != job_host(job, op->rank);
}

static int32_t index_of(const struct job *job, const struct op *op, int32_t peer)
{
	return job_group(job, peer, op->role).index;
}

static struct rs_span_slot wait_span(enum rs_wait wait, int32_t peer, int64_t start_ns,
				     int64_t end_ns, uint64_t bytes)
{
	return (struct rs_span_slot){
		.start = (uint64_t)start_ns,
		.end = (uint64_t)end_ns,
		.value = bytes,
		.shape = { .peer = peer, .kind = RS_SPAN_NET, .detail = wait },
	};
}

/* The ring moves at the pace of its slowest edge; the others spend the difference waiting. */
size_t network_spans(const struct job *job, const struct op *op, struct rs_span_slot *spans)
{
	int32_t receiver = op_receiver(job, op), sender = op_sender(job, op);
	int64_t pace_ns = (op->end_ns - op->met_ns) / TIMED_STEPS;
	int64_t wire_ns = RS_MIN(pace_ns, op_wire_ns(job, op) / TIMED_STEPS);
	size_t count = 0;

	for (int64_t step = 0, since_ns = op->start_ns; step < TIMED_STEPS; step++) {
		int64_t end_ns = op->met_ns + (step + 1) * pace_ns;
		if (is_remote(job, op, receiver)) {
			int32_t peer = index_of(job, op, receiver);
			spans[count++] = wait_span(step && !op->toward ? RS_WAIT_SEND_GPU
								       : RS_WAIT_SEND_PEER,
						   peer, since_ns, end_ns - wire_ns, 0);
			spans[count++] = wait_span(RS_WAIT_SEND_WIRE, peer, end_ns - wire_ns,
						   end_ns, op->bytes / TIMED_STEPS);
		}
		if (is_remote(job, op, sender)) {
			int32_t peer = index_of(job, op, sender);
			spans[count++] = wait_span(RS_WAIT_RECV_WIRE, peer, since_ns, end_ns - US,
						   op->bytes / TIMED_STEPS);
			spans[count++] = wait_span(RS_WAIT_RECV_GPU, peer, end_ns - US, end_ns, 0);
		}
		since_ns = end_ns;
	}
	return count;
}

struct edge {
	uint32_t steps_done;
	enum rs_wait send_wait, receive_wait;
};

/* Past the broken edge the ring runs dry, and in a long ring it backs up before that edge. */
static struct edge edge_in_stall(const struct job *job, const struct op *op, int32_t sender)
{
	int32_t size = op->toward ? 1 : job_group(job, op->rank, op->role).size;
	int32_t past =
		(index_of(job, op, sender) - index_of(job, op, job->plan.rank) + size) % size;

	if (!past && job->settings.flush)
		return (struct edge){ STALLED_AT, RS_WAIT_SEND_PEER, RS_WAIT_RECV_FLUSH };
	if (!past)
		return (struct edge){ STALLED_AT, RS_WAIT_SEND_WIRE, RS_WAIT_RECV_WIRE };
	if (past > RS_LINK_WINDOW * (size - past))
		return (struct edge){ STALLED_AT + RS_LINK_WINDOW * (size - past),
				      RS_WAIT_SEND_PEER, RS_WAIT_RECV_GPU };
	return (struct edge){ RS_MIN(STALLED_AT + past, STEPS - 1), RS_WAIT_SEND_GPU,
			      RS_WAIT_RECV_WIRE };
}

static bool is_stalled(const struct job *job, const struct op *op)
{
	return job->settings.fault == FAULT_LINK &&
	       job_meeting(job, op) == job_meeting(job, &job->planted);
}

static struct edge edge_of(const struct job *job, const struct op *op, int32_t sender,
			   int32_t receiver)
{
	if (is_stalled(job, op))
		return edge_in_stall(job, op, sender);
	if (!job_has_arrived(job, op, receiver))
		return (struct edge){ 0, RS_WAIT_SEND_PEER, RS_WAIT_RECV_WIRE };
	return (struct edge){ job_has_arrived(job, op, sender), RS_WAIT_SEND_GPU,
			      RS_WAIT_RECV_WIRE };
}

size_t network_links(const struct job *job, const struct op *op, struct rs_link_slot *links)
{
	size_t count = 0;

	for (int sends = 0; sends < 2; sends++) {
		int32_t peer = sends ? op_receiver(job, op) : op_sender(job, op);
		if (!is_remote(job, op, peer))
			continue;
		struct edge edge =
			edge_of(job, op, sends ? op->rank : peer, sends ? peer : op->rank);
		/* Only the first channel breaks; the other gets through all of its steps. */
		for (int channel = 0; channel < (is_stalled(job, op) ? 1 : CHANNELS); channel++) {
			struct rs_link_slot *link = &links[count++];
			*link = (struct rs_link_slot){
				.progress_ticks = (uint64_t)(RS_MAX(op->start_ns, op->met_ns) +
							     edge.steps_done * US),
				.peer = index_of(job, op, peer),
				.steps = STEPS,
				.steps_done = edge.steps_done,
				.channel = channel,
				.sends = sends,
			};
			link->waits[edge.steps_done % RS_LINK_WINDOW] =
				sends ? edge.send_wait : edge.receive_wait;
		}
	}
	return count;
}
