/*
 * A cohort is the ranks that make the same call at the same point of the same program, in one
 * group or in its siblings. Pipeline stages are never each other's peers, so bubbles blame nobody.
 */
#include <math.h>

#include "analysis/blame/graph.h"
#include "analysis/roles.h"
#include "base/parallel.h"
#include "base/sets.h"

enum {
	MOST_SAMPLED = 15, /* peers asked for each call; their median is as good as that of all */
	FEW_OPS = 2,       /* a lane with no more only set the job up */
};

struct cohort {
	uint32_t first_seq, last_seq;
	uint32_t members, last_member;
	size_t first_sample; /* a row of `width` for each seq */
	uint32_t width;
};

struct seat {
	uint32_t cohort; /* RS_NONE for a call on no lane */
	uint32_t member;
};

struct comparison {
	struct rs_graph *graph;
	RS_ARRAY(struct cohort) cohorts;
	struct seat **seats; /* by rank and call */
	float *samples;      /* work plus one, negative if a queue hid some; 0 for none */
};

/* How many hops its messages take down to a rank that has no lower neighbour. */
static uint32_t *find_stages(const struct rs_graph *graph)
{
	uint32_t *stages = RS_NEW(uint32_t, graph->attempt.count);

	for (size_t place = 0; place < graph->attempt.count; place++) {
		const struct rs_rank *rank = &graph->attempt.items[place];
		RS_EACH(call, rank->calls) {
			if (!rs_kind_is_p2p(call->kind) || call->lane == RS_NONE ||
			    graph->model->lanes.items[call->lane].count <= FEW_OPS)
				continue;
			const struct rs_rank *peer = rs_attempt_rank(
				&graph->attempt,
				rs_group_member(&graph->model->groups.items[call->group],
						call->peer));
			uint32_t stage =
				peer && peer < rank ? stages[peer - graph->attempt.items] + 1 : 0;
			stages[place] = stage && (!stages[place] || stage < stages[place])
						? stage
						: stages[place];
		}
	}
	return stages;
}

/* Ranks that never wait for each other are different jobs, as far as blame goes. */
static size_t *find_teams(const struct rs_graph *graph)
{
	size_t *teams = rs_sets_create(graph->attempt.count),
	       *first_users = RS_NEW(size_t, graph->model->lanes.count);

	for (size_t place = 0; place < graph->attempt.count; place++)
		RS_EACH(call, graph->attempt.items[place].calls) {
			if (call->lane == RS_NONE ||
			    graph->model->lanes.items[call->lane].count <= FEW_OPS)
				continue;
			if (!first_users[call->lane])
				first_users[call->lane] = place + 1;
			rs_sets_join(teams, first_users[call->lane] - 1, place);
		}
	free(first_users);
	return teams;
}

static struct seat take_seat(struct comparison *comparison, size_t number, uint32_t place,
			     const struct rs_lane *lane)
{
	if (number >= comparison->cohorts.count)
		*RS_PUSH(comparison->cohorts) =
			(struct cohort){ .first_seq = lane->first_seq,
					 .last_seq = lane->first_seq + lane->count - 1 };
	struct cohort *cohort = &comparison->cohorts.items[number];
	if (!cohort->members || cohort->last_member != place)
		cohort->members++;
	cohort->last_member = place;
	return (struct seat){ (uint32_t)number, cohort->members - 1 };
}

static void form_cohorts(struct comparison *comparison)
{
	const struct rs_graph *graph = comparison->graph;
	uint64_t *roles = rs_lane_roles(graph->model);
	uint32_t *stages = find_stages(graph);
	size_t *teams = find_teams(graph), samples = 0;
	struct rs_map numbers = { 0 };

	for (uint32_t place = 0; place < graph->attempt.count; place++) {
		const struct rs_rank *rank = &graph->attempt.items[place];
		uint64_t kin = rs_hash_mix(rs_sets_find(teams, place), stages[place]);
		struct seat *seat = comparison->seats[place] =
			RS_NEW(struct seat, rank->calls.count);
		RS_EACH(call, rank->calls) {
			const struct rs_lane *lane =
				call->lane == RS_NONE ? NULL
						      : &graph->model->lanes.items[call->lane];
			*seat++ =
				lane && lane->count
					? take_seat(
						  comparison,
						  rs_map_number(
							  &numbers,
							  rs_hash_mix(kin,
								      rs_role_of(roles, call->lane,
										 call->kind ==
											 RS_RECV))),
						  place, lane)
					: (struct seat){ RS_NONE, 0 };
		}
	}
	RS_EACH(cohort, comparison->cohorts) {
		cohort->width = cohort->members < 2 ? 0 : RS_MIN(cohort->members, MOST_SAMPLED);
		cohort->first_sample = samples;
		samples += (size_t)cohort->width * (cohort->last_seq - cohort->first_seq + 1);
	}
	comparison->samples = RS_NEW(float, samples);
	rs_map_fini(&numbers);
	free(teams);
	free(stages);
	free(roles);
}

static inline float *row_of(const struct comparison *comparison, const struct seat *seat,
			    const struct rs_op *op, const struct cohort **cohort)
{
	if (seat->cohort == RS_NONE)
		return NULL;
	*cohort = &comparison->cohorts.items[seat->cohort];
	if (!(*cohort)->width || op->seq < (*cohort)->first_seq || op->seq > (*cohort)->last_seq)
		return NULL;
	return comparison->samples + (*cohort)->first_sample +
	       (size_t)(op->seq - (*cohort)->first_seq) * (*cohort)->width;
}

/* The sampled members are spread evenly, so that one slow node cannot be most of them. */
static uint32_t column_of(const struct cohort *cohort, uint32_t member)
{
	uint32_t column = (uint32_t)((uint64_t)member * cohort->width / cohort->members);

	return !member || (uint64_t)(member - 1) * cohort->width / cohort->members != column
		       ? column
		       : RS_NONE;
}

static bool has_work(const struct rs_node *node)
{
	return node->flags & RS_NODE_JUDGED && !isnan(node->work_ns);
}

static void give_samples(void *context, size_t place)
{
	struct comparison *comparison = context;
	const struct rs_rank *rank = &comparison->graph->attempt.items[place];
	const struct cohort *cohort;
	bool is_sampled = false;

	rs_graph_measure_work(comparison->graph, place);
	for (size_t call = 0; call < rank->calls.count; call++) {
		struct seat *seat = &comparison->seats[place][call];
		seat->member =
			seat->cohort == RS_NONE
				? RS_NONE
				: column_of(&comparison->cohorts.items[seat->cohort], seat->member);
		is_sampled |= seat->member != RS_NONE;
	}
	for (size_t i = 0; is_sampled && i < rank->ops.count; i++) {
		const struct rs_op *op = &rank->ops.items[i];
		const struct rs_node *node = &comparison->graph->nodes[place][i];
		const struct seat *seat = &comparison->seats[place][op->call];
		float *row = seat->member != RS_NONE && has_work(node)
				     ? row_of(comparison, seat, op, &cohort)
				     : NULL;
		if (row)
			row[seat->member] =
				node->flags & RS_NODE_QUEUED && rs_op_call(rank, op)->stream
					? -1 - node->work_ns
					: 1 + node->work_ns;
	}
}

/* Leaves the lower median in a row's first place, and in its second the other of only two. */
static void reduce_rows(void *context, size_t number)
{
	struct comparison *comparison = context;
	const struct cohort *cohort = &comparison->cohorts.items[number];
	float *row = comparison->samples + cohort->first_sample, sorted[MOST_SAMPLED];

	for (uint64_t seq = cohort->first_seq; cohort->width && seq <= cohort->last_seq;
	     seq++, row += cohort->width) {
		size_t count = 0;
		for (size_t i = 0, at; i < cohort->width; i++) {
			if (row[i] == 0)
				continue;
			for (at = count++; at && fabsf(sorted[at - 1]) > fabsf(row[i]); at--)
				sorted[at] = sorted[at - 1];
			sorted[at] = row[i];
		}
		row[0] = count < 2 ? 0 : sorted[(count - 1) / 2];
		row[1] = count == 2 ? sorted[1] : 0;
	}
}

static void take_excess(void *context, size_t place)
{
	struct comparison *comparison = context;
	const struct rs_rank *rank = &comparison->graph->attempt.items[place];
	const struct seat *seats = comparison->seats[place];
	struct rs_node *next = comparison->graph->nodes[place];
	const struct cohort *cohort;

	RS_EACH(op, rank->ops) {
		struct rs_node *node = next++;
		if (!has_work(node))
			continue;
		const float *row = row_of(comparison, &seats[op->call], op, &cohort);
		if (!row || row[0] == 0)
			continue;
		/* Of two, each is measured by the other, so that mere noise cancels out. */
		float usual = row[1] != 0 && 1 + node->work_ns <= fabsf(row[0]) ? row[1] : row[0];
		node->excess_ns = node->work_ns + 1 - fabsf(usual);
		if (node->flags & RS_NODE_QUEUED && rs_op_call(rank, op)->stream &&
		    node->excess_ns < 0)
			node->excess_ns = 0;
		else if (usual < 0 && !(node->flags & RS_NODE_PROMPT))
			node->flags |= RS_NODE_DOUBTFUL;
	}
}

/* It communicates with others, but none of them does what it does. */
static bool is_lone(const struct comparison *comparison, size_t place)
{
	bool has_seat = false;

	for (size_t call = 0; call < comparison->graph->attempt.items[place].calls.count; call++) {
		uint32_t cohort = comparison->seats[place][call].cohort;
		if (cohort != RS_NONE && comparison->cohorts.items[cohort].width)
			return false;
		has_seat |= cohort != RS_NONE;
	}
	return has_seat;
}

void rs_graph_compare_peers(struct rs_graph *graph)
{
	struct comparison comparison = { .graph = graph,
					 .seats = RS_NEW(struct seat *, graph->attempt.count) };
	bool *lone = RS_NEW(bool, graph->attempt.count);

	form_cohorts(&comparison);
	rs_parallel_for(graph->attempt.count, give_samples, &comparison);
	rs_parallel_for(comparison.cohorts.count, reduce_rows, &comparison);
	rs_parallel_for(graph->attempt.count, take_excess, &comparison);
	for (size_t place = 0; place < graph->attempt.count; place++) {
		lone[place] = is_lone(&comparison, place);
		free(comparison.seats[place]);
	}
	rs_graph_compare_stages(graph, lone);
	free(comparison.seats);
	free(comparison.samples);
	free(lone);
	RS_CLEAR(comparison.cohorts);
}
