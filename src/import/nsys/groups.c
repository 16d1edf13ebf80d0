/*
 * An export does not say which communicator a kernel served. But the members of a group run the
 * same collectives in the same order, and none leaves one before the last has entered it.
 */
#include "base/stats.h"
#include "import/nsys/export.h"

enum {
	MOST_SHIFT = 8, /* a capture may begin some operations later on one rank than on another */
	MOST_SAMPLES = 128,
	MOST_GROUPS_TRIED = 1024,
	SLACK_NS = 5000,
};

/* The collectives of one stream of one rank. */
struct stream {
	const struct rs_rank *rank;
	struct rs_membership *membership;
	RS_ARRAY(struct rs_op *) ops;
	struct stream *leader;
	ptrdiff_t shift; /* its operation i is the leader's i + shift */
	/* Of a leader. */
	ptrdiff_t least_shift;
	const struct rs_rank *last_member;
};

static const struct rs_op *counterpart(const struct stream *stream, ptrdiff_t index)
{
	return stream->leader->ops.items[index + stream->shift];
}

static double offset_of(const struct stream *stream, ptrdiff_t first, ptrdiff_t end,
			ptrdiff_t stride)
{
	double offsets_ns[MOST_SAMPLES];
	size_t count = 0;

	for (ptrdiff_t i = first; i < end; i += stride)
		offsets_ns[count++] =
			(double)(stream->ops.items[i]->end_ns - counterpart(stream, i)->end_ns);
	return rs_median(offsets_ns, count);
}

/* Whether a stream has its leader's kinds of collective, nine in ten of them at the same time. */
static bool follows_leader(const struct stream *stream, bool fits_clock)
{
	ptrdiff_t first = RS_MAX(-stream->shift, 0), count = (ptrdiff_t)stream->ops.count;
	ptrdiff_t end = RS_MIN(count, (ptrdiff_t)stream->leader->ops.count - stream->shift);
	ptrdiff_t stride = (end - first) / MOST_SAMPLES + 1, samples = 0, apart = 0;

	if (2 * (end - first) <= RS_MAX(count, (ptrdiff_t)stream->leader->ops.count))
		return false;
	double offset_ns = fits_clock ? offset_of(stream, first, end, stride) : 0;
	for (ptrdiff_t i = first; i < end; i += stride, samples++) {
		const struct rs_op *own = stream->ops.items[i], *other = counterpart(stream, i);
		apart += (double)(own->start_ns - other->end_ns) - offset_ns > SLACK_NS ||
			 (double)(other->start_ns - own->end_ns) + offset_ns > SLACK_NS;
	}
	if (10 * apart > samples)
		return false;
	for (ptrdiff_t i = first; i < end; i++) {
		unsigned own = rs_op_call(stream->rank, stream->ops.items[i])->kind;
		unsigned other = rs_op_call(stream->leader->rank, counterpart(stream, i))->kind;
		if (own != other && own != RS_KIND_UNKNOWN && other != RS_KIND_UNKNOWN)
			return false;
	}
	return true;
}

static bool try_leader(struct stream *stream, struct stream *leader)
{
	if (leader->last_member == stream->rank)
		return false;
	stream->leader = leader;
	for (ptrdiff_t tries = 0; tries <= 2 * MOST_SHIFT; tries++) {
		stream->shift = tries % 2 ? (tries + 1) / 2 : -tries / 2;
		if (follows_leader(stream, false))
			return true;
	}
	/* With another session's clock, a shift could not be told from an offset. */
	stream->shift = 0;
	return stream->rank->clock != leader->rank->clock &&
	       stream->ops.count == leader->ops.count && follows_leader(stream, true);
}

static void list_streams(struct rs_rank *rank, struct stream *streams)
{
	for (size_t i = 0; i < rank->memberships.count; i++)
		streams[i] = (struct stream){ rank, &rank->memberships.items[i] };
	RS_EACH(op, rank->ops)
		if (!rs_kind_is_p2p(rs_op_call(rank, op)->kind))
			*RS_PUSH(streams[rs_op_call(rank, op)->membership].ops) = op;
}

static size_t choose_leaders(struct stream *streams, size_t count)
{
	struct stream *leaders[MOST_GROUPS_TRIED];
	size_t leader_count = 0, followers = 0;

	for (struct stream *stream = streams; stream < streams + count; stream++) {
		size_t at = 0;
		while (at < leader_count && !try_leader(stream, leaders[at]))
			at++;
		followers += at < leader_count;
		if (at == leader_count) {
			stream->leader = stream;
			stream->shift = 0;
			if (leader_count < MOST_GROUPS_TRIED)
				leaders[leader_count++] = stream;
		}
		stream->leader->last_member = stream->rank;
		stream->leader->least_shift = RS_MIN(stream->leader->least_shift, stream->shift);
	}
	return followers;
}

void rs_nsys_find_groups(struct rs_model *model, struct rs_nsys_gpu *gpus, size_t count)
{
	size_t stream_count = 0;

	for (size_t i = 0; i < count; i++)
		stream_count += gpus[i].rank.memberships.count;
	struct stream *streams = RS_NEW(struct stream, stream_count);
	for (size_t i = 0, at = 0; i < count; at += gpus[i++].rank.memberships.count)
		list_streams(&gpus[i].rank, streams + at);
	size_t followers = choose_leaders(streams, stream_count);
	for (struct stream *stream = streams; stream < streams + stream_count; stream++) {
		uint32_t seq = (uint32_t)(stream->shift - stream->leader->least_shift);
		stream->membership->key = (uint64_t)(stream->leader - streams);
		RS_EACH(op, stream->ops)
			(*op)->seq = ++seq;
		RS_CLEAR(stream->ops);
	}
	if (stream_count)
		rs_model_warn(
			model, "groups-inferred",
			"an Nsight Systems export names no communicators or sizes, so a group is "
			"the streams that ran the same NCCL kernels at the same times%s; `ringside "
			"run` records both",
			followers || count == 1 ? "" : ", and no two ranks did");
	free(streams);
}
