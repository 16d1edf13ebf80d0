#include "export/timeline/details.h"

#include "base/intervals.h"

static void add_text(struct rs_slice *slice, const char *key, const char *text)
{
	if (text && slice->detail_count < RS_MOST_DETAILS)
		slice->details[slice->detail_count++] = (struct rs_detail){ key, text, 0 };
}

static void add_number_if(struct rs_slice *slice, const char *key, bool is_known, int64_t number)
{
	if (is_known && slice->detail_count < RS_MOST_DETAILS)
		slice->details[slice->detail_count++] = (struct rs_detail){ key, NULL, number };
}

static void add_identity(struct rs_slice *slice, const struct rs_group *group,
			 const struct rs_op *op, const char *peer_key, int32_t peer_in_group)
{
	int32_t peer = rs_group_member(group, peer_in_group);

	add_text(slice, "group", group->name);
	add_number_if(slice, "seq", op->seq, op->seq);
	add_number_if(slice, peer_key, peer >= 0, peer);
}

void rs_slice_describe_op(struct rs_slice *slice, const struct rs_arrivals *arrivals,
			  const struct rs_rank *rank, const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(rank, op);
	int64_t split_ns = rs_transfer_start_ns(arrivals, rank, op);

	add_identity(slice, &arrivals->model->groups.items[call->group], op,
		     rs_kind_is_p2p(call->kind) ? "peer" : "root", call->peer);
	add_number_if(slice, "bytes", op->bytes <= INT64_MAX, (int64_t)op->bytes);
	add_text(slice, "dtype", rs_dtype_name(call->dtype));
	add_text(slice, "algorithm", call->algorithm);
	add_text(slice, "protocol", call->protocol);
	add_number_if(slice, "channels", call->channels, call->channels);
	add_number_if(slice, "replayed", call->replayed, 1);
	add_number_if(slice, "queued_ns",
		      op->enqueue_ns != RS_NO_TIME && op->start_ns != RS_NO_TIME,
		      (int64_t)rs_elapsed_ns(op->enqueue_ns, op->start_ns));
	add_number_if(slice, "wait_ns", split_ns != RS_NO_TIME,
		      (int64_t)rs_elapsed_ns(op->start_ns, split_ns));
	add_number_if(slice, "transfer_ns", split_ns != RS_NO_TIME,
		      (int64_t)rs_elapsed_ns(split_ns, op->end_ns));
	add_text(slice, "state", rs_state_name(op->state));
	add_number_if(slice, "in_flight", rs_state_in_flight(op->state), 1);
	add_text(slice, "source", rs_source_name(op->source));
	add_text(slice, "site", call->site);
}

void rs_slice_describe_span(struct rs_slice *slice, const struct rs_model *model,
			    const struct rs_rank *rank, const struct rs_span *span)
{
	bool is_step = span->kind == RS_SPAN_STEP;
	bool is_on_gpu = span->kind == RS_SPAN_KERNEL || span->kind == RS_SPAN_COMM_KERNEL ||
			 span->kind == RS_SPAN_COPY || span->kind == RS_SPAN_DEVICE;

	if (span->op < rank->ops.count) {
		const struct rs_op *op = &rank->ops.items[span->op];
		add_identity(slice, &model->groups.items[rs_op_call(rank, op)->group], op, "peer",
			     span->kind == RS_SPAN_NET ? span->peer : -1);
	}
	add_number_if(slice, is_step ? "step" : "bytes",
		      (is_step || span->value) && span->value <= INT64_MAX, (int64_t)span->value);
	add_number_if(slice, "inferred", is_step && rank->steps_are_inferred, 1);
	add_number_if(slice, "device", is_on_gpu, span->detail);
	add_number_if(slice, "in_flight", span->end_ns == RS_NO_TIME, 1);
}
