#include "analysis/tables/activity.h"

static void add_span(struct rs_activity *activity, const struct rs_span *span)
{
	if (span->start_ns == RS_NO_TIME || span->end_ns == RS_NO_TIME)
		return;
	if (span->kind == RS_SPAN_COMM_KERNEL)
		rs_intervals_add(&activity->comm, span->start_ns, span->end_ns);
	else if (span->kind == RS_SPAN_KERNEL)
		rs_intervals_add(&activity->compute, span->start_ns, span->end_ns);
	else if (span->kind != RS_SPAN_COPY)
		return;
	rs_intervals_add(&activity->busy, span->start_ns, span->end_ns);
}

static void gather(struct rs_activity *activity, const struct rs_rank *rank, bool takes_margins)
{
	*activity = (struct rs_activity){ 0 };
	RS_EACH(span, rank->spans)
		if (takes_margins || !span->is_margin)
			add_span(activity, span);
	activity->has_kernels = activity->comm.count || activity->compute.count;
	if (!activity->has_kernels) {
		rs_intervals_fini(&activity->busy);
		RS_RESERVE(activity->comm, rank->ops.count);
		RS_EACH(op, rank->ops)
			if (rs_op_is_timed(op) && (takes_margins || !op->is_margin))
				rs_intervals_add(&activity->comm, op->start_ns, op->end_ns);
	}
	rs_intervals_settle(&activity->comm);
	rs_intervals_settle(&activity->compute);
	rs_intervals_settle(&activity->busy);
	if (activity->busy.count)
		activity->traced = (struct rs_interval){
			activity->busy.items[0].start_ns,
			activity->busy.items[activity->busy.count - 1].end_ns
		};
}

void rs_activity_init(struct rs_activity *activity, const struct rs_rank *rank)
{
	gather(activity, rank, true);
}

void rs_activity_init_own(struct rs_activity *activity, const struct rs_rank *rank)
{
	gather(activity, rank, false);
}

void rs_activity_add_untraced(struct rs_activity *activity, const struct rs_rank *rank)
{
	if (!activity->has_kernels)
		return;
	RS_EACH(op, rank->ops)
		if (rs_op_ran_on_gpu(rank, op) && !rs_op_is_within(op, activity->traced))
			rs_intervals_add(&activity->comm, op->start_ns, op->end_ns);
	rs_intervals_settle(&activity->comm);
}

void rs_activity_fini(struct rs_activity *activity)
{
	rs_intervals_fini(&activity->comm);
	rs_intervals_fini(&activity->compute);
	rs_intervals_fini(&activity->busy);
}
