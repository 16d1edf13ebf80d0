/*
 * A loss's time adds up over the windows, and the window in which it cost most describes it. A
 * window cannot see that all of it is slow, so that is found here, from the windows' cured steps.
 */
#include <math.h>

#include "analysis/summary/parts.h"
#include "base/stats.h"

struct pace {
	uint64_t first_step, steps;
	double cured_step_ns;
};

/* Of the windows of one attempt that were judged alike. */
struct rs_loss_sum {
	struct rs_losses losses;
	uint64_t ops;
	struct rs_map loss_numbers, straggler_numbers;
	struct rs_map
		heaviest; /* by the key of a loss or a straggler: the most that a window gave */
	struct rs_map late_ranks,
		light_ranks; /* those ever late by much; and in how many windows */
	RS_ARRAY(struct pace) paces;
};

/* What a window's figures are multiplied by, and shifted by. */
struct adding {
	struct rs_loss_sum *sum;
	double ns;
	uint64_t shift;
};

static struct rs_loss_sum *sum_for(rs_loss_sums *sums, const struct rs_losses *window)
{
	RS_EACH(each, *sums) {
		const struct rs_losses *known = &(*each)->losses;
		if (known->attempt == window->attempt && known->fault == window->fault &&
		    known->has_steps == window->has_steps &&
		    known->is_reproduced == window->is_reproduced)
			return *each;
	}
	struct rs_loss_sum *sum = *RS_PUSH(*sums) = RS_NEW(struct rs_loss_sum, 1);
	sum->losses = (struct rs_losses){ window->fault,
					  .is_reproduced = window->is_reproduced,
					  .has_steps = window->has_steps,
					  .attempt = window->attempt,
					  .start_up_ns = window->start_up_ns,
					  .late_ranks_share = NAN };
	return sum;
}

/* Returns whether this is the heaviest window so far. */
static bool add_delay(const struct adding *adding, uint64_t key, double share,
		      struct rs_delay *delay, const struct rs_delay *own)
{
	uint64_t *heaviest_ns = rs_map_at(&adding->sum->heaviest, key),
		 ns = (uint64_t)(share * adding->ns);
	double known = isnan(delay->each_ns) ? 0 : (double)delay->steps.count,
	       added = isnan(own->each_ns) ? 0 : (double)own->steps.count;
	struct rs_delay was = *delay;
	bool is_heaviest = ns >= *heaviest_ns;

	*heaviest_ns = RS_MAX(*heaviest_ns, ns);
	if (is_heaviest)
		*delay = *own;
	delay->steps = was.steps;
	delay->profile = was.profile;
	delay->condition = delay->condition.sorts ? delay->condition
			   : was.condition.sorts  ? was.condition
						  : own->condition;
	delay->from_step = was.from_step == RS_NO_STEP && own->from_step != RS_NO_STEP &&
					   share >= RS_WORTH_SHARE
				   ? own->from_step + adding->shift
				   : was.from_step;
	if (known > 0 && added > 0)
		delay->each_ns = (known * was.each_ns + added * own->each_ns) / (known + added);
	RS_EACH(step, own->steps)
		*RS_PUSH(delay->steps) = *step + adding->shift;
	rs_profile_merge(&delay->profile, &own->profile);
	return is_heaviest;
}

static bool is_of_late_ranks(const struct rs_loss *loss)
{
	return loss->kind == RS_LOSS_STRAGGLER && !(loss->route.slowdown > 0);
}

static uint64_t key_of(const struct rs_loss *loss)
{
	const struct rs_slow_route *route = &loss->route;

	if (route->slowdown > 0)
		return rs_hash_mix(rs_hash_mix(loss->kind, (uintptr_t)route->group),
				   (uint64_t)(uint32_t)route->sender << 32 |
					   (uint32_t)route->receiver);
	return rs_hash_mix(loss->kind, loss->kind == RS_LOSS_STAGE && loss->ranks.count
					       ? (uint64_t)loss->ranks.items[0]
					       : 0);
}

static struct rs_loss *loss_like(struct rs_loss_sum *sum, const struct rs_loss *own)
{
	size_t number = rs_map_number(&sum->loss_numbers, key_of(own));

	while (sum->losses.losses.count <= number)
		*RS_PUSH(sum->losses.losses) = (struct rs_loss){ own->kind, .delay = RS_NO_DELAY,
								 .stage = RS_NONE, .ratio = NAN };
	return &sum->losses.losses.items[number];
}

static void add_loss(const struct adding *adding, const struct rs_loss *own)
{
	struct rs_loss *loss = loss_like(adding->sum, own);

	loss->share += own->share * adding->ns;
	if (!add_delay(adding, key_of(own), own->share, &loss->delay, &own->delay))
		return;
	loss->is_masked = own->is_masked;
	loss->route = own->route;
	loss->stage = own->stage;
	loss->ratio = own->ratio;
	loss->ranks.count = 0;
	RS_EACH(rank, own->ranks)
		*RS_PUSH(loss->ranks) = *rank;
}

static void add_straggler(const struct adding *adding, const struct rs_straggler *own)
{
	struct rs_loss_sum *sum = adding->sum;
	uint64_t key = ~(2 * (uint64_t)own->rank + (own->route.slowdown > 0));
	size_t number = rs_map_number(&sum->straggler_numbers, key);

	while (sum->losses.stragglers.count <= number)
		*RS_PUSH(sum->losses.stragglers) =
			(struct rs_straggler){ own->rank, own->host, .delay = RS_NO_DELAY };
	struct rs_straggler *straggler = &sum->losses.stragglers.items[number];
	straggler->share += own->share * adding->ns;
	if (add_delay(adding, key, own->share, &straggler->delay, &own->delay)) {
		straggler->is_masked = own->is_masked;
		straggler->route = own->route;
	}
}

/* Collects the ranks that the window's losses call late, which leaves out a heavy stage's. */
static void note_late_ranks(struct rs_loss_sum *sum, const struct rs_losses *window)
{
	RS_EACH(loss, window->losses)
		for (size_t i = 0; is_of_late_ranks(loss) && i < loss->ranks.count; i++)
			rs_map_at(&sum->late_ranks, (uint64_t)loss->ranks.items[i]);
	RS_EACH(straggler, window->stragglers) {
		uint64_t *is_by_much = rs_map_find(&sum->late_ranks, (uint64_t)straggler->rank);
		if (is_by_much)
			*is_by_much |= straggler->share >= RS_WORTH_SHARE;
	}
}

void rs_loss_sums_add(rs_loss_sums *sums, const struct rs_losses *window, uint64_t shift,
		      uint64_t ops)
{
	struct rs_loss_sum *sum = sum_for(sums, window);
	struct rs_losses *whole = &sum->losses;
	struct adding adding = { sum, window->total_ns,
				 window->has_steps ? shift : whole->step_count };

	sum->ops += ops;
	if (window->fault)
		return;
	whole->first_step =
		whole->step_count ? whole->first_step : window->first_step + adding.shift;
	whole->step_count += window->step_count;
	whole->total_ns += window->total_ns;
	for (int part = 0; part < RS_PART_COUNT; part++)
		whole->parts_ns[part] += window->parts_ns[part];
	whole->replay_error += window->replay_error * adding.ns;
	whole->communication_share += window->communication_share * adding.ns;
	whole->curable_share += window->curable_share * adding.ns;
	whole->idle_share += window->idle_share * adding.ns;
	whole->light_share += window->light_share * adding.ns;
	whole->has_other_hosts |= window->has_other_hosts;
	RS_EACH(loss, window->losses)
		add_loss(&adding, loss);
	RS_EACH(straggler, window->stragglers)
		add_straggler(&adding, straggler);
	note_late_ranks(sum, window);
	RS_EACH(rank, window->light_ranks)
		if (!(*rs_map_at(&sum->light_ranks, (uint64_t)*rank))++)
			*RS_PUSH(whole->light_ranks) = *rank;
	*RS_PUSH(sum->paces) = (struct pace){ window->first_step + adding.shift, window->step_count,
					      (1 - window->curable_share) * window->total_ns /
						      (double)window->step_count };
}

static int compare_steps(const void *left, const void *right)
{
	return RS_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

/* As within a window, a brief quick stretch sets no standard. */
static double quickest_pace_ns(const struct rs_loss_sum *sum)
{
	double *values = RS_NEW(double, sum->paces.count);

	for (size_t i = 0; i < sum->paces.count; i++)
		values[i] = sum->paces.items[i].cured_step_ns;
	double ns = rs_quantile(values, sum->paces.count, RS_DOUBTFUL_SHARE);
	free(values);
	return fmin(ns, sum->paces.items->cured_step_ns);
}

static void add_slow_windows(struct rs_loss_sum *sum)
{
	double least_ns = quickest_pace_ns(sum);
	struct rs_loss *loss = loss_like(sum, &(struct rs_loss){ RS_LOSS_SLOWDOWN });
	size_t kept = 0;

	RS_EACH(pace, sum->paces) {
		if (!(pace->cured_step_ns > least_ns * (1 + RS_WORTH_SHARE)))
			continue;
		loss->share += (pace->cured_step_ns - least_ns) * (double)pace->steps;
		sum->losses.curable_share += (pace->cured_step_ns - least_ns) * (double)pace->steps;
		loss->delay.from_step = RS_MIN(loss->delay.from_step, pace->first_step);
		for (uint64_t i = 0; i < pace->steps; i++)
			*RS_PUSH(loss->delay.steps) = pace->first_step + i;
	}
	RS_SORT(loss->delay.steps, compare_steps);
	RS_EACH(step, loss->delay.steps)
		if (!kept || *step != loss->delay.steps.items[kept - 1])
			loss->delay.steps.items[kept++] = *step;
	loss->delay.steps.count = kept;
	loss->delay.each_ns = loss->share / (double)kept;
}

/* Ranks that were each late for a while are one loss, even if none is worth naming alone. */
static void list_late_ranks(struct rs_loss_sum *sum, struct rs_loss *loss)
{
	double named_share = 0;

	RS_EACH(straggler, sum->losses.stragglers)
		if (straggler->share >= RS_WORTH_SHARE && !(straggler->route.slowdown > 0) &&
		    rs_map_find(&sum->late_ranks, (uint64_t)straggler->rank))
			named_share += straggler->share;
	bool takes_all = loss->share - named_share >= RS_WORTH_SHARE;
	loss->ranks.count = 0;
	RS_EACH(straggler, sum->losses.stragglers) {
		const uint64_t *was_by_much =
			rs_map_find(&sum->late_ranks, (uint64_t)straggler->rank);
		if (was_by_much && !(straggler->route.slowdown > 0) &&
		    (straggler->share >= RS_WORTH_SHARE || (takes_all && *was_by_much)))
			*RS_PUSH(loss->ranks) = straggler->rank;
	}
	RS_SORT(loss->ranks, compare_ranks);
	loss->share = loss->ranks.count > 1 ? loss->share : named_share;
	sum->losses.late_ranks_share =
		loss->ranks.count > 1 && loss->share >= RS_WORTH_SHARE ? loss->share : NAN;
}

static void turn_to_shares(struct rs_loss_sum *sum)
{
	struct rs_losses *whole = &sum->losses;
	double *shares[] = { &whole->replay_error, &whole->communication_share,
			     &whole->curable_share, &whole->idle_share, &whole->light_share };
	size_t kept = 0;

	for (size_t i = 0; i < RS_COUNT_OF(shares); i++)
		*shares[i] = whole->fault ? NAN : *shares[i] / whole->total_ns;
	RS_EACH(straggler, whole->stragglers) {
		straggler->share /= whole->total_ns;
		straggler->cured_step_ns = whole->has_steps
						   ? (1 - straggler->share) * whole->total_ns /
							     (double)whole->step_count
						   : NAN;
	}
	RS_EACH(loss, whole->losses) {
		loss->share /= whole->total_ns;
		if (is_of_late_ranks(loss))
			list_late_ranks(sum, loss);
	}
	RS_EACH(rank, whole->light_ranks)
		if (2 * *rs_map_at(&sum->light_ranks, (uint64_t)*rank) > sum->paces.count)
			whole->light_ranks.items[kept++] = *rank;
	whole->light_ranks.count = kept;
	RS_SORT(whole->light_ranks, compare_ranks);
}

static struct rs_loss_sum *choose(const rs_loss_sums *sums, int32_t attempt)
{
	struct rs_loss_sum *best = sums->items[0];

	RS_EACH(each, *sums) {
		bool is_main = (*each)->losses.attempt == attempt && (*each)->ops,
		     was_main = best->losses.attempt == attempt && best->ops;
		if (is_main != was_main ? is_main : (*each)->ops > best->ops)
			best = *each;
	}
	return best;
}

void rs_loss_sums_finish(rs_loss_sums *sums, struct rs_model *tail, struct rs_losses *result)
{
	struct rs_loss_sum *sum = choose(sums, rs_model_main_attempt(tail).number);
	uint64_t all_ops = 0;

	RS_EACH(each, *sums)
		all_ops += (*each)->losses.attempt == sum->losses.attempt ? (*each)->ops : 0;
	if (sum->losses.is_reproduced && sum->losses.has_steps)
		add_slow_windows(sum);
	turn_to_shares(sum);
	*result = sum->losses;
	sum->losses = (struct rs_losses){ 0 };
	rs_losses_conclude(result);
	if (result->is_reproduced && (double)sum->ops < (1 - RS_DOUBTFUL_SHARE) * (double)all_ops) {
		result->is_clear = false;
		rs_model_warn(tail, "partly-judged",
			      "the losses are those of %.0f%% of the operations, as the other "
			      "windows could not be replayed; look at a part with --from and --to",
			      100 * (double)sum->ops / (double)all_ops);
	}
	RS_EACH(each, *sums) {
		struct rs_map *maps[] = { &(*each)->loss_numbers, &(*each)->straggler_numbers,
					  &(*each)->heaviest, &(*each)->late_ranks,
					  &(*each)->light_ranks };
		for (size_t i = 0; i < RS_COUNT_OF(maps); i++)
			rs_map_fini(maps[i]);
		rs_losses_fini(&(*each)->losses);
		RS_CLEAR((*each)->paces);
		free(*each);
	}
	free((void *)sums->items);
	*sums = (rs_loss_sums){ 0 };
}
