#include "analysis/tables/overlap.h"

#include "analysis/tables/activity.h"

struct survey {
	const struct rs_model *model;
	struct rs_overlap *section;
	struct rs_map rank_numbers, step_numbers, exposure_numbers;
	RS_ARRAY(struct rs_intervals) exposure_times; /* beside the exposures, for one rank */
};

/* A settled set of time that says quickly how much of it lies in any window. */
struct ruler {
	const struct rs_intervals *set;
	double *before_ns; /* the length of all earlier intervals */
};

static struct ruler make_ruler(const struct rs_intervals *set)
{
	struct ruler ruler = { set, RS_NEW(double, set->count + 1) };

	for (size_t i = 0; i < set->count; i++)
		ruler.before_ns[i + 1] =
			ruler.before_ns[i] +
			(double)rs_elapsed_ns(set->items[i].start_ns, set->items[i].end_ns);
	return ruler;
}

static double length_until(const struct ruler *ruler, int64_t ns)
{
	size_t low = 0, high = ruler->set->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (ruler->set->items[middle].end_ns <= ns)
			low = middle + 1;
		else
			high = middle;
	}
	return ruler->before_ns[low] +
	       (low < ruler->set->count ? (double)rs_elapsed_ns(ruler->set->items[low].start_ns, ns)
					: 0);
}

static double length_within(const struct ruler *ruler, struct rs_interval window)
{
	return length_until(ruler, window.end_ns) - length_until(ruler, window.start_ns);
}

struct rulers {
	struct ruler compute, comm, either, busy;
	struct rs_interval seen; /* from the first work on the GPU to the last */
};

static void add_step(struct survey *survey, const struct rs_rank *rank, const struct rs_step *step,
		     const struct rulers *rulers)
{
	struct rs_interval window = { RS_MAX(step->start_ns, rulers->seen.start_ns),
				      RS_MIN(step->end_ns, rulers->seen.end_ns) };

	if (window.end_ns <= window.start_ns)
		return;
	size_t number = rs_map_number(&survey->step_numbers,
				      rs_hash_mix((uint64_t)rank->attempt, step->number));
	if (number == survey->section->steps.count)
		*RS_PUSH(survey->section->steps) =
			(struct rs_overlap_step){ step->number, rank->attempt };

	struct rs_overlap_step *row = &survey->section->steps.items[number];
	double compute_ns = length_within(&rulers->compute, window),
	       comm_ns = length_within(&rulers->comm, window);
	row->ranks++;
	row->compute_ns += compute_ns;
	row->comm_ns += comm_ns;
	row->overlap_ns += compute_ns + comm_ns - length_within(&rulers->either, window);
	row->idle_ns += (double)rs_elapsed_ns(window.start_ns, window.end_ns) -
			length_within(&rulers->busy, window);
}

/* A step none of whose collectives was traced has only a stray kernel or two. */
static bool is_traced(const struct rs_rank *rank, const struct rs_step *step,
		      const struct rulers *rulers)
{
	bool has_any = false;

	for (uint32_t i = step->first_op; i < step->end_op; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		if (!rs_op_ran_on_gpu(rank, op) || rs_kind_is_p2p(rs_op_call(rank, op)->kind))
			continue;
		if (rs_op_is_within(op, rulers->seen))
			return true;
		has_any = true;
	}
	return !has_any;
}

static uint64_t key_of(const struct rs_exposure *row)
{
	const char *role = row->group->description ? row->group->description : row->group->name;

	return rs_hash_mix(rs_hash_mix((uintptr_t)row->site, (uintptr_t)role),
			   (uint64_t)row->kind << 8 | row->size_class);
}

static void add_op(struct survey *survey, const struct rs_rank *rank, const struct rs_op *op,
		   const struct rulers *rulers)
{
	const struct rs_call *call = rs_op_call(rank, op);
	const struct rs_group *group = &survey->model->groups.items[call->group];
	uint64_t bytes = op->bytes == RS_NO_BYTES ? 0 : op->bytes;

	if (!rs_op_ran_on_gpu(rank, op) || !rs_op_is_within(op, rulers->seen))
		return;
	struct rs_exposure blank = { group, call->site, call->kind,
				     (uint8_t)__builtin_clzll(bytes | 1) };
	size_t number = rs_map_number(&survey->exposure_numbers, key_of(&blank));
	if (number == survey->section->exposures.count) {
		*RS_PUSH(survey->section->exposures) = blank;
		*RS_PUSH(survey->exposure_times) = (struct rs_intervals){ 0 };
	}

	struct rs_exposure *row = &survey->section->exposures.items[number];
	row->ops++;
	row->bytes += (double)bytes;
	rs_intervals_add(&survey->exposure_times.items[number],
			 RS_MAX(op->start_ns, rulers->seen.start_ns),
			 RS_MIN(op->end_ns, rulers->seen.end_ns));
}

/* Kernels say more exactly than a library when it communicated, unless it ran none. */
static void expose(struct rs_exposure *row, struct rs_interval time, const struct rulers *rulers)
{
	double comm_ns = length_within(&rulers->comm, time);
	double whole_ns = (double)rs_elapsed_ns(time.start_ns, time.end_ns);

	row->total_ns += comm_ns > 0 ? comm_ns : whole_ns;
	row->exposed_ns += (comm_ns > 0 ? length_within(&rulers->either, time) : whole_ns) -
			   length_within(&rulers->compute, time);
}

static void add_exposure_times(struct survey *survey, const struct rulers *rulers)
{
	struct rs_exposure *row = survey->section->exposures.items;

	RS_EACH(times, survey->exposure_times) {
		rs_intervals_settle(times);
		RS_EACH(interval, *times)
			expose(row, *interval, rulers);
		rs_intervals_fini(times);
		*times = (struct rs_intervals){ 0 };
		row++;
	}
}

static void measure(struct survey *survey, const struct rs_rank *rank,
		    const struct rs_activity *activity)
{
	struct rs_intervals either = { 0 };

	RS_EACH(interval, activity->compute)
		rs_intervals_add(&either, interval->start_ns, interval->end_ns);
	RS_EACH(interval, activity->comm)
		rs_intervals_add(&either, interval->start_ns, interval->end_ns);
	rs_intervals_settle(&either);
	struct rulers rulers = { make_ruler(&activity->compute), make_ruler(&activity->comm),
				 make_ruler(&either), make_ruler(&activity->busy),
				 activity->traced };
	RS_EACH_OWN(step, rank->steps)
		if (is_traced(rank, step, &rulers))
			add_step(survey, rank, step, &rulers);
	RS_EACH_OWN(op, rank->ops)
		add_op(survey, rank, op, &rulers);
	add_exposure_times(survey, &rulers);
	free(rulers.compute.before_ns);
	free(rulers.comm.before_ns);
	free(rulers.either.before_ns);
	free(rulers.busy.before_ns);
	rs_intervals_fini(&either);
}

static struct rs_gpu_rank count_work(const struct rs_rank *rank)
{
	struct rs_gpu_rank work = { rank->rank };

	RS_EACH_OWN(span, rank->spans) {
		work.kernels += span->kind == RS_SPAN_KERNEL;
		work.comm_kernels += span->kind == RS_SPAN_COMM_KERNEL;
		work.copies += span->kind == RS_SPAN_COPY;
	}
	return work;
}

static void add_work(struct rs_overlap *section, struct rs_map *numbers,
		     const struct rs_gpu_rank *work)
{
	size_t number = rs_map_number(numbers, (uint64_t)work->rank);

	while (section->ranks.count <= number)
		*RS_PUSH(section->ranks) = (struct rs_gpu_rank){ work->rank };
	struct rs_gpu_rank *row = &section->ranks.items[number];
	row->kernels += work->kernels;
	row->comm_kernels += work->comm_kernels;
	row->copies += work->copies;
	row->traced_ns += work->traced_ns;
}

static void survey_rank(struct survey *survey, const struct rs_rank *rank)
{
	struct rs_gpu_rank work = count_work(rank);
	struct rs_activity activity;

	if (!work.kernels && !work.comm_kernels && !work.copies)
		return;
	rs_activity_init_own(&activity, rank);
	work.traced_ns = (double)rs_intervals_extent_ns(&activity.busy);
	add_work(survey->section, &survey->rank_numbers, &work);
	if (survey->model->is_window) {
		rs_activity_fini(&activity);
		rs_activity_init(&activity, rank);
	}
	if (activity.has_kernels && activity.busy.count)
		measure(survey, rank, &activity);
	rs_activity_fini(&activity);
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(((const struct rs_gpu_rank *)left)->rank,
			  ((const struct rs_gpu_rank *)right)->rank);
}

static int compare_steps(const void *left, const void *right)
{
	const struct rs_overlap_step *a = left, *b = right;

	return a->attempt != b->attempt ? RS_COMPARE(a->attempt, b->attempt)
					: RS_COMPARE(a->number, b->number);
}

static int compare_exposures(const void *left, const void *right)
{
	const struct rs_exposure *a = left, *b = right;

	return a->exposed_ns != b->exposed_ns ? RS_COMPARE(b->exposed_ns, a->exposed_ns)
					      : RS_COMPARE(b->bytes, a->bytes);
}

void rs_overlap_sort(struct rs_overlap *section)
{
	RS_SORT(section->ranks, compare_ranks);
	RS_SORT(section->steps, compare_steps);
	RS_SORT(section->exposures, compare_exposures);
}

void rs_overlap_merge(struct rs_overlap *section, struct rs_overlap_keys *keys,
		      const struct rs_overlap *window, uint64_t shift)
{
	RS_EACH(work, window->ranks)
		add_work(section, &keys->ranks, work);
	RS_EACH(step, window->steps) {
		*RS_PUSH(section->steps) = *step;
		section->steps.items[section->steps.count - 1].number += shift;
	}
	RS_EACH(own, window->exposures) {
		size_t number = rs_map_number(&keys->exposures, key_of(own));
		while (section->exposures.count <= number)
			*RS_PUSH(section->exposures) =
				(struct rs_exposure){ own->group, own->site, own->kind,
						      own->size_class };
		struct rs_exposure *row = &section->exposures.items[number];
		row->ops += own->ops;
		row->bytes += own->bytes;
		row->total_ns += own->total_ns;
		row->exposed_ns += own->exposed_ns;
	}
}

void rs_overlap_init(struct rs_overlap *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct survey survey = { model, section };

	*section = (struct rs_overlap){ 0 };
	RS_EACH(rank, model->ranks)
		if (!rank->is_hidden)
			survey_rank(&survey, rank);
	RS_EACH(row, section->steps) {
		row->compute_ns /= row->ranks;
		row->comm_ns /= row->ranks;
		row->overlap_ns /= row->ranks;
		row->idle_ns /= row->ranks;
	}
	rs_overlap_sort(section);
	RS_CLEAR(survey.exposure_times);
	rs_map_fini(&survey.rank_numbers);
	rs_map_fini(&survey.step_numbers);
	rs_map_fini(&survey.exposure_numbers);
}

void rs_overlap_fini(struct rs_overlap *section)
{
	RS_CLEAR(section->ranks);
	RS_CLEAR(section->steps);
	RS_CLEAR(section->exposures);
}
