#include "export/timeline/timeline.h"

#include <stdio.h>
#include <string.h>

#include "analysis/tables/activity.h"
#include "base/pool.h"
#include "export/prose/phrases.h"
#include "export/timeline/details.h"
#include "export/timeline/packing.h"
#include "export/timeline/stack_slices.h"
#include "format/path.h"

enum {
	MOST_GROUPS_APART = 16, /* a rank with more shows them on shared tracks */
	LONGEST_NAME = 256
};

enum shape {
	TIMED,
	IN_FLIGHT,
	INSTANT
};

/* Where an operation or a span goes on the time axis. */
struct mark {
	int64_t start_ns, end_ns;
	uint32_t index;
	enum shape shape;
};

struct flow {
	struct mark first, last;
	uint32_t first_process, last_process; /* 0 until a slice is seen */
};

struct walk {
	const struct rs_model *model;
	const struct rs_timeline_sink *sink;
	void *context;
	struct rs_pool *names;
	struct rs_arrivals arrivals;
	struct flow *flows; /* by instance */
	int64_t origin_ns;
	uint32_t last_track;
	/* By process, name and how many of that name came before, so that windows share tracks. */
	struct rs_map tracks, names_seen;
	/* Of the rank being walked. */
	const struct rs_rank *rank;
	uint32_t process;
	int64_t last_seen_ns;
	RS_ARRAY(struct mark) marks;
	RS_ARRAY(struct rs_packing) packings; /* tracks that share a name */
	struct rs_map packing_numbers;
};

static const struct {
	const char *title, *track_noun; /* no noun: one track for the kind */
	bool may_nest;
} span_tracks[RS_SPAN_KIND_COUNT] = {
	[RS_SPAN_RANGE] = { "ranges", "thread", true },
	[RS_SPAN_STEP] = { "steps" },
	[RS_SPAN_DATA_LOADER] = { "data loader", "thread", true },
	[RS_SPAN_GC] = { "garbage collection", "thread", true },
	[RS_SPAN_CONNECT] = { "connecting", "thread", true },
	[RS_SPAN_NET] = { "network", "channel" },
	[RS_SPAN_KERNEL] = { "kernels", "stream" },
	[RS_SPAN_COMM_KERNEL] = { "communication kernels", "stream" },
	[RS_SPAN_COPY] = { "copies", "stream" },
	[RS_SPAN_NVTX] = { "NVTX", "thread", true },
	[RS_SPAN_DEVICE] = { "in kernels", "block", true },
	[RS_SPAN_WAIT] = { "waits", "thread", true },
};

static int64_t find_origin_ns(const struct rs_model *model)
{
	struct rs_interval extent = { RS_NO_TIME, RS_NO_TIME };

	RS_EACH(rank, model->ranks)
		rs_extent_cover(&extent, rs_rank_extent(rank).start_ns);
	return extent.start_ns == RS_NO_TIME ? 0 : extent.start_ns;
}

static int by_start_longer_first(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return RS_COMPARE(a->start_ns, b->start_ns);
	return RS_COMPARE(b->end_ns, a->end_ns);
}

static int in_drawing_order(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;
	int order = by_start_longer_first(a, b);

	return order ? order : RS_COMPARE(a->index, b->index);
}

static void sort_marks(struct walk *walk)
{
	for (size_t i = 1; i < walk->marks.count; i++) {
		if (in_drawing_order(&walk->marks.items[i - 1], &walk->marks.items[i]) > 0) {
			RS_SORT(walk->marks, in_drawing_order);
			return;
		}
	}
}

static void add_mark(struct walk *walk, size_t index, enum shape shape, int64_t start_ns,
		     int64_t end_ns)
{
	if (shape != TIMED)
		end_ns = shape == IN_FLIGHT ? walk->last_seen_ns : start_ns;
	*RS_PUSH(walk->marks) =
		(struct mark){ start_ns, RS_MAX(start_ns, end_ns), (uint32_t)index, shape };
}

/* An operation with no time at all goes where the one before it is. */
static void mark_ops(struct walk *walk)
{
	int64_t at_ns = walk->origin_ns;

	walk->marks.count = 0;
	for (size_t i = 0; i < walk->rank->ops.count; i++) {
		const struct rs_op *op = &walk->rank->ops.items[i];
		enum shape shape = rs_state_in_flight(op->state) ? IN_FLIGHT
				   : rs_op_is_timed(op)          ? TIMED
								 : INSTANT;
		if (op->start_ns != RS_NO_TIME)
			at_ns = op->start_ns;
		else if (op->enqueue_ns != RS_NO_TIME)
			at_ns = op->enqueue_ns;
		else if (op->end_ns != RS_NO_TIME)
			at_ns = op->end_ns;
		add_mark(walk, i, shape, at_ns, op->end_ns);
	}
}

static void mark_spans(struct walk *walk)
{
	walk->marks.count = 0;
	for (size_t i = 0; i < walk->rank->spans.count; i++) {
		const struct rs_span *span = &walk->rank->spans.items[i];
		/* A step in a margin may have lost its beginning, and would lie over the others. */
		if (span->start_ns != RS_NO_TIME && span->kind < RS_SPAN_KIND_COUNT &&
		    !(span->is_margin && span->kind == RS_SPAN_STEP))
			add_mark(walk, i, span->end_ns == RS_NO_TIME ? IN_FLIGHT : TIMED,
				 span->start_ns, span->end_ns);
	}
}

static void enter_rank(struct walk *walk, size_t index)
{
	walk->rank = &walk->model->ranks.items[index];
	walk->process = (uint32_t)index + 1;
	walk->last_seen_ns = walk->rank->last_seen_ns;
	if (walk->last_seen_ns == RS_NO_TIME)
		walk->last_seen_ns = rs_rank_extent(walk->rank).end_ns;
	mark_ops(walk);
}

static struct flow *flow_of(const struct walk *walk, const struct mark *mark)
{
	size_t instance = rs_op_instance(walk->rank, &walk->rank->ops.items[mark->index]);

	return instance == RS_NO_INSTANCE || mark->shape == INSTANT ? NULL : &walk->flows[instance];
}

/* Chrome's format says which slice opens a flow and which closes it, in the viewer's order. */
static void find_flow_ends(struct walk *walk)
{
	RS_EACH(mark, walk->marks) {
		struct flow *flow = flow_of(walk, mark);
		if (!flow)
			continue;
		if (!flow->first_process || by_start_longer_first(mark, &flow->first) < 0) {
			flow->first = *mark;
			flow->first_process = walk->process;
		}
		if (!flow->last_process || by_start_longer_first(mark, &flow->last) >= 0) {
			flow->last = *mark;
			flow->last_process = walk->process;
		}
	}
}

/* A flow's id comes from its lane and number, as instances are numbered anew in each window. */
static uint64_t lasting_flow(const struct walk *walk, const struct mark *mark)
{
	const struct rs_op *op = &walk->rank->ops.items[mark->index];
	const struct rs_lane *lane = &walk->model->lanes.items[rs_op_call(walk->rank, op)->lane];
	uint64_t ends = (uint64_t)(uint32_t)lane->sender << 32 | (uint32_t)lane->receiver;

	return rs_hash_mix(rs_hash_mix(lane->group, ends), op->seq) | 1;
}

static void join_flow(const struct walk *walk, const struct mark *mark, struct rs_slice *slice)
{
	const struct flow *flow = flow_of(walk, mark);

	if (!flow)
		return;
	slice->flow_arrives =
		flow->first_process != walk->process || flow->first.index != mark->index;
	slice->flow_leaves = flow->last_process != walk->process || flow->last.index != mark->index;
	if (slice->flow_arrives || slice->flow_leaves)
		slice->flow = walk->model->is_window ? lasting_flow(walk, mark)
						     : (uint64_t)(flow - walk->flows) + 1;
}

static struct rs_slice slice_at(const struct walk *walk, const struct mark *mark)
{
	return (struct rs_slice){
		.process = walk->process,
		.start_ns = mark->start_ns,
		.end_ns = mark->end_ns,
		.is_instant = mark->shape == INSTANT,
	};
}

/* An empty slice is given a nanosecond of room, or viewers would nest its neighbour in it. */
static struct rs_packed_track *pack(struct walk *walk, uint64_t track_key, const struct mark *mark,
				    bool may_nest)
{
	size_t number = rs_map_number(&walk->packing_numbers, track_key);
	bool needs_room = mark->shape != INSTANT && mark->start_ns == mark->end_ns &&
			  mark->end_ns < INT64_MAX;

	if (number == walk->packings.count)
		*RS_PUSH(walk->packings) = (struct rs_packing){ 0 };
	return rs_packing_place(&walk->packings.items[number], mark->start_ns,
				mark->end_ns + needs_room, may_nest);
}

static void clear_packings(struct walk *walk)
{
	RS_EACH(packing, walk->packings)
		rs_packing_fini(packing);
	RS_CLEAR(walk->packings);
	rs_map_fini(&walk->packing_numbers);
}

static uint32_t open_track(struct walk *walk, const char *name)
{
	uint64_t key = rs_hash_mix(rs_hash_bytes(name, strlen(name)), walk->process);
	uint64_t *track =
		rs_map_at(&walk->tracks, rs_hash_mix(key, (*rs_map_at(&walk->names_seen, key))++));

	if (!*track) {
		*track = ++walk->last_track;
		walk->sink->track(walk->context, walk->process, walk->last_track, name);
	}
	return (uint32_t)*track;
}

static uint32_t track_of_op(struct walk *walk, const struct mark *mark, const struct rs_call *call)
{
	static const char *const suffixes[] = { "", ", in flight", ", not timed" };
	bool is_apart = walk->rank->memberships.count <= MOST_GROUPS_APART;
	uint64_t track_key = (uint64_t)(is_apart ? call->group : 0) << 8 | mark->shape;
	struct rs_packed_track *packed = pack(walk, track_key, mark, false);

	if (!packed->track) {
		char name[LONGEST_NAME];
		snprintf(name, sizeof name, "%s%.200s%s", is_apart ? "group " : "all groups",
			 is_apart ? walk->model->groups.items[call->group].label : "",
			 suffixes[mark->shape]);
		packed->track = open_track(walk, name);
	}
	return packed->track;
}

static const char *name_of_call(const struct walk *walk, const struct rs_call *call)
{
	const char *backend = walk->model->groups.items[call->group].backend;
	const char *kind = rs_kind_name(call->kind);
	char name[LONGEST_NAME];

	snprintf(name, sizeof name, "%.200s%s%s", backend ? backend : "", backend ? ":" : "",
		 kind ? kind : "unknown");
	return rs_pool_add(walk->names, name, strlen(name));
}

static void walk_ops(struct walk *walk)
{
	const char **names = RS_NEW(const char *, walk->rank->calls.count);

	sort_marks(walk);
	RS_EACH(mark, walk->marks) {
		const struct rs_op *op = &walk->rank->ops.items[mark->index];
		const struct rs_call *call = rs_op_call(walk->rank, op);
		struct rs_slice slice = slice_at(walk, mark);
		if (!names[op->call])
			names[op->call] = name_of_call(walk, call);
		slice.name = names[op->call];
		slice.category = "operation";
		slice.track = track_of_op(walk, mark, call);
		if (op->is_margin)
			continue;
		join_flow(walk, mark, &slice);
		rs_slice_describe_op(&slice, &walk->arrivals, walk->rank, op);
		walk->sink->slice(walk->context, &slice);
	}
	free((void *)names);
	clear_packings(walk);
}

static uint32_t track_of_span(struct walk *walk, const struct mark *mark,
			      const struct rs_span *span)
{
	bool is_channel = span->kind == RS_SPAN_DEVICE && span->peer == RS_SET_OF_CHANNELS;
	const char *title = is_channel ? "on the CPU" : span_tracks[span->kind].title;
	const char *noun = is_channel ? "channel" : span_tracks[span->kind].track_noun;
	uint64_t set = span->kind == RS_SPAN_DEVICE && span->peer > 0 ? (uint64_t)span->peer : 0;
	uint64_t track_key = (set << 32 | (noun ? span->track : 0)) << 8 |
			     (is_channel ? RS_SPAN_KIND_COUNT : span->kind);
	struct rs_packed_track *packed =
		pack(walk, track_key, mark, span_tracks[span->kind].may_nest && !is_channel);

	if (!packed->track) {
		char name[LONGEST_NAME];
		if (set)
			snprintf(name, sizeof name, "%s, %s %u of set %d", title, noun, span->track,
				 span->peer);
		else if (noun)
			snprintf(name, sizeof name, "%s, %s %u", title, noun, span->track);
		packed->track = open_track(walk, noun    ? name
						 : title ? title
							 : rs_span_kind_name(span->kind));
	}
	return packed->track;
}

static void walk_spans(struct walk *walk)
{
	mark_spans(walk);
	sort_marks(walk);
	RS_EACH(mark, walk->marks) {
		const struct rs_span *span = &walk->rank->spans.items[mark->index];
		struct rs_slice slice = slice_at(walk, mark);
		slice.category = rs_span_kind_name(span->kind);
		slice.name = span->name ? span->name : slice.category;
		slice.track = track_of_span(walk, mark, span);
		if (span->is_margin)
			continue;
		rs_slice_describe_span(&slice, walk->model, walk->rank, span);
		walk->sink->slice(walk->context, &slice);
	}
	clear_packings(walk);
}

static void walk_stacks(struct walk *walk)
{
	struct rs_interval time = { walk->origin_ns, walk->last_seen_ns };

	if (walk->model->is_window)
		time = (struct rs_interval){ RS_MAX(time.start_ns, walk->model->own_time.start_ns),
					     RS_MIN(time.end_ns, walk->model->own_time.end_ns) };
	rs_stack_slices slices = rs_slice_stacks(walk->rank, time);
	struct rs_map tracks = { 0 };

	RS_EACH(stack, slices) {
		struct rs_phrase name = rs_say_frame(stack->frame);
		uint64_t *track = rs_map_at(&tracks, stack->thread);
		if (!*track)
			*track = open_track(walk, rs_path_of("stacks, %s thread %u",
							     rs_thread_role_name(stack->role),
							     stack->thread)
							  .text);
		walk->sink->slice(
			walk->context,
			&(struct rs_slice){ walk->process, (uint32_t)*track,
					    rs_pool_add(walk->names, name.text, strlen(name.text)),
					    "stack", stack->start_ns, stack->end_ns });
	}
	rs_map_fini(&tracks);
	RS_CLEAR(slices);
}

static void announce_process(const struct walk *walk)
{
	const struct rs_rank *rank = walk->rank;
	char name[LONGEST_NAME], attempt[32] = "";

	if (rank->attempt)
		snprintf(attempt, sizeof attempt, ", attempt %d", rank->attempt);
	if (rank->host)
		snprintf(name, sizeof name, "rank %d%s (%.200s)", rank->rank, attempt, rank->host);
	else
		snprintf(name, sizeof name, "rank %d%s", rank->rank, attempt);
	walk->sink->process(walk->context, walk->process, name);
}

static void walk_model(struct walk *walk, bool is_first)
{
	const struct rs_model *model = walk->model;

	walk->names = rs_pool_create();
	walk->flows = RS_NEW(struct flow, model->instance_count);
	rs_arrivals_init(&walk->arrivals, model);
	for (size_t i = 0; i < model->ranks.count; i++) {
		if (model->ranks.items[i].is_hidden)
			continue;
		enter_rank(walk, i);
		find_flow_ends(walk);
	}
	for (size_t i = 0; i < model->ranks.count; i++) {
		if (model->ranks.items[i].is_hidden)
			continue;
		enter_rank(walk, i);
		if (is_first)
			announce_process(walk);
		walk_ops(walk);
		walk_spans(walk);
		walk_stacks(walk);
	}
	RS_CLEAR(walk->marks);
	free(walk->flows);
	rs_arrivals_fini(&walk->arrivals);
	rs_pool_close(walk->names);
	rs_map_fini(&walk->names_seen);
}

void rs_timeline_walk(struct rs_models *models, const struct rs_timeline_sink *sink, void *context)
{
	struct walk walk = { .sink = sink, .context = context };

	for (bool is_first = true; (walk.model = models->next(models)); is_first = false) {
		if (is_first) {
			walk.origin_ns = find_origin_ns(walk.model);
			walk.last_track = (uint32_t)walk.model->ranks.count;
		}
		if (sink->begin && !sink->begin(context, walk.origin_ns))
			break;
		walk_model(&walk, is_first);
	}
	rs_map_fini(&walk.tracks);
}
