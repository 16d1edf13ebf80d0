/* Accounts for the time, nominates candidates, prices them, and lists what is worth telling. */
#include "analysis/losses.h"

#include <math.h>
#include <string.h>

#include "analysis/losses/candidates.h"

/* A replay that misses the recorded run by more than this has the wrong edges. */
#define MOST_REPLAY_ERROR 0.02

const char *rs_loss_kind_name(enum rs_loss_kind kind)
{
	static const char *const names[] = { "straggler",     "stage",  "imbalance",
					     "input",         "pause",  "slowdown",
					     "communication", "bubble", "unexplained" };

	return kind == RS_LOSS_RESTART ? "restart" : names[kind];
}

const char *rs_cause_name(enum rs_cause cause)
{
	static const char *const names[] = { "unknown", "host", "gpu", "network" };

	return names[cause];
}

static void take_accounts(struct rs_losses *result, const struct rs_graph *graph)
{
	int64_t began_ns = INT64_MAX, stepping_ns = RS_NO_TIME;

	result->has_steps = graph->has_steps;
	result->first_step = graph->first_step;
	result->step_count = graph->step_count;
	result->rank_count = graph->ranks.count;
	result->total_ns = graph->total_ns;
	result->ranks = RS_NEW(int32_t, graph->ranks.count);
	RS_EACH(own, graph->ranks) {
		result->ranks[own - graph->ranks.items] = own->rank->rank;
		result->has_other_hosts |= own->rank->host != graph->ranks.items->rank->host;
		began_ns = RS_MIN(began_ns, own->rank->began_ns);
		stepping_ns = RS_MAX(stepping_ns, own->bounds_ns[0]);
	}
	if (graph->has_steps && graph->first_step <= 1 && began_ns != RS_NO_TIME)
		result->start_up_ns = (double)rs_elapsed_ns(began_ns, stepping_ns);
	for (size_t step = 0; step < graph->step_count; step++)
		for (int part = 0; part < RS_PART_COUNT; part++)
			result->parts_ns[part] += graph->parts_ns[step][part];
}

static struct rs_loss *add_loss(struct rs_losses *result, enum rs_loss_kind kind, double share,
				bool is_masked)
{
	struct rs_loss *loss = RS_PUSH(result->losses);

	*loss = (struct rs_loss){ kind,
				  .share = share,
				  .is_masked = is_masked,
				  .delay = RS_NO_DELAY,
				  .stage = RS_NONE,
				  .ratio = NAN };
	return loss;
}

static struct rs_straggler *add_straggler(struct rs_losses *result, const struct rs_rank *rank,
					  double share, bool is_masked)
{
	struct rs_straggler *straggler = RS_PUSH(result->stragglers);

	*straggler = (struct rs_straggler){ rank->rank,
					    rank->host,
					    share,
					    is_masked,
					    result->has_steps ? (1 - share) * result->total_ns /
									(double)result->step_count
							      : NAN,
					    RS_NO_DELAY };
	return straggler;
}

/* A window keeps smaller ones too, as the whole job's share may be larger. */
static double least_named_share(const struct rs_graph *graph)
{
	return graph->model->is_window ? RS_LEAST_SHARE : RS_WORTH_SHARE;
}

static void list_stage(struct rs_losses *result, const struct rs_candidates *found,
		       const struct rs_suspect *suspect)
{
	const struct rs_cohort *cohort = &found->graph->cohorts.items[suspect->cohort];
	struct rs_loss *loss = add_loss(result, RS_LOSS_STAGE, suspect->share, suspect->is_masked);

	RS_EACH(place, cohort->places)
		*RS_PUSH(loss->ranks) = result->ranks[*place];
	rs_describe_delay(found, RS_LOSS_STAGE, suspect, &loss->delay);
	loss->stage = found->graph->is_pipeline ? cohort->stage : RS_NONE;
	loss->ratio = 1 + loss->delay.each_ns / found->cohorts[suspect->cohort].usual_ns;
}

static int compare_ranks(const void *left, const void *right)
{
	return RS_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

/* Lists all late ranks as one loss, with the cause and the place of the worst of them. */
static void list_suspects(struct rs_losses *result, const struct rs_candidates *found,
			  const struct rs_prices *prices)
{
	const struct rs_graph *graph = found->graph;
	const struct rs_suspect *worst = NULL;
	RS_ARRAY(int32_t) late = { 0 };

	RS_EACH(suspect, found->suspects) {
		const struct rs_cohort *cohort = &graph->cohorts.items[suspect->cohort];
		if (suspect->share < least_named_share(graph))
			continue;
		if (suspect->kind == RS_LOSS_STAGE)
			list_stage(result, found, suspect);
		if (suspect->place == RS_NONE && cohort->places.count > 1)
			continue;
		uint32_t place =
			suspect->place == RS_NONE ? cohort->places.items[0] : suspect->place;
		struct rs_straggler *straggler = add_straggler(
			result, graph->ranks.items[place].rank, suspect->share, suspect->is_masked);
		rs_describe_delay(found, suspect->kind, suspect, &straggler->delay);
		if (suspect->kind != RS_LOSS_STRAGGLER)
			continue;
		*RS_PUSH(late) = straggler->rank;
		worst = !worst || suspect->share > worst->share ? suspect : worst;
	}
	if (!worst)
		return;
	struct rs_loss *loss =
		add_loss(result, RS_LOSS_STRAGGLER,
			 late.count > 1 ? prices->shares[RS_LOSS_STRAGGLER] : worst->share,
			 late.count > 1 ? prices->is_masked[RS_LOSS_STRAGGLER] : worst->is_masked);
	RS_SORT(late, compare_ranks);
	memcpy(&loss->ranks, &late, sizeof late);
	rs_describe_delay(found, RS_LOSS_STRAGGLER, worst, &loss->delay);
	RS_EACH(straggler, result->stragglers)
		loss->delay.from_step = RS_MIN(loss->delay.from_step, straggler->delay.from_step);
	result->late_ranks_share = late.count > 1 ? loss->share : NAN;
}

static struct rs_condition find_slow_port(const struct rs_graph *graph, const struct rs_loss *loss)
{
	const int64_t *bounds_ns = graph->ranks.items->bounds_ns;
	struct rs_intervals when = {
		&(struct rs_interval){ bounds_ns[0], bounds_ns[graph->step_count] }, 1, 1
	};
	struct rs_condition found = { 0 };

	RS_EACH(number, loss->ranks) {
		const struct rs_rank *rank = rs_attempt_rank(&graph->attempt, *number);
		if (rank && !found.sorts)
			found = rs_find_condition(&graph->attempt, rank, &when, RS_SLOW_NETWORK, 0);
	}
	return found;
}

/* A slow route that singles no rank out is a loss to communication, of its group's members. */
static void list_links(struct rs_losses *result, const struct rs_candidates *found)
{
	RS_EACH(link, found->links) {
		if (link->share < least_named_share(found->graph))
			continue;
		bool has_rank = link->place != RS_NONE;
		struct rs_loss *loss =
			add_loss(result, has_rank ? RS_LOSS_STRAGGLER : RS_LOSS_COMMUNICATION,
				 link->share, false);
		loss->route = link->route;
		loss->delay.cause = RS_CAUSE_NETWORK;
		if (has_rank) {
			struct rs_straggler *straggler =
				add_straggler(result, found->graph->ranks.items[link->place].rank,
					      link->share, false);
			straggler->route = link->route;
			straggler->delay.cause = RS_CAUSE_NETWORK;
			*RS_PUSH(loss->ranks) = straggler->rank;
		}
		for (int32_t i = 0; !has_rank && link->route.group && i < link->route.group->size;
		     i++)
			if (link->route.group->members[i] >= 0)
				*RS_PUSH(loss->ranks) = link->route.group->members[i];
		RS_SORT(loss->ranks, compare_ranks);
		loss->delay.condition = find_slow_port(found->graph, loss);
		if (has_rank)
			result->stragglers.items[result->stragglers.count - 1].delay.condition =
				loss->delay.condition;
	}
}

/* Those that came last twice as often as chance would have it, or else the one that did most. */
static void name_last_comers(struct rs_loss *loss, const struct rs_graph *graph)
{
	uint64_t all = 0, most = 0;

	RS_EACH(own, graph->ranks) {
		all += own->came_last;
		most = RS_MAX(most, own->came_last);
	}
	RS_EACH(own, graph->ranks)
		if (most &&
		    (own->came_last == most || own->came_last * graph->ranks.count >= 2 * all))
			*RS_PUSH(loss->ranks) = own->rank->rank;
}

/* What slow routes claim is taken off communication, so that no time is listed twice. */
static void list_whole_job(struct rs_losses *result, const struct rs_candidates *found,
			   const struct rs_prices *prices)
{
	double routes_share = 0;

	RS_EACH(loss, result->losses)
		routes_share += loss->route.slowdown > 0 ? loss->share : 0;
	for (enum rs_loss_kind kind = RS_LOSS_IMBALANCE; kind < RS_LOSS_KIND_COUNT; kind++) {
		double share =
			prices->shares[kind] - (kind == RS_LOSS_COMMUNICATION ? routes_share : 0);
		if (found->graph->model->is_window ? share <= 0 : share < RS_LEAST_SHARE)
			continue;
		struct rs_loss *loss = add_loss(result, kind, share, prices->is_masked[kind]);
		rs_describe_delay(found, kind, NULL, &loss->delay);
		if (kind == RS_LOSS_UNEXPLAINED)
			name_last_comers(loss, found->graph);
	}
}

static int compare_losses(const void *left, const void *right)
{
	const struct rs_loss *a = left, *b = right;

	return a->share != b->share ? RS_COMPARE(b->share, a->share) : RS_COMPARE(a->kind, b->kind);
}

static int compare_stragglers(const void *left, const void *right)
{
	const struct rs_straggler *a = left, *b = right;

	if (a->is_masked != b->is_masked)
		return RS_COMPARE(a->is_masked, b->is_masked);
	return a->share != b->share ? RS_COMPARE(b->share, a->share) : RS_COMPARE(a->rank, b->rank);
}

const struct rs_loss *rs_losses_worst_fault(const struct rs_losses *result)
{
	RS_EACH(loss, result->losses)
		if (rs_loss_is_fault(loss))
			return loss;
	return NULL;
}

static bool is_clear(const struct rs_losses *result)
{
	return !rs_losses_worst_fault(result) && result->curable_share < RS_DOUBTFUL_SHARE &&
	       result->light_share < RS_DOUBTFUL_SHARE &&
	       result->parts_ns[RS_PART_REMAINDER] < RS_DOUBTFUL_SHARE * result->total_ns &&
	       result->parts_ns[RS_PART_HOST] < RS_DOUBTFUL_SHARE * result->total_ns;
}

/* Where most ranks are slow alike, only the waiting of the few others shows it. */
static double price_light_ranks(const struct rs_losses *result, const struct rs_graph *graph)
{
	/*
	 * Fewer than this share of the ranks set no standard. A pipeline's stages differ by design.
	 */
	const double least_share = 0.125;
	double share = (double)result->light_ranks.count / (double)result->rank_count;

	return graph->is_pipeline || !result->light_ranks.count
		       ? result->idle_share
		       : result->idle_share / fmax(share, least_share);
}

static void list_losses(struct rs_losses *result, const struct rs_candidates *found,
			const struct rs_prices *prices)
{
	result->communication_share = prices->shares[RS_LOSS_COMMUNICATION];
	result->curable_share = prices->curable_share;
	result->idle_share = prices->idle_share;
	for (size_t place = 0; place < result->rank_count; place++)
		if (found->is_light[place])
			*RS_PUSH(result->light_ranks) = result->ranks[place];
	result->light_share = price_light_ranks(result, found->graph);
	list_suspects(result, found, prices);
	list_links(result, found);
	list_whole_job(result, found, prices);
	if (!found->graph->model->is_window)
		rs_losses_conclude(result);
}

static void release_candidates(struct rs_candidates *found)
{
	for (size_t i = 0; i < found->graph->cohorts.count; i++) {
		free(found->cohorts[i].loader_ns);
		free(found->cohorts[i].level_ns);
		free(found->cohorts[i].spike_ns);
	}
	RS_EACH(suspect, found->suspects)
		free(suspect->excess_ns);
	RS_EACH(link, found->links)
		free(link->saved_ns);
	for (int kind = 0; kind < RS_LOSS_KIND_COUNT; kind++)
		free(found->costs_ns[kind]);
	RS_CLEAR(found->suspects);
	RS_CLEAR(found->links);
	free(found->cohorts);
	free(found->suspect_of);
	free(found->is_light);
	free(found->step_kinds);
	free(found->transfer_shares);
}

void rs_losses_init(struct rs_losses *result, const struct rs_arrivals *arrivals)
{
	struct rs_graph graph;
	struct rs_candidates found = { &graph };
	struct rs_prices prices;

	*result = (struct rs_losses){ rs_graph_init(&graph, arrivals),
				      NAN,
				      .start_up_ns = NAN,
				      .late_ranks_share = NAN,
				      .communication_share = NAN,
				      .curable_share = NAN };
	result->attempt = graph.attempt.number;
	if (!result->fault) {
		take_accounts(result, &graph);
		rs_find_suspects(&found);
		rs_find_slow_steps(&found);
		rs_find_slow_links(&found);
		rs_price_candidates(&found, &prices);
		result->replay_error = prices.replay_error;
		result->is_reproduced = fabs(prices.replay_error) <= MOST_REPLAY_ERROR;
		if (result->is_reproduced)
			list_losses(result, &found, &prices);
		release_candidates(&found);
		result->late_ns = found.late_ns;
		result->step_parts_ns = graph.parts_ns;
		graph.parts_ns = NULL;
	}
	rs_graph_fini(&graph);
}

static void release_delay(struct rs_delay *delay)
{
	RS_CLEAR(delay->steps);
	rs_profile_fini(&delay->profile);
}

void rs_losses_conclude(struct rs_losses *result)
{
	size_t losses = 0, stragglers = 0;

	RS_EACH(loss, result->losses) {
		bool names_ranks = loss->kind <= RS_LOSS_STAGE || loss->route.slowdown > 0;
		if (loss->share >= (names_ranks ? RS_WORTH_SHARE : RS_LEAST_SHARE)) {
			result->losses.items[losses++] = *loss;
		} else {
			RS_CLEAR(loss->ranks);
			release_delay(&loss->delay);
		}
	}
	RS_EACH(straggler, result->stragglers)
		if (straggler->share >= RS_WORTH_SHARE)
			result->stragglers.items[stragglers++] = *straggler;
		else
			release_delay(&straggler->delay);
	result->losses.count = losses;
	result->stragglers.count = stragglers;
	RS_SORT(result->losses, compare_losses);
	RS_SORT(result->stragglers, compare_stragglers);
	result->is_clear = result->is_reproduced && is_clear(result);
}

void rs_losses_fini(struct rs_losses *result)
{
	RS_EACH(loss, result->losses) {
		RS_CLEAR(loss->ranks);
		release_delay(&loss->delay);
	}
	RS_EACH(straggler, result->stragglers)
		release_delay(&straggler->delay);
	RS_CLEAR(result->light_ranks);
	RS_CLEAR(result->losses);
	RS_CLEAR(result->stragglers);
	free(result->step_parts_ns);
	free(result->ranks);
	free(result->late_ns);
}

double rs_losses_late_ns(const struct rs_losses *result, int32_t rank, uint64_t step)
{
	if (result->rank_count < 2 || step - result->first_step >= result->step_count)
		return NAN;
	const int32_t *found =
		bsearch(&rank, result->ranks, result->rank_count, sizeof rank, compare_ranks);
	return found ? result->late_ns[(size_t)(found - result->ranks) * result->step_count + step -
				       result->first_step]
		     : NAN;
}
