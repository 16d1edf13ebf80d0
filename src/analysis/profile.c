#include "analysis/profile.h"

#include <math.h>

/* Samples fall at random, so a difference must exceed what chance gives their counts. */
#define SIGMAS 2

static struct rs_profile_node *node_for(struct rs_profile *profile, const struct rs_frame *frame)
{
	size_t number = rs_map_number(&profile->numbers, (uintptr_t)frame);

	while (profile->nodes.count <= number)
		*RS_PUSH(profile->nodes) = (struct rs_profile_node){ frame };
	return &profile->nodes.items[number];
}

void rs_profile_merge(struct rs_profile *profile, const struct rs_profile *other)
{
	RS_EACH(node, other->nodes) {
		struct rs_profile_node *own = node_for(profile, node->frame);
		own->ns[0] += node->ns[0];
		own->ns[1] += node->ns[1];
	}
}

static void add_stack(struct rs_profile *profile, const struct rs_frame *frame, bool is_spared,
		      double ns)
{
	const struct rs_frame *path[RS_MOST_FRAMES_DEEP];
	size_t depth = 0;

	for (; frame; frame = frame->caller)
		path[depth++] = frame;
	while (depth--)
		node_for(profile, path[depth])->ns[is_spared] += ns;
}

/* The first instant stands for a whole period, and later ones are spread over the rest. */
static double sampled_ns(const struct rs_stack_sample *sample, int64_t last_ns,
			 struct rs_interval time)
{
	int64_t end_ns = sample->end_ns == RS_NO_TIME ? last_ns : sample->end_ns;
	double first_ns = (double)RS_MIN(rs_elapsed_ns(sample->start_ns, end_ns),
					 RS_SAMPLE_PERIOD_NS * 3 / 2);

	return (sample->start_ns >= time.start_ns ? first_ns : 0) +
	       (double)rs_elapsed_ns(RS_MAX(sample->start_ns + (int64_t)first_ns, time.start_ns),
				     RS_MIN(end_ns, time.end_ns));
}

void rs_profile_add(struct rs_profile *profile, const struct rs_rank *rank, struct rs_interval time,
		    bool is_spared)
{
	const struct rs_stack_sample *samples = rank->samples.stacks.items;
	size_t low = 0, high = time.start_ns == RS_NO_TIME ? 0 : rank->samples.stacks.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (samples[middle].start_ns < time.end_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (bool is_covered = false; low-- && !is_covered;) {
		const struct rs_stack_sample *sample = &samples[low];
		double ns = sampled_ns(sample, rank->last_seen_ns, time);
		if (ns > 0 && (sample->role == RS_THREAD_MAIN || sample->role == RS_THREAD_NATIVE))
			add_stack(profile, sample->frame, is_spared, ns);
		is_covered = sample->role == RS_THREAD_MAIN && sample->start_ns <= time.start_ns;
	}
}

static bool holds_delay(const double ns[2], double delay_ns)
{
	double excess_ns = ns[0] - ns[1];

	return excess_ns > delay_ns / 2 &&
	       excess_ns > SIGMAS * sqrt((ns[0] + ns[1]) * RS_SAMPLE_PERIOD_NS);
}

/* In other people's code, the outermost frame says best what goes on. */
static bool is_better(const struct rs_frame *frame, const struct rs_frame *best)
{
	if (!best || frame->is_users != best->is_users)
		return !best || frame->is_users;
	return frame->is_users ? frame->depth > best->depth : frame->depth < best->depth;
}

const struct rs_frame *rs_profile_locate(const struct rs_profile *profile, double delay_ns)
{
	RS_ARRAY(struct function {
		double ns[2];
		const struct rs_profile_node *heaviest; /* of its lines */
	})
	functions = { 0 };
	struct rs_map numbers = { 0 };
	const struct rs_frame *best = NULL;

	RS_EACH(node, profile->nodes) {
		const struct rs_frame *frame = node->frame;
		if (frame->is_system_call)
			continue;
		size_t number = rs_map_number(
			&numbers,
			rs_hash_mix(rs_hash_mix((uintptr_t)frame->caller, (uintptr_t)frame->file),
				    (uintptr_t)frame->function));
		while (functions.count <= number)
			*RS_PUSH(functions) = (struct function){ .heaviest = node };
		struct function *function = &functions.items[number];
		function->ns[0] += node->ns[0];
		function->ns[1] += node->ns[1];
		if (node->ns[0] - node->ns[1] >
		    function->heaviest->ns[0] - function->heaviest->ns[1])
			function->heaviest = node;
	}
	RS_EACH(function, functions)
		if ((holds_delay(function->ns, delay_ns) ||
		     holds_delay(function->heaviest->ns, delay_ns)) &&
		    is_better(function->heaviest->frame, best))
			best = function->heaviest->frame;
	RS_CLEAR(functions);
	rs_map_fini(&numbers);
	return best;
}

void rs_profile_fini(struct rs_profile *profile)
{
	RS_CLEAR(profile->nodes);
	rs_map_fini(&profile->numbers);
}
