#include "model/window.h"

#include <errno.h>
#include <inttypes.h>

#include "base/parallel.h"
#include "base/text.h"
#include "model/join.h"
#include "model/steps.h"

/* Where an operation lies. An instance gathers the places of its members. */
enum {
	AFTER = 0,
	BEFORE = 1,
	INSIDE = 2
};

static const struct rs_interval nothing = { RS_NO_TIME, RS_NO_TIME };

struct cut {
	const struct rs_window *window;
	struct rs_model *model;
	struct rs_interval time;
	struct rs_interval *stretches; /* of each rank's steps in the window */
	uint8_t *places;               /* by instance */
};

static int keep_attempt(struct rs_model *model, int32_t wanted, struct rs_error *error)
{
	int32_t last = rs_model_last_attempt(model).number;
	size_t kept = 0;

	wanted = wanted == RS_LAST_ATTEMPT ? last : wanted;
	RS_EACH(rank, model->ranks) {
		if (rank->attempt == wanted)
			model->ranks.items[kept++] = *rank;
		else
			rs_rank_fini(rank);
	}
	model->ranks.count = kept;
	if (wanted != last)
		model->statements.all.count = 0;
	return kept ? 0
		    : rs_fail(error, -ENODATA, "attempt %d has no data; the last attempt is %d",
			      wanted, last);
}

static int hide_other_ranks(const struct rs_window *window, struct rs_model *model,
			    struct rs_error *error)
{
	struct rs_map wanted = { 0 };
	int32_t least = INT32_MAX, most = 0;
	bool shows_any = false;

	for (size_t i = 0; i < window->rank_count; i++)
		rs_map_at(&wanted, (uint64_t)window->ranks[i]);
	RS_EACH(rank, model->ranks) {
		rank->is_hidden = !rs_map_find(&wanted, (uint64_t)rank->rank);
		shows_any |= !rank->is_hidden;
		least = RS_MIN(least, rank->rank);
		most = RS_MAX(most, rank->rank);
	}
	rs_map_fini(&wanted);
	return shows_any ? 0
			 : rs_fail(error, -ENODATA,
				   "none of those ranks has data; choose among ranks %d to %d",
				   least, most);
}

static int64_t resolve(struct rs_moment moment, struct rs_interval extent, int64_t unset_ns)
{
	uint64_t length_ns = rs_elapsed_ns(extent.start_ns, extent.end_ns);

	if (!moment.is_set)
		return unset_ns;
	if (moment.ns > length_ns)
		return moment.is_from_end ? RS_NO_TIME : INT64_MAX;
	return (int64_t)((uint64_t)extent.start_ns +
			 (moment.is_from_end ? length_ns - moment.ns : moment.ns));
}

struct rs_interval rs_window_time(const struct rs_window *window, struct rs_interval extent)
{
	return (struct rs_interval){ resolve(window->from, extent, RS_NO_TIME),
				     resolve(window->to, extent, INT64_MAX) };
}

struct rs_interval rs_model_extent(const struct rs_model *model)
{
	struct rs_interval extent = nothing;

	RS_EACH(rank, model->ranks) {
		struct rs_interval own = rs_rank_extent(rank);
		rs_extent_cover(&extent, own.start_ns);
		rs_extent_cover(&extent, own.end_ns);
	}
	return extent;
}

static int find_stretches(struct cut *cut, struct rs_error *error)
{
	uint64_t least = UINT64_MAX, most = 0;
	bool has_any = false;

	for (size_t i = 0; i < cut->model->ranks.count; i++) {
		cut->stretches[i] = nothing;
		RS_EACH(step, cut->model->ranks.items[i].steps) {
			least = RS_MIN(least, step->number);
			most = RS_MAX(most, step->number);
			if (step->number < cut->window->first_step ||
			    step->number > cut->window->last_step)
				continue;
			rs_extent_cover(&cut->stretches[i], step->issued.start_ns);
			rs_extent_cover(&cut->stretches[i], step->issued.end_ns);
			has_any = true;
		}
	}
	if (least > most)
		return rs_fail(error, -ENODATA,
			       "no steps are marked, and the operations do not repeat; choose a "
			       "time with --from and --to");
	return has_any ? 0
		       : rs_fail(error, -ENODATA,
				 "none of those steps was recorded; choose among steps %" PRIu64
				 " to %" PRIu64,
				 least, most);
}

/* Moments of the operation before, which stand in for those that one lacks. */
struct cursor {
	int64_t issued_ns, start_ns;
};

/* Steps are the host's, and go by when it issued an operation; time goes by when that ran. */
static uint8_t place_op(const struct cut *cut, size_t rank, const struct rs_op *op,
			struct cursor *at)
{
	struct rs_interval steps = cut->stretches[rank];

	if (rs_op_issued_ns(op) != RS_NO_TIME) {
		at->issued_ns = rs_op_issued_ns(op);
		at->start_ns = op->start_ns != RS_NO_TIME ? op->start_ns : at->issued_ns;
	}
	if (at->issued_ns < steps.start_ns || at->start_ns < cut->time.start_ns)
		return BEFORE;
	return at->issued_ns < steps.end_ns && at->start_ns < cut->time.end_ns ? INSIDE : AFTER;
}

static void place_instances(void *context, size_t index)
{
	const struct cut *cut = context;
	const struct rs_rank *rank = &cut->model->ranks.items[index];
	struct cursor at = { RS_NO_TIME, RS_NO_TIME };

	RS_EACH(op, rank->ops) {
		size_t instance = rs_op_instance(rank, op);
		uint8_t place = place_op(cut, index, op, &at);
		/* Relaxed: read only after the threads are joined. */
		if (instance != RS_NO_INSTANCE && at.issued_ns != RS_NO_TIME)
			__atomic_fetch_or(&cut->places[instance], place, __ATOMIC_RELAXED);
	}
}

/* Clips a span that serves no operation. A step stays only if it is whole. */
static bool fits(struct rs_span *span, struct rs_interval host, struct rs_interval gpu)
{
	bool is_on_gpu = span->kind == RS_SPAN_KERNEL || span->kind == RS_SPAN_COMM_KERNEL ||
			 span->kind == RS_SPAN_COPY || span->kind == RS_SPAN_DEVICE;
	struct rs_interval room = is_on_gpu ? gpu : host;
	bool is_open = span->end_ns == RS_NO_TIME;

	if (span->start_ns >= room.end_ns || room.start_ns >= room.end_ns)
		return false;
	if (span->kind == RS_SPAN_STEP)
		return span->start_ns >= room.start_ns && span->end_ns <= room.end_ns;
	if (!is_open && span->start_ns < room.start_ns && span->end_ns <= room.start_ns)
		return false;
	span->start_ns = RS_MAX(span->start_ns, room.start_ns);
	span->end_ns = RS_MIN(span->end_ns, room.end_ns);
	return true;
}

static void cut_spans_and_links(struct rs_rank *rank, const uint32_t *new_index,
				struct rs_interval host, struct rs_interval gpu)
{
	size_t spans = 0, links = 0;

	RS_EACH(span, rank->spans) {
		bool serves = span->op < rank->ops.count;
		span->op = serves ? new_index[span->op] : RS_NONE;
		if (serves ? span->op != RS_NONE : fits(span, host, gpu))
			rank->spans.items[spans++] = *span;
	}
	RS_EACH(link, rank->links) {
		link->op = link->op < rank->ops.count ? new_index[link->op] : RS_NONE;
		if (link->op != RS_NONE)
			rank->links.items[links++] = *link;
	}
	rank->spans.count = spans;
	rank->links.count = links;
	rs_rank_sort_spans(rank);
}

/* The first step that stays still begins where the work of the one before had ended. */
static void cut_steps(struct rs_rank *rank)
{
	__typeof__(rank->steps) whole = rank->steps;

	rank->steps = (__typeof__(rank->steps)){ 0 };
	rs_rank_bound_steps(rank);
	RS_EACH(step, whole)
		if (rank->steps.count && step->issued.end_ns == rank->steps.items->issued.end_ns)
			rank->steps.items->start_ns =
				RS_MIN(step->start_ns, rank->steps.items->end_ns);
	RS_CLEAR(whole);
}

static void cut_rank(void *context, size_t index)
{
	const struct cut *cut = context;
	struct rs_rank *rank = &cut->model->ranks.items[index];
	struct rs_interval host = { RS_MAX(cut->time.start_ns, cut->stretches[index].start_ns),
				    RS_MIN(cut->time.end_ns, cut->stretches[index].end_ns) };
	struct rs_interval gpu = host; /* later, as the GPU works behind the host */
	struct cursor at = { RS_NO_TIME, RS_NO_TIME };
	uint32_t *new_index = RS_NEW(uint32_t, rank->ops.count), kept = 0;

	for (size_t i = 0; i < rank->ops.count; i++) {
		struct rs_op op = rank->ops.items[i];
		size_t instance = rs_op_instance(rank, &op);
		uint8_t place = place_op(cut, index, &op, &at);
		place = instance == RS_NO_INSTANCE ? place : cut->places[instance];
		new_index[i] = place == INSIDE ? kept : RS_NONE;
		if (place == INSIDE) {
			rank->ops.items[kept++] = op;
			gpu.end_ns = RS_MAX(gpu.end_ns, op.end_ns);
		} else if (!kept && (place & BEFORE)) {
			gpu.start_ns = RS_MAX(gpu.start_ns, op.end_ns);
		}
	}
	cut_spans_and_links(rank, new_index, host, gpu);
	rs_samples_cut(&rank->samples, host);
	rank->ops.count = kept;
	cut_steps(rank);
	free(new_index);
}

static bool shows_anything(const struct rs_model *model)
{
	bool has_spans = false, has_calls = false;

	RS_EACH(rank, model->ranks) {
		if (rank->ops.count && !rank->is_hidden)
			return true;
		has_spans |= rank->spans.count && !rank->is_hidden;
		has_calls |= rank->calls.count > 0;
	}
	return has_spans && !has_calls;
}

static int cut_time(const struct rs_window *window, struct rs_model *model, struct rs_error *error)
{
	struct cut cut = { window, model, nothing, RS_NEW(struct rs_interval, model->ranks.count),
			   RS_NEW(uint8_t, model->instance_count) };
	struct rs_interval extent = window->extent ? *window->extent : rs_model_extent(model);

	for (size_t i = 0; i < model->ranks.count; i++)
		cut.stretches[i] = (struct rs_interval){ RS_NO_TIME, INT64_MAX };
	cut.time = rs_window_time(window, extent);
	model->is_cut = true;
	int err = window->has_steps ? find_stretches(&cut, error) : 0;
	if (!err) {
		rs_parallel_for(model->ranks.count, place_instances, &cut);
		rs_parallel_for(model->ranks.count, cut_rank, &cut);
	}
	free(cut.stretches);
	free(cut.places);
	if (err || shows_anything(model))
		return err;
	return rs_fail(
		error, -ENODATA,
		"no operation starts in that window; the recording lasts %s, so widen or move it",
		rs_human_ns((double)rs_elapsed_ns(extent.start_ns, extent.end_ns)).text);
}

int rs_window_apply(const struct rs_window *window, struct rs_model *model, struct rs_error *error)
{
	bool cuts_time = rs_window_cuts_time(window);
	size_t rank_count = model->ranks.count;
	int err = 0;

	rs_model_find_steps(model);
	if (window->attempt != RS_EVERY_ATTEMPT)
		err = keep_attempt(model, window->attempt, error);
	if (!err && window->rank_count)
		err = hide_other_ranks(window, model, error);
	if (!err && cuts_time)
		err = cut_time(window, model, error);
	if (!err && (cuts_time || model->ranks.count < rank_count)) {
		model->lanes.count = model->instance_count = 0;
		rs_join_lanes(model);
		rs_model_share_margins(model);
	}
	return err;
}
