#include "export/timeline/stack_slices.h"

/* The slices of a thread's latest sample, by depth. */
struct open_slices {
	size_t places[RS_MOST_FRAMES_DEEP], count;
};

static void add_sample(rs_stack_slices *slices, struct open_slices *open,
		       struct rs_stack_slice whole)
{
	const struct rs_frame *path[RS_MOST_FRAMES_DEEP];
	size_t count = whole.frame->depth + 1U;
	bool goes_on = true;

	for (const struct rs_frame *frame = whole.frame; frame; frame = frame->caller)
		path[frame->depth] = frame;
	for (size_t depth = 0; depth < count; depth++) {
		struct rs_stack_slice *last =
			depth < open->count ? &slices->items[open->places[depth]] : NULL;
		goes_on &= last && last->frame == path[depth] && last->end_ns >= whole.start_ns;
		if (goes_on) {
			last->end_ns = RS_MAX(last->end_ns, whole.end_ns);
		} else {
			open->places[depth] = slices->count;
			whole.frame = path[depth];
			*RS_PUSH(*slices) = whole;
		}
	}
	open->count = count;
}

rs_stack_slices rs_slice_stacks(const struct rs_rank *rank, struct rs_interval time)
{
	RS_ARRAY(struct open_slices) threads = { 0 };
	struct rs_map numbers = { 0 };
	rs_stack_slices slices = { 0 };

	RS_EACH(sample, rank->samples.stacks) {
		size_t number = rs_map_number(&numbers, sample->thread);
		while (threads.count <= number)
			RS_PUSH(threads)->count = 0;
		struct open_slices *open = &threads.items[number];
		struct rs_stack_slice whole = {
			RS_MAX(sample->start_ns,
			       open->count ? slices.items[open->places[0]].end_ns : time.start_ns),
			sample->end_ns == RS_NO_TIME ? time.end_ns
						     : RS_MIN(sample->end_ns, time.end_ns),
			sample->frame, sample->thread, sample->role
		};
		if (whole.start_ns < whole.end_ns)
			add_sample(&slices, open, whole);
	}
	RS_CLEAR(threads);
	rs_map_fini(&numbers);
	return slices;
}
