#include "analysis/stacks.h"

const struct rs_stack_sample *rs_rank_stack_at(const struct rs_rank *rank, int64_t at_ns)
{
	for (size_t i = rank->samples.stacks.count; i--;) {
		const struct rs_stack_sample *sample = &rank->samples.stacks.items[i];
		if (sample->role == RS_THREAD_MAIN && sample->start_ns <= at_ns)
			return sample;
	}
	return NULL;
}

int64_t rs_rank_still_since_ns(const struct rs_rank *rank, const struct rs_stack_sample *sample)
{
	int64_t since_ns = sample->start_ns;

	for (const struct rs_stack_sample *earlier = sample;
	     earlier-- > rank->samples.stacks.items;) {
		if (earlier->thread != sample->thread)
			continue;
		if (rs_frame_in_python(earlier->frame) != rs_frame_in_python(sample->frame) ||
		    earlier->end_ns < since_ns)
			break;
		since_ns = earlier->start_ns;
	}
	return since_ns;
}

struct grouping {
	rs_stack_groups groups;
	struct rs_map numbers;
};

static void add(struct grouping *grouping, int32_t rank, struct rs_stack_group own)
{
	const struct rs_frame *python = rs_frame_in_python(own.frame);
	size_t number = rs_map_number(
		&grouping->numbers,
		rs_hash_mix(rs_hash_mix((uintptr_t)python, own.role), (uintptr_t)own.exception));

	while (grouping->groups.count <= number)
		*RS_PUSH(grouping->groups) = own;
	struct rs_stack_group *group = &grouping->groups.items[number];
	group->frame = group->frame == own.frame ? own.frame : python;
	group->still_ns = RS_MIN(group->still_ns, own.still_ns);
	if (!group->ranks.count || group->ranks.items[group->ranks.count - 1] != rank)
		*RS_PUSH(group->ranks) = rank;
}

static void add_sample(struct grouping *grouping, const struct rs_rank *rank,
		       const struct rs_stack_sample *sample, int64_t at_ns)
{
	int64_t until_ns =
		RS_MIN(at_ns, sample->end_ns != RS_NO_TIME ? sample->end_ns : rank->last_seen_ns);

	add(grouping, rank->rank,
	    (struct rs_stack_group){
		    .frame = sample->frame,
		    sample->role,
		    (int64_t)rs_elapsed_ns(rs_rank_still_since_ns(rank, sample), until_ns) });
}

/* A worker with nothing to fetch waits on its queue, and a fork server for its next order. */
static bool is_at_work(const struct rs_stack_sample *sample)
{
	return sample->role == RS_THREAD_NATIVE ||
	       (sample->role == RS_THREAD_WORKER && rs_frame_named(sample->frame, "fetch"));
}

static int compare_groups(const void *left, const void *right)
{
	const struct rs_stack_group *a = left, *b = right;

	if (a->role != b->role)
		return RS_COMPARE((a->role + RS_THREAD_ROLE_COUNT - 1) % RS_THREAD_ROLE_COUNT,
				  (b->role + RS_THREAD_ROLE_COUNT - 1) % RS_THREAD_ROLE_COUNT);
	return a->ranks.count != b->ranks.count ? RS_COMPARE(a->ranks.count, b->ranks.count)
						: RS_COMPARE(a->ranks.items[0], b->ranks.items[0]);
}

rs_stack_groups rs_group_stacks(const struct rs_attempt *attempt, int64_t at_ns,
				bool takes_every_thread)
{
	struct grouping grouping = { 0 };

	RS_EACH(rank, *attempt) {
		const struct rs_exception *exception = &rank->samples.exception;
		const struct rs_stack_sample *last = rs_rank_stack_at(rank, at_ns);
		if (exception->is_fatal && exception->frame && exception->raised_ns <= at_ns &&
		    rank->ending != RS_ENDING_ALIVE)
			add(&grouping, rank->rank,
			    (struct rs_stack_group){ .frame = exception->frame,
						     RS_THREAD_MAIN,
						     .exception = exception->text });
		else if (last)
			add_sample(&grouping, rank, last, at_ns);
		RS_EACH(sample, rank->samples.stacks)
			if (sample->role != RS_THREAD_MAIN && sample->start_ns <= at_ns &&
			    (sample->end_ns == RS_NO_TIME || sample->end_ns > at_ns) &&
			    (takes_every_thread || is_at_work(sample)))
				add_sample(&grouping, rank, sample, at_ns);
	}
	rs_map_fini(&grouping.numbers);
	RS_SORT(grouping.groups, compare_groups);
	return grouping.groups;
}

rs_stack_groups rs_group_timeouts(const struct rs_statements *statements)
{
	size_t rank_count = (size_t)statements->world_size;
	const struct rs_frame **firsts = RS_NEW(const struct rs_frame *, rank_count);
	struct grouping grouping = { 0 };

	RS_EACH(said, statements->all)
		if (said->kind == RS_SAID_TIMEOUT && (size_t)said->rank < rank_count &&
		    !firsts[said->rank])
			firsts[said->rank] = said->frame;
	for (size_t rank = 0; rank < rank_count; rank++)
		if (firsts[rank])
			add(&grouping, (int32_t)rank,
			    (struct rs_stack_group){ .frame = firsts[rank], RS_THREAD_MAIN });
	free((void *)firsts);
	rs_map_fini(&grouping.numbers);
	RS_SORT(grouping.groups, compare_groups);
	return grouping.groups;
}

void rs_stack_groups_fini(rs_stack_groups *groups)
{
	RS_EACH(group, *groups)
		RS_CLEAR(group->ranks);
	RS_CLEAR(*groups);
}
