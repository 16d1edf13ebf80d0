/*
 * A step's nth call of a kind is one slot, on every rank of a cohort and in every step. Its many
 * samples show what one cannot: how long its work usually is, and whether that needs the operation
 * before it or runs beside it.
 */
#include <math.h>
#include <string.h>

#include "analysis/graph/build.h"
#include "base/parallel.h"
#include "base/stats.h"
#include "model/ends.h"

enum {
	SAMPLED_RANKS = 8,
	LATEST_RANKS = 2, /* of those: no queue hides the work of the ranks that wait least */
	SAMPLED_STEPS = 40,
	SAMPLED_OPS = 1 << 13, /* of a rank, unless its steps are so long that three have more */
	FEWEST_STEPS = 3,
	LEAST_FREEDOM = 8, /* for a slope */
	ROUNDS = 3, /* what overlaps; then the work that shows; then the work that is hidden */
};

#define NOISE_SIGMAS 3
/* This share of the samples is no accident. */
#define TELLING_SHARE 0.1

struct sample {
	uint32_t slot, rank;
	uint64_t pair; /* the calls before and here */
	float work_ns, earlier_work_ns, pace;
	float busy_ns; /* from the start of the operation before to its end */
	float gap_ns;  /* from that start to this one's */
	bool is_queued, is_passing, is_first, is_host_paced, follows_receive, runs_apart;
};

struct learning {
	const struct rs_graph *graph;
	struct rs_cohort *cohort;
	uint32_t places[SAMPLED_RANKS];
	size_t rank_count;
	RS_ARRAY(size_t) steps;
	RS_ARRAY(struct sample) samples;
	struct sample *sorted; /* by slot, then rank */
	size_t *ends;          /* of each slot's samples there */
	double *scratch;
};

static bool is_chosen(const struct learning *learning, uint32_t place)
{
	for (size_t i = 0; i < learning->rank_count; i++)
		if (learning->places[i] == place)
			return true;
	return false;
}

static void choose_ranks(struct learning *learning)
{
	const struct rs_graph_rank *ranks = learning->graph->ranks.items;
	const struct rs_cohort *cohort = learning->cohort;
	size_t count = cohort->places.count, spread = SAMPLED_RANKS - LATEST_RANKS;

	for (size_t i = 0; i < RS_MIN(count, spread); i++)
		learning->places[learning->rank_count++] =
			cohort->places.items[count > spread ? i * count / spread : i];
	while (learning->rank_count < RS_MIN(count, SAMPLED_RANKS)) {
		uint32_t latest = RS_NONE;
		RS_EACH(place, cohort->places)
			if (!is_chosen(learning, *place) &&
			    (latest == RS_NONE ||
			     ranks[*place].in_collectives_ns < ranks[latest].in_collectives_ns))
				latest = *place;
		learning->places[learning->rank_count++] = latest;
	}
}

/* Evenly, but not at a fixed distance, which something periodic would always hit or miss. */
static void choose_steps(struct learning *learning)
{
	const uint32_t *first_ops = learning->graph->ranks.items[learning->places[0]].first_ops;
	size_t all = learning->graph->step_count;
	size_t fitting = SAMPLED_OPS * all / (first_ops[all] - first_ops[0] + 1);
	size_t count = RS_MIN(all, RS_MAX(RS_MIN(fitting, SAMPLED_STEPS), FEWEST_STEPS));

	for (size_t i = 0; i < count; i++) {
		size_t first = i * all / count, end = (i + 1) * all / count;
		*RS_PUSH(learning->steps) = first + rs_hash_mix(0, i) % (end - first);
	}
}

/* Each kind of call gets as many slots as any sampled step has calls of it. */
static void lay_out_slots(struct learning *learning)
{
	struct rs_map numbers = { 0 };
	struct tally {
		uint64_t kind, now, most;
	};
	RS_ARRAY(struct tally) tallies = { 0 };
	size_t total = 0;

	for (size_t i = 0; i < learning->rank_count; i++) {
		const struct rs_graph_rank *own =
			&learning->graph->ranks.items[learning->places[i]];
		RS_EACH(step, learning->steps) {
			RS_EACH(tally, tallies)
				tally->now = 0;
			for (size_t op = own->first_ops[*step]; op < own->first_ops[*step + 1];
			     op++) {
				uint64_t kind = rs_graph_kind_of_call(
					learning->graph,
					rs_op_call(own->rank, &own->rank->ops.items[op]));
				size_t number = rs_map_number(&numbers, kind);
				if (number >= tallies.count)
					*RS_PUSH(tallies) = (struct tally){ kind };
				struct tally *tally = &tallies.items[number];
				tally->now++;
				tally->most = RS_MAX(tally->most, tally->now);
			}
		}
	}
	RS_EACH(tally, tallies) {
		size_t count = RS_MIN(tally->most, RS_NO_SLOT - total);
		*rs_map_at(&learning->cohort->first_slots, tally->kind) = total << 32 | count;
		total += count;
	}
	learning->cohort->slots.items = RS_NEW(struct rs_slot_norm, total);
	learning->cohort->slots.count = learning->cohort->slots.capacity = total;
	RS_CLEAR(tallies);
	rs_map_fini(&numbers);
}

/* Whether op began before the earlier one can have ended. A host may record an end too late. */
static bool passes(const struct rs_graph *graph, const struct rs_rank *rank, const struct rs_op *op,
		   const struct rs_op *earlier)
{
	size_t instance = rs_op_instance(rank, earlier);
	int64_t over_ns = rs_op_time_is(earlier, RS_NEVER_LATE_END) ? earlier->end_ns : RS_NO_TIME;

	if (instance != RS_NO_INSTANCE && rs_kind_synchronizes(rs_op_call(rank, earlier)->kind))
		over_ns = RS_MAX(over_ns, graph->arrivals->by_instance[instance].last_ns -
						  graph->clock_error_ns);
	return op->start_ns + RS_MAX(RS_TOUCHING_NS, rs_end_slack_ns(earlier)) < over_ns;
}

static uint64_t pair_of(const struct rs_rank *rank, const struct rs_op *op,
			const struct rs_op *earlier)
{
	const struct rs_call *a = rs_op_call(rank, earlier), *b = rs_op_call(rank, op);

	return rs_hash_mix(rs_hash_mix((uintptr_t)a->site, (uintptr_t)b->site),
			   (uint64_t)(a->group == b->group) << 16 | (uint64_t)a->kind << 8 |
				   b->kind);
}

static void read_samples(struct learning *learning, uint32_t rank, size_t step)
{
	const struct rs_graph_rank *own = &learning->graph->ranks.items[learning->places[rank]];
	const struct rs_op *earlier = NULL;
	double paced_ns = 0, typical_ns = 0;
	float earlier_work_ns = 0;

	for (size_t i = own->first_ops[step]; i < own->first_ops[step + 1]; i++) {
		const struct rs_node *node = &own->nodes[i];
		const struct rs_op *op = &own->rank->ops.items[i], *before = earlier;
		if (!(node->flags & RS_NODE_TIMED))
			continue;
		earlier = node->flags & RS_NODE_BATCHED && before && before->end_ns > op->end_ns
				  ? before
				  : op;
		if (node->slot == RS_NO_SLOT || node->flags & (RS_NODE_BATCHED | RS_NODE_UNSEEN))
			continue;
		struct sample *sample = RS_PUSH(learning->samples);
		*sample = (struct sample){ node->slot,
					   rank,
					   .work_ns = rs_node_work_ns(node),
					   .earlier_work_ns = earlier_work_ns,
					   .pace = typical_ns > 0 && paced_ns > 0
							   ? (float)(paced_ns / typical_ns)
							   : 1,
					   .is_queued = node->flags & RS_NODE_QUEUED,
					   .is_first = !before,
					   .is_host_paced = !rs_node_shows_gpu_pace(node, op) };
		if (before) {
			sample->follows_receive = rs_op_call(own->rank, before)->kind == RS_RECV;
			/* A host's gaps vary with the scheduler, and show no work beside an
			 * operation. */
			sample->runs_apart = !rs_op_time_is(before, RS_BY_HOST) &&
					     rs_calls_run_apart(rs_op_call(own->rank, op),
								rs_op_call(own->rank, before));
			sample->pair = pair_of(own->rank, op, before);
			sample->busy_ns = (float)(before->end_ns - before->start_ns);
			sample->gap_ns = (float)(op->start_ns - before->start_ns);
			sample->is_passing = passes(learning->graph, own->rank, op, before);
		}
		const struct rs_slot_norm *slot = &learning->cohort->slots.items[node->slot];
		if (slot->sets_pace && rs_node_shows_gpu_pace(node, op)) {
			paced_ns += sample->work_ns;
			typical_ns += slot->typical_ns;
		}
		earlier_work_ns = sample->work_ns;
	}
}

static void sort_samples(struct learning *learning)
{
	size_t slots = learning->cohort->slots.count, *ends = learning->ends;

	learning->sorted =
		rs_resize(learning->sorted, learning->samples.count + 1, sizeof(struct sample));
	learning->scratch =
		rs_resize(learning->scratch, learning->samples.count + 1, sizeof(double));
	memset(ends, 0, (slots + 1) * sizeof *ends);
	RS_EACH(sample, learning->samples)
		ends[sample->slot + 1]++;
	for (size_t slot = 0; slot < slots; slot++)
		ends[slot + 1] += ends[slot];
	RS_EACH(sample, learning->samples)
		learning->sorted[ends[sample->slot]++] = *sample;
}

struct samples {
	const struct sample *items;
	size_t count;
};

static struct samples samples_of(const struct learning *learning, size_t slot)
{
	size_t first = slot ? learning->ends[slot - 1] : 0;

	return (struct samples){ learning->sorted + first, learning->ends[slot] - first };
}

/* Takes the first rank's samples off the rest. */
static struct samples next_rank(struct samples *rest)
{
	struct samples own = { rest->items, 0 };

	while (own.count < rest->count && own.items[own.count].rank == own.items[0].rank)
		own.count++;
	*rest = (struct samples){ rest->items + own.count, rest->count - own.count };
	return own;
}

static bool touches(const struct sample *sample)
{
	return sample->gap_ns - sample->busy_ns < RS_TOUCHING_NS;
}

static bool is_seen_to_pass(struct samples samples)
{
	size_t passing = 0;

	RS_EACH(sample, samples)
		passing += sample->is_passing;
	return passing > 1 || (double)passing >= TELLING_SHARE * (double)samples.count;
}

/*
 * Whether the earlier operation hides the slot's work: in some samples the slot starts as soon as
 * that operation ends, while others show that the slot has work to do.
 */
static bool is_seen_to_hide(struct samples samples, double *scratch)
{
	size_t apart = 0, hiding = 0;

	RS_EACH(sample, samples)
		if (!sample->is_first && sample->gap_ns - sample->busy_ns > 10 * RS_TOUCHING_NS)
			scratch[apart++] = sample->gap_ns - sample->busy_ns;
	double work_ns = rs_median(scratch, apart);
	RS_EACH(sample, samples)
		hiding += !sample->is_first && touches(sample) && sample->busy_ns > work_ns / 2;
	return (double)RS_MIN(hiding, apart) >= TELLING_SHARE * (double)samples.count;
}

/*
 * Of x, the earlier operation's duration; y, the gap between the starts; and w, the earlier work.
 */
struct moments {
	double xx, xw, ww, xy, wy, yy, freedom;
	double beside,
		behind; /* pairs of like steps in which the gap was steadier, or the rest after x */
};

static void add_stratum(struct moments *sums, struct samples samples, bool is_host_paced)
{
	double n = 0, mean_x = 0, mean_w = 0, mean_y = 0;

	RS_EACH(sample, samples)
		if (!sample->is_first && !touches(sample) &&
		    sample->is_host_paced == is_host_paced) {
			n++;
			mean_x += sample->busy_ns;
			mean_w += sample->earlier_work_ns;
			mean_y += sample->gap_ns;
		}
	RS_EACH(sample, samples)
		if (!sample->is_first && !touches(sample) &&
		    sample->is_host_paced == is_host_paced) {
			double x = sample->busy_ns - mean_x / n, y = sample->gap_ns - mean_y / n;
			double w = sample->earlier_work_ns - mean_w / n;
			*sums = (struct moments){ sums->xx + x * x, sums->xw + x * w,
						  sums->ww + w * w, sums->xy + x * y,
						  sums->wy + w * y, sums->yy + y * y,
						  sums->freedom,    sums->beside,
						  sums->behind };
		}
	sums->freedom += fmax(n - 1, 0);
}

/*
 * A rank that slows down works more and waits less, which mimics a slope of 0. Like steps do not.
 */
static void compare_like_steps(struct moments *sums, struct samples own)
{
	for (size_t i = 1; i < own.count; i++) {
		const struct sample *a = &own.items[i - 1], *b = &own.items[i];
		float gap_ns = b->gap_ns - a->gap_ns, rest_ns = gap_ns - (b->busy_ns - a->busy_ns);
		if (a->is_first || touches(a) || touches(b) ||
		    fabsf(b->earlier_work_ns - a->earlier_work_ns) >
			    TELLING_SHARE * a->earlier_work_ns)
			continue;
		sums->beside += fabsf(gap_ns) < fabsf(rest_ns);
		sums->behind += fabsf(gap_ns) > fabsf(rest_ns);
	}
}

/* Each rank's samples count around their own means, and apart where the host set the pace. */
static void add_moments(struct moments *sums, struct samples samples)
{
	for (struct samples rest = samples; rest.count;) {
		struct samples own = next_rank(&rest);
		compare_like_steps(sums, own);
		add_stratum(sums, own, false);
		add_stratum(sums, own, true);
	}
}

enum dependence {
	UNDECIDED,
	DEPENDS,
	INDEPENDENT
};

/*
 * Work that needs an operation starts as much later as that takes longer: a slope of 1. Work beside
 * it does not. The earlier work is held equal, as a light step has both less work and more waiting.
 */
static enum dependence judge_slope(const struct moments *sums)
{
	double ww = sums->ww + 1;
	double xx = sums->xx - sums->xw * sums->xw / ww, xy = sums->xy - sums->xw * sums->wy / ww;
	double yy = sums->yy - sums->wy * sums->wy / ww;

	if (xx <= 0 || sums->freedom < LEAST_FREEDOM)
		return UNDECIDED;
	double slope = xy / xx, error = sqrt(fmax(yy - slope * xy, 0) / (sums->freedom - 2) / xx);
	if (slope - NOISE_SIGMAS * error > 0.75)
		return DEPENDS;
	return sums->beside >= sums->behind && fabs(slope) < 0.5 && 1 - slope > NOISE_SIGMAS * error
		       ? INDEPENDENT
		       : UNDECIDED;
}

/*
 * A slot's own slope goes first. Failing that, slots between the same two calls, such as a backward
 * pass's buckets, pool their samples. What was received is needed, unless it is seen not to be.
 */
static void learn_overlaps(struct learning *learning)
{
	struct rs_cohort *cohort = learning->cohort;
	struct moments *pooled = RS_NEW(struct moments, cohort->slots.count);
	struct rs_map pairs = { 0 };

	for (size_t slot = 0; slot < cohort->slots.count; slot++)
		if (samples_of(learning, slot).count)
			add_moments(&pooled[rs_map_number(
					    &pairs, samples_of(learning, slot).items[0].pair)],
				    samples_of(learning, slot));
	for (size_t slot = 0; slot < cohort->slots.count; slot++) {
		struct samples samples = samples_of(learning, slot);
		struct moments own = { 0 };
		add_moments(&own, samples);
		if (!samples.count || judge_slope(&own) == DEPENDS)
			continue;
		const struct moments *pool = &pooled[rs_map_number(&pairs, samples.items[0].pair)];
		bool is_inferred =
			is_seen_to_hide(samples, learning->scratch) ||
			(!samples.items[0].follows_receive && judge_slope(pool) == INDEPENDENT);
		/*
		 * With no steps, a slot mixes places in the program, which would pass for either.
		 */
		cohort->slots.items[slot].overlaps =
			is_seen_to_pass(samples) || (is_inferred && learning->graph->has_steps);
	}
	rs_map_fini(&pairs);
	free(pooled);
}

/* Where there are too few steps to judge a slot, it goes by the one before, if that is like it. */
static void spread_overlaps(struct learning *learning)
{
	struct rs_slot_norm *slots = learning->cohort->slots.items;

	if (!learning->graph->has_steps ||
	    learning->steps.count * learning->rank_count >= LEAST_FREEDOM + learning->rank_count)
		return;
	for (size_t slot = 1; slot < learning->cohort->slots.count; slot++) {
		struct samples own = samples_of(learning, slot),
			       before = samples_of(learning, slot - 1);
		slots[slot].overlaps |= slots[slot - 1].overlaps && own.count &&
					own.items[0].pair == before.items[0].pair;
	}
}

/* By the lower median over ranks, which a slow rank does not move even if it is one of two. */
static void learn_work(struct rs_slot_norm *slot, struct samples samples, double *scratch)
{
	double medians[SAMPLED_RANKS] = { 0 }, deviations[SAMPLED_RANKS] = { 0 };
	size_t ranks = 0;

	for (struct samples rest = samples; rest.count; ranks++) {
		struct samples own = next_rank(&rest);
		for (size_t i = 0; i < own.count; i++)
			scratch[i] = own.items[i].work_ns;
		medians[ranks] = rs_quantile(scratch, own.count, 0.5);
		for (size_t i = 0; i < own.count; i++)
			scratch[i] = fabs(scratch[i] - medians[ranks]);
		deviations[ranks] = rs_median(scratch, own.count);
	}
	slot->typical_ns = ranks ? (float)rs_quantile(medians, ranks, 0.5) : 0;
	slot->least_ns = ranks ? (float)fmax(rs_quantile(medians, ranks, 0), 1) : 0;
	slot->limit_ns =
		slot->typical_ns +
		(ranks ? (float)(NOISE_SIGMAS / RS_MAD_SIGMAS * rs_quantile(deviations, ranks, 0.5))
		       : 0);
}

/* If every sample was queued, the slot's work is at most the shortest gap between the starts. */
static void learn_queued_work(struct rs_slot_norm *slot, struct samples samples, double *scratch)
{
	double least_ns = INFINITY;
	size_t shown = 0;

	RS_EACH(sample, samples)
		if (sample->is_queued)
			least_ns = fmin(least_ns, sample->gap_ns / sample->pace);
		else
			scratch[shown++] = sample->work_ns / sample->pace;
	slot->sets_pace = shown == samples.count && slot->typical_ns > 0;
	slot->queued_ns = shown           ? (float)rs_median(scratch, shown)
			  : samples.count ? (float)least_ns
					  : 0;
}

/*
 * Work beside an operation of another stream, and then a wait for it, as with async_op=True. The
 * work shows only on ranks where it is the longer, and the quickest of them is the measure. 0 if
 * the slot is not like that: it passes the operation, never follows it at once, or may have no
 * work.
 */
static float learn_joined_work(struct samples samples, double *scratch)
{
	double least_ns = INFINITY, hidden = 0, bare = 0;

	for (struct samples rest = samples; rest.count;) {
		struct samples own = next_rank(&rest);
		size_t shown = 0;
		RS_EACH(sample, own) {
			if (!sample->runs_apart || sample->is_passing)
				return 0;
			if (!sample->is_host_paced &&
			    sample->gap_ns - sample->busy_ns > 10 * RS_TOUCHING_NS)
				scratch[shown++] = sample->gap_ns;
		}
		if (shown && (double)shown >= TELLING_SHARE * (double)own.count)
			least_ns = fmin(least_ns, rs_quantile(scratch, shown, 0.5));
	}
	RS_EACH(sample, samples) {
		bare += !sample->is_host_paced && sample->gap_ns < least_ns / 4;
		hidden += rs_is_soon_after(sample->gap_ns - sample->busy_ns, least_ns);
	}
	double telling = TELLING_SHARE * (double)samples.count;
	return isfinite(least_ns) && hidden >= telling && bare < telling ? (float)least_ns : 0;
}

static void find_dominant_slot(struct rs_cohort *cohort)
{
	float most_ns = 0, next_ns = 0;
	uint32_t heaviest = RS_NO_SLOT;

	RS_EACH(slot, cohort->slots) {
		next_ns = RS_MAX(next_ns, RS_MIN(most_ns, slot->typical_ns));
		heaviest = slot->typical_ns > most_ns ? (uint32_t)(slot - cohort->slots.items)
						      : heaviest;
		most_ns = RS_MAX(most_ns, slot->typical_ns);
	}
	/* A backward pass is twice a forward one, so a delay begins beyond that. */
	bool dominates = most_ns > 2.5F * next_ns;
	cohort->dominant_slot = dominates ? heaviest : RS_NO_SLOT;
	cohort->dominant_ns = dominates ? most_ns : 0;
}

static void learn_from_nodes(struct learning *learning, bool learns_overlaps)
{
	struct rs_cohort *cohort = learning->cohort;

	learning->samples.count = 0;
	for (uint32_t rank = 0; rank < learning->rank_count; rank++)
		RS_EACH(step, learning->steps)
			read_samples(learning, rank, *step);
	learning->ends = rs_resize(learning->ends, cohort->slots.count + 1, sizeof(size_t));
	sort_samples(learning);
	if (learns_overlaps) {
		learn_overlaps(learning);
		spread_overlaps(learning);
	}
	RS_EACH(slot, cohort->slots) {
		struct samples samples = samples_of(learning, (size_t)(slot - cohort->slots.items));
		learn_work(slot, samples, learning->scratch);
		learn_queued_work(slot, samples, learning->scratch);
		slot->joined_ns = learning->graph->has_steps
					  ? learn_joined_work(samples, learning->scratch)
					  : 0;
		slot->sets_pace &= !slot->joined_ns;
		slot->least_ns = learns_overlaps ? 0 : slot->least_ns; /* no queue has shown yet */
	}
	find_dominant_slot(cohort);
}

static struct learning begin_learning(const struct rs_graph *graph, size_t cohort)
{
	struct learning learning = { graph, &graph->cohorts.items[cohort] };

	choose_ranks(&learning);
	choose_steps(&learning);
	return learning;
}

static void end_learning(struct learning *learning)
{
	RS_CLEAR(learning->steps);
	RS_CLEAR(learning->samples);
	free(learning->sorted);
	free(learning->ends);
	free(learning->scratch);
}

static void learn_cohort(void *graph, size_t index)
{
	struct learning learning = begin_learning(graph, index);
	struct rs_edge_finder *finders[SAMPLED_RANKS] = { 0 };

	lay_out_slots(&learning);
	for (size_t rank = 0; rank < learning.rank_count; rank++)
		finders[rank] = rs_edge_finder_create(graph, learning.places[rank]);
	for (int round = 0; round < ROUNDS; round++) {
		for (uint32_t rank = 0; rank < learning.rank_count; rank++)
			RS_EACH(step, learning.steps)
				rs_edge_finder_run(finders[rank], *step, *step + 1, NULL);
		learn_from_nodes(&learning, !round);
	}
	for (size_t rank = 0; rank < learning.rank_count; rank++)
		rs_edge_finder_close(finders[rank]);
	end_learning(&learning);
}

void rs_graph_learn_slots(struct rs_graph *graph)
{
	rs_parallel_for(graph->cohorts.count, learn_cohort, graph);
}

void rs_graph_relearn_work(struct rs_graph *graph)
{
	for (size_t cohort = 0; cohort < graph->cohorts.count; cohort++) {
		struct learning learning = begin_learning(graph, cohort);
		learn_from_nodes(&learning, false);
		end_learning(&learning);
	}
	RS_EACH(own, graph->ranks)
		for (size_t step = 0; step < graph->step_count; step++)
			rs_graph_sum_slots(graph, own, step);
}
