/*
 * ends.h - what an operation's start and end mean. Probes record what they were told and by whom;
 * joining settles here which of it holds, and analyses ask here rather than look at the source.
 */
#ifndef RS_MODEL_ENDS_H
#define RS_MODEL_ENDS_H

#include "model/model.h"

/* A host learns of an end, and takes up the next operation, up to this much later. */
#define RS_HOST_TOUCHING_NS 300000

enum {
	RS_BY_GPU = 0x01,         /* its start is on a GPU's clock */
	RS_BY_STAMPS = 0x02,      /* and is a stamp of NCCL's that no witness has checked */
	RS_EXACT_START = 0x04,    /* never before the work began */
	RS_NEVER_LATE_END = 0x08, /* never after the work ended */
	RS_END_IS_BOUND = 0x10,   /* the work may have gone on for any time after it */
	RS_BY_HOST = 0x20,        /* both are readings of the host's clock */
};

static inline bool rs_op_time_is(const struct rs_op *op, unsigned trait)
{
	enum {
		EXACT = RS_BY_GPU | RS_EXACT_START | RS_NEVER_LATE_END
	};
	static const uint8_t traits[16] = {
		[RS_SOURCE_KERNEL] = EXACT | RS_BY_STAMPS,
		[RS_SOURCE_CHANNELS] = EXACT | RS_BY_STAMPS,
		[RS_SOURCE_REPAIRED] = RS_BY_GPU | RS_BY_STAMPS,
		[RS_SOURCE_HOST] = RS_BY_HOST,
		[RS_SOURCE_APPROXIMATE] = RS_BY_HOST,
		[RS_SOURCE_EVENTS] = EXACT,
		[RS_SOURCE_PROXY_END] = RS_BY_GPU | RS_BY_STAMPS | RS_EXACT_START,
		[RS_SOURCE_FIRST_THREAD] = EXACT | RS_BY_STAMPS | RS_END_IS_BOUND,
		[RS_SOURCE_STAMP_EVENT] = EXACT,
		[RS_SOURCE_MARKERS] = EXACT,
		[RS_SOURCE_START_MARKER] = EXACT | RS_END_IS_BOUND,
		[RS_SOURCE_LATE_WAIT] = RS_BY_HOST | RS_END_IS_BOUND,
	};

	return traits[op->source] & trait;
}

/* Timed, and by more than a lower bound. Only such an operation has a duration or a bandwidth. */
static inline bool rs_op_has_duration(const struct rs_op *op)
{
	return rs_op_is_timed(op) && !rs_op_time_is(op, RS_END_IS_BOUND);
}

/* Its end as exports give it: RS_NO_TIME where only a lower bound is known. */
static inline int64_t rs_op_known_end_ns(const struct rs_op *op)
{
	return rs_op_time_is(op, RS_END_IS_BOUND) ? RS_NO_TIME : op->end_ns;
}

/* Whether one of its network transfers was under way. */
static inline bool rs_op_has_open_link(const struct rs_rank *rank, const struct rs_op *op)
{
	RS_EACH(link, rank->links)
		if (&rank->ops.items[link->op] == op)
			return true;
	return false;
}

/* Its last work on the GPU may be over or may hang, for all that was seen. */
static inline bool rs_rank_ends_unverified(const struct rs_rank *rank)
{
	const struct rs_op *last = rank->ops.count ? &rank->ops.items[rank->ops.count - 1] : NULL;

	return last && last->state == RS_UNVERIFIED && rank->has_probes_reports &&
	       (rs_op_call(rank, last)->stream || rs_op_call(rank, last)->algorithm);
}

#endif
