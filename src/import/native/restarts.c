/* A job that starts again inside its processes, with new ranks, is a new attempt. */
#include <string.h>

#include "import/native/process.h"

#define COPY_ARRAY(to, from)                                                                       \
	RS_EACH(item, from)                                                                        \
	*RS_PUSH(to) = *item

/* When one start of a process ended: as the last of its groups was closed. */
static int64_t end_of(const struct rs_rank *whole, uint16_t start)
{
	int64_t end_ns = RS_NO_TIME;

	RS_EACH(membership, whole->memberships)
		if (membership->start.number == start)
			end_ns = RS_MAX(end_ns, membership->closed_ns);
	return end_ns;
}

static void take_ops(const struct rs_rank *whole, uint16_t start, struct rs_rank *part,
		     uint32_t *places)
{
	uint32_t first = 0;

	while (whole->memberships.items[first].start.number != start)
		first++;
	RS_EACH(membership, whole->memberships)
		if (membership->start.number == start)
			*RS_PUSH(part->memberships) = *membership;
	for (size_t i = 0; i < whole->ops.count; i++) {
		struct rs_op op = whole->ops.items[i];
		struct rs_call call = *rs_op_call(whole, &op);
		call.membership -= first;
		places[i] = call.membership < part->memberships.count ? (uint32_t)part->ops.count
								      : RS_NONE;
		if (places[i] == RS_NONE)
			continue;
		op.call = rs_rank_add_call(part, &call);
		*RS_PUSH(part->ops) = op;
	}
	RS_EACH(membership, part->memberships)
		membership->key = membership->start.key;
	part->rank = part->memberships.items->start.rank;
	part->world_size = part->memberships.items->start.world_size;
}

static void take_spans(const struct rs_rank *whole, struct rs_interval time, const uint32_t *places,
		       struct rs_rank *part)
{
	RS_EACH(span, whole->spans) {
		int64_t ns = span->kind == RS_SPAN_STEP ? span->end_ns : span->start_ns;
		if (span->op == RS_NONE ? ns < time.start_ns || ns >= time.end_ns
					: places[span->op] == RS_NONE)
			continue;
		struct rs_span *own = RS_PUSH(part->spans);
		*own = *span;
		own->op = span->op == RS_NONE ? RS_NONE : places[span->op];
		own->start_ns = RS_MAX(span->start_ns, time.start_ns);
	}
	RS_EACH(link, whole->links)
		if (places[link->op] != RS_NONE) {
			*RS_PUSH(part->links) = *link;
			part->links.items[part->links.count - 1].op = places[link->op];
		}
}

static struct rs_rank part_of(const struct rs_rank *whole, uint16_t start, bool is_last)
{
	struct rs_interval time = { start ? end_of(whole, start - 1) : RS_NO_TIME,
				    is_last ? INT64_MAX : end_of(whole, start) };
	uint32_t *places = RS_NEW(uint32_t, whole->ops.count);
	struct rs_rank part = rs_rank_without_arrays(whole);

	COPY_ARRAY(part.settings, whole->settings);
	COPY_ARRAY(part.versions, whole->versions);
	take_ops(whole, start, &part, places);
	take_spans(whole, time, places, &part);
	free(places);
	part.samples = rs_samples_copy(&whole->samples);
	rs_samples_cut(&part.samples, time);
	part.launch_key += start;
	part.began_ns = RS_MAX(whole->began_ns, time.start_ns);
	if (is_last)
		return part;
	part.samples.exception = (struct rs_exception){ 0 };
	part.last_seen_ns = part.last_beat_ns = time.end_ns;
	part.ending = RS_ENDING_EXITED;
	part.end_is_exact = true;
	part.status = 0;
	part.beat_age_ns = 0;
	memset(part.lost, 0, sizeof part.lost);
	return part;
}

static bool changes_place(const struct rs_rank *rank)
{
	RS_EACH(membership, rank->memberships)
		if (membership->start.rank != rank->memberships.items->start.rank ||
		    membership->start.world_size != rank->memberships.items->start.world_size)
			return membership->start.number;
	return false;
}

/* A process whose own rank stays has still started again with the others. */
void rs_native_split_restarts(struct rs_model *model)
{
	bool has_new_ranks = false;

	RS_EACH(rank, model->ranks)
		has_new_ranks |= changes_place(rank);
	for (size_t i = 0, count = model->ranks.count; has_new_ranks && i < count; i++) {
		struct rs_rank whole = model->ranks.items[i];
		uint16_t last =
			whole.memberships.count
				? whole.memberships.items[whole.memberships.count - 1].start.number
				: 0;
		if (!last || whole.rank < 0)
			continue;
		for (const struct rs_membership *own = whole.memberships.items;
		     own->start.number != last; own++)
			if (own[1].start.number != own->start.number)
				*RS_PUSH(model->ranks) = part_of(&whole, own->start.number, false);
		model->ranks.items[i] = part_of(&whole, last, true);
		rs_rank_fini(&whole);
	}
}
