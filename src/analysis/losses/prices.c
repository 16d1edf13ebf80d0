/* Prices each candidate by replaying the job without it. */
#include <math.h>

#include "analysis/graph/replay.h"
#include "analysis/losses/candidates.h"

enum {
	MOST_ALONE = 8, /* suspects that get a replay each; the rest share one */
};

/* The bounds of a step of typical shape. A sum of medians lies below the mean, so they are
 * lopsided. */
#define LEAST_EVENED 0.9F
#define MOST_EVENED 1.5F

#define BIT(kind) (1U << (kind))

struct trial {
	unsigned kinds;
	const struct rs_suspect *only; /* of the suspects of those kinds */
};

struct pricing {
	struct rs_candidates *found;
	RS_ARRAY(struct trial) trials;
	RS_ARRAY(struct rs_replay) replays; /* beside them */
	size_t done;
};

static bool is_cured(const struct rs_candidates *found, struct trial trial, uint32_t index)
{
	const struct rs_suspect *suspect = index == RS_NONE ? NULL : &found->suspects.items[index];

	return suspect && trial.kinds & BIT(suspect->kind) &&
	       (!trial.only || trial.only == suspect);
}

/*
 * Work is dealt out as is typical, which also evens a step's microbatches. Where a delay makes the
 * step or the typical work another shape, a rank only loses what it has beyond the others.
 */
static void even_out(const struct rs_candidates *found, uint32_t place, size_t step,
		     struct rs_cure *cure)
{
	const struct rs_graph_rank *own = &found->graph->ranks.items[place];
	const struct rs_cohort_work *cohort = &found->cohorts[own->cohort];
	float work_ns = cohort->level_ns[step] + cohort->loader_ns[step] - cure->loader_ns;
	float typical_ns = own->steps[step].typical_ns;

	cure->shared_ns += cohort->spike_ns ? cohort->spike_ns[step] : 0;
	if (found->step_kinds[step] == RS_LOSS_KIND_COUNT && cure->shared_ns == 0 &&
	    cohort->loader_ns[step] < RS_WORTH_SHARE * work_ns &&
	    work_ns <= MOST_EVENED * typical_ns && work_ns >= LEAST_EVENED * typical_ns)
		cure->even_ns = work_ns;
	else if (found->step_kinds[step] == RS_LOSS_KIND_COUNT)
		cure->own_ns =
			fmaxf(rs_own_work_ns(found, place, step) - cohort->level_ns[step], 0);
	else
		cure->shared_ns += fmaxf(rs_own_work_ns(found, place, step) -
						 cohort->level_ns[step] - cure->own_ns,
					 0);
}

static struct rs_cure cure_for(const struct rs_replay *replay, uint32_t place, size_t step)
{
	const struct pricing *pricing = replay->context;
	const struct rs_candidates *found = pricing->found;
	const struct rs_graph_rank *own = &found->graph->ranks.items[place];
	const struct rs_cohort_work *cohort = &found->cohorts[own->cohort];
	struct trial trial = pricing->trials.items[replay->subject];
	bool cures_rank = is_cured(found, trial, found->suspect_of[place]);
	bool cures_cohort = is_cured(found, trial, cohort->suspect);
	struct rs_cure cure = {
		.loader_ns = trial.kinds & BIT(RS_LOSS_INPUT) ? cohort->loader_ns[step] : 0,
		.own_ns = cures_rank ? rs_excess_ns(found, found->suspect_of[place], step) : 0,
		.shared_ns = cures_cohort ? rs_excess_ns(found, cohort->suspect, step) : 0,
		.frees_host = cures_rank || cures_cohort || trial.kinds & BIT(RS_LOSS_INPUT),
	};

	if (trial.kinds & BIT(found->step_kinds[step])) {
		cure.shared_ns +=
			fmaxf(rs_plain_level_ns(found, own->cohort, step) - cohort->usual_ns, 0);
		cure.transfer_share = found->transfer_shares[step];
	}
	if (trial.kinds & BIT(RS_LOSS_COMMUNICATION))
		cure.transfer_share = 1;
	if (trial.kinds & BIT(RS_LOSS_IMBALANCE) && !found->is_light[place] &&
	    cure.own_ns == rs_excess_ns(found, found->suspect_of[place], step))
		even_out(found, place, step, &cure);
	return cure;
}

/* Returns its number. An equal trial is run once. */
static size_t add_trial(struct pricing *pricing, unsigned kinds, const struct rs_suspect *only,
			const float *saved_ns)
{
	size_t number = 0;

	while (number < pricing->trials.count &&
	       (pricing->trials.items[number].kinds != kinds ||
		pricing->trials.items[number].only != only ||
		pricing->replays.items[number].saved_ns != saved_ns))
		number++;
	if (number == pricing->trials.count) {
		*RS_PUSH(pricing->trials) = (struct trial){ kinds, only };
		*RS_PUSH(pricing->replays) =
			(struct rs_replay){ kinds ? cure_for : NULL, pricing, number, saved_ns };
	}
	return number;
}

static void run_trials(struct pricing *pricing)
{
	rs_graph_replay(pricing->found->graph, pricing->replays.items + pricing->done,
			pricing->replays.count - pricing->done);
	pricing->done = pricing->replays.count;
}

/* Against the first trial, which changes nothing. */
static double share_of(const struct pricing *pricing, size_t trial)
{
	const struct rs_replay *replays = pricing->replays.items;

	return fmin(fmax((replays[trial].gain_ns - replays[0].gain_ns) /
				 pricing->found->graph->total_ns,
			 0),
		    1);
}

/* Those that could be worth listing. Work may be uneven within a step, where no cost shows it. */
static unsigned nominate_kinds(const struct rs_candidates *found)
{
	unsigned kinds = found->graph->ranks.count > 1 ? BIT(RS_LOSS_IMBALANCE) : 0;

	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++) {
		double cost_ns = 0;
		for (size_t step = 0; found->costs_ns[kind] && step < found->graph->step_count;
		     step++)
			cost_ns += found->costs_ns[kind][step];
		kinds |= cost_ns >= RS_LEAST_SHARE * found->graph->total_ns ? BIT(kind) : 0;
	}
	return kinds;
}

/* Returns each suspect's trial, or 0 for none, in an array to free. */
static size_t *add_suspects_trials(struct pricing *pricing)
{
	const struct rs_candidates *found = pricing->found;
	size_t *trials = RS_NEW(size_t, found->suspects.count), of_kind[RS_LOSS_KIND_COUNT] = { 0 };

	RS_EACH(suspect, found->suspects)
		of_kind[suspect->kind]++;
	for (size_t round = 0; round < RS_MIN(found->suspects.count, MOST_ALONE); round++) {
		const struct rs_suspect *most = NULL;
		RS_EACH(suspect, found->suspects)
			if (!trials[suspect - found->suspects.items] &&
			    (!most || suspect->total_ns > most->total_ns))
				most = suspect;
		if (most)
			trials[most - found->suspects.items] =
				add_trial(pricing, BIT(most->kind),
					  of_kind[most->kind] > 1 ? most : NULL, NULL);
	}
	return trials;
}

/* A loss that hides behind another gains little alone, and is priced with all others cured. */
static void price_masked_kinds(struct pricing *pricing, unsigned kinds, struct rs_prices *prices)
{
	size_t trials[RS_LOSS_KIND_COUNT] = { 0 };
	double unclaimed = prices->curable_share;

	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++)
		unclaimed -= kinds & BIT(kind) ? prices->shares[kind] : 0;
	if (unclaimed < RS_WORTH_SHARE)
		return;
	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++)
		trials[kind] =
			kinds & BIT(kind) ? add_trial(pricing, kinds & ~BIT(kind), NULL, NULL) : 0;
	run_trials(pricing);
	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++) {
		double share = prices->curable_share - share_of(pricing, trials[kind]);
		if (kinds & BIT(kind) && prices->shares[kind] < RS_WORTH_SHARE &&
		    share >= RS_WORTH_SHARE) {
			prices->shares[kind] = share;
			prices->is_masked[kind] = true;
		}
	}
}

/*
 * Ranks that are equally late gain nothing alone. Each gets what its kind gains beyond the others.
 */
static void price_suspects(const struct pricing *pricing, const size_t *trials,
			   const struct rs_prices *prices)
{
	struct rs_candidates *found = pricing->found;
	double claimed[RS_LOSS_KIND_COUNT] = { 0 };

	RS_EACH(suspect, found->suspects) {
		suspect->share = share_of(pricing, trials[suspect - found->suspects.items]);
		claimed[suspect->kind] += suspect->share >= RS_WORTH_SHARE ? suspect->share : 0;
	}
	RS_EACH(suspect, found->suspects) {
		double share = fmin(prices->shares[suspect->kind] - claimed[suspect->kind],
				    suspect->total_ns / found->graph->total_ns);
		/*
		 * One that was late just once, along with another, may have waited for it unseen.
		 */
		suspect->is_masked = suspect->share < RS_WORTH_SHARE && share >= RS_WORTH_SHARE &&
				     suspect->hits > 1;
		suspect->share = suspect->is_masked ? share : suspect->share;
	}
}

void rs_price_candidates(struct rs_candidates *found, struct rs_prices *prices)
{
	const struct rs_graph *graph = found->graph;
	struct pricing pricing = { found };
	unsigned kinds = nominate_kinds(found), shown = kinds | BIT(RS_LOSS_COMMUNICATION);
	size_t alone[RS_LOSS_KIND_COUNT] = { 0 };

	add_trial(&pricing, 0, NULL, NULL);
	size_t ideal = add_trial(&pricing, shown, NULL, NULL),
	       all = add_trial(&pricing, kinds, NULL, NULL);
	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++)
		alone[kind] = add_trial(&pricing, shown & BIT(kind), NULL, NULL);
	size_t *trials = add_suspects_trials(&pricing), first_link = pricing.trials.count;
	RS_EACH(link, found->links)
		add_trial(&pricing, 0, NULL, link->saved_ns);
	run_trials(&pricing);

	*prices = (struct rs_prices){ pricing.replays.items[0].gain_ns / graph->total_ns,
				      .curable_share = share_of(&pricing, all) };
	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++)
		prices->shares[kind] = share_of(&pricing, alone[kind]);
	/* What waiting is left with every cure made. Ranks that have less to do cost nothing. */
	double least_ns = fmax(pricing.replays.items[ideal].least_waiting_ns, 0);
	prices->shares[graph->is_pipeline ? RS_LOSS_BUBBLE : RS_LOSS_UNEXPLAINED] =
		least_ns / graph->total_ns;
	prices->idle_share = (pricing.replays.items[ideal].waiting_ns - least_ns) / graph->total_ns;
	RS_EACH(link, found->links)
		link->share = share_of(&pricing, first_link++);
	price_masked_kinds(&pricing, kinds, prices);
	price_suspects(&pricing, trials, prices);
	free(trials);
	RS_CLEAR(pricing.trials);
	RS_CLEAR(pricing.replays);
}
