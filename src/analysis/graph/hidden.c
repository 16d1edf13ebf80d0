/*
 * Waits in collectives that the input lacks. Taken for work, they would blame the ranks that wait.
 * A GPU that is long idle has waited for another if it resumes just as a replica finishes the same
 * work, or together with one that went idle later.
 */
#include <math.h>

#include "analysis/graph/build.h"

/* Less waiting than this share of a step changes no finding, and may be chance. */
#define LEAST_SHARE 0.01
/* Two moments coincide if they differ by less than this share of the wait. */
#define COINCIDENT_SHARE 0.03

/* The end of the work before an operation, and the idle time after it. */
struct gap {
	int64_t idle_ns, ready_ns;
	uint32_t place, op, step;
	uint64_t key;               /* of its cohort, step and slot */
	const struct gap *releaser; /* or NULL */
};

typedef RS_ARRAY(struct gap) gaps;

struct search {
	struct rs_graph *graph;
	gaps long_gaps;
	gaps last_gaps; /* for each key among those, the one that begins last */
	struct rs_map key_numbers;
};

static double least_wait_ns(const struct rs_graph *graph, const struct gap *gap)
{
	const int64_t *bounds_ns = &graph->ranks.items[gap->place].bounds_ns[gap->step];

	return fmax(LEAST_SHARE * (double)(bounds_ns[1] - bounds_ns[0]),
		    10 * (double)(RS_HOST_TOUCHING_NS + graph->clock_error_ns));
}

static void keep_if_long(struct search *search, const struct gap *gap)
{
	if ((double)(gap->ready_ns - gap->idle_ns) < least_wait_ns(search->graph, gap))
		return;
	*RS_PUSH(search->long_gaps) = *gap;
	if (rs_map_number(&search->key_numbers, gap->key) >= search->last_gaps.count)
		*RS_PUSH(search->last_gaps) = *gap;
}

static void keep_if_last(struct search *search, const struct gap *gap)
{
	if (!rs_map_find(&search->key_numbers, gap->key))
		return;
	struct gap *last = &search->last_gaps.items[rs_map_number(&search->key_numbers, gap->key)];
	if (gap->idle_ns > last->idle_ns)
		*last = *gap;
}

static void visit_gaps(struct search *search, uint32_t place,
		       void (*visit)(struct search *search, const struct gap *gap))
{
	const struct rs_graph_rank *own = &search->graph->ranks.items[place];
	struct rs_evidence_of_work evidence;

	rs_evidence_of_work_init(&evidence, own->rank);
	const struct rs_intervals *kernels = &evidence.kernels;
	for (uint32_t step = 0; kernels->count && step < search->graph->step_count; step++)
		for (uint32_t i = own->first_ops[step]; i < own->first_ops[step + 1]; i++) {
			const struct rs_node *node = &own->nodes[i];
			if (!(node->flags & RS_NODE_TIMED) || node->slot == RS_NO_SLOT ||
			    node->flags & (RS_NODE_BATCHED | RS_NODE_QUEUED | RS_NODE_UNSEEN))
				continue;
			int64_t ready_ns = own->rank->ops.items[i].start_ns;
			int64_t base_ns = ready_ns - (int64_t)node->after_ns;
			int64_t busy_until_ns =
				rs_intervals_extent_within(kernels, base_ns, ready_ns).end_ns;
			if (base_ns >= kernels->items[0].start_ns)
				visit(search, &(struct gap){ RS_MAX(busy_until_ns, base_ns),
							     ready_ns, place, i, step,
							     rs_hash_mix(own->cohort,
									 (uint64_t)step << 16 |
										 node->slot) });
		}
	rs_evidence_of_work_fini(&evidence);
}

/* Makes `other` the gap's releaser if the gap ends at about `moment_ns`, a moment of other's. */
static void offer(const struct rs_graph *graph, struct gap *gap, const struct gap *other,
		  int64_t moment_ns)
{
	double waited_ns = (double)(other->idle_ns - gap->idle_ns);

	if (other->place != gap->place && other->idle_ns <= gap->ready_ns + graph->clock_error_ns &&
	    waited_ns >= least_wait_ns(graph, gap) &&
	    fabs((double)(gap->ready_ns - moment_ns)) <=
		    COINCIDENT_SHARE * waited_ns +
			    (double)(RS_HOST_TOUCHING_NS + graph->clock_error_ns) &&
	    (!gap->releaser || other->idle_ns > gap->releaser->idle_ns))
		gap->releaser = other;
}

static int compare_ends(const void *left, const void *right)
{
	return RS_COMPARE(((const struct gap *)left)->ready_ns,
			  ((const struct gap *)right)->ready_ns);
}

static void find_releasers(struct search *search)
{
	struct gap *all = search->long_gaps.items;

	RS_SORT(search->long_gaps, compare_ends);
	for (size_t first = 0, end; first < search->long_gaps.count; first = end) {
		const struct gap *last = &all[first];
		for (end = first + 1;
		     end < search->long_gaps.count &&
		     (double)(all[end].ready_ns - all[end - 1].ready_ns) <=
			     COINCIDENT_SHARE *
				     (double)(all[end].ready_ns -
					      RS_MAX(all[end].idle_ns, all[end - 1].idle_ns));
		     end++)
			last = all[end].idle_ns > last->idle_ns ? &all[end] : last;
		for (struct gap *gap = all + first; gap < all + end; gap++) {
			const struct gap *replica =
				&search->last_gaps
					 .items[rs_map_number(&search->key_numbers, gap->key)];
			offer(search->graph, gap, last, last->ready_ns);
			offer(search->graph, gap, replica, replica->idle_ns);
		}
	}
}

static struct rs_hidden_wait *wait_at(struct rs_graph *graph, const struct gap *gap)
{
	struct rs_hidden_waits *hidden = &graph->hidden;
	size_t number = rs_map_number(&hidden->numbers, (uint64_t)gap->place << 32 | gap->op);

	if (number >= hidden->waits.count)
		*RS_PUSH(hidden->waits) =
			(struct rs_hidden_wait){ RS_NONE,
						 .tail_ns = (float)(gap->ready_ns - gap->idle_ns) };
	graph->ranks.items[gap->place].nodes[gap->op].flags |= RS_NODE_HIDDEN_WAIT;
	return &hidden->waits.items[number];
}

/*
 * Turns a gap's idle time into waiting. The rank's work before the gap stays work, and so does the
 * time from when the releasing rank went idle.
 */
static void add_wait(struct rs_graph *graph, const struct gap *gap)
{
	struct rs_graph_rank *own = &graph->ranks.items[gap->place];
	struct rs_node *node = &own->nodes[gap->op];
	struct rs_step_work *work = &own->steps[gap->step];
	double *parts_ns = graph->parts_ns[gap->step];
	float waited_ns = (float)(gap->releaser->idle_ns - gap->idle_ns);
	struct rs_hidden_wait *releaser = wait_at(graph, gap->releaser);
	uint32_t number = (uint32_t)(releaser - graph->hidden.waits.items);

	releaser->waiters++;
	wait_at(graph, gap)->releaser = number;
	wait_at(graph, gap)->tail_ns -= waited_ns;
	node->after_ns -= waited_ns;
	node->flags &= (uint8_t)~RS_NODE_LATE_CALL;
	work->work_ns -= waited_ns;
	work->host_ns -= waited_ns;
	double moved_ns = fmin(waited_ns, parts_ns[RS_PART_HOST]);
	parts_ns[RS_PART_HOST] -= moved_ns;
	parts_ns[RS_PART_WAITING] += moved_ns;
}

void rs_graph_find_hidden_waits(struct rs_graph *graph)
{
	struct search search = { graph };

	for (uint32_t place = 0; place < graph->ranks.count; place++)
		visit_gaps(&search, place, keep_if_long);
	for (uint32_t place = 0; search.long_gaps.count && place < graph->ranks.count; place++)
		visit_gaps(&search, place, keep_if_last);
	find_releasers(&search);
	RS_EACH(gap, search.long_gaps)
		if (gap->releaser)
			add_wait(graph, gap);
	if (graph->hidden.waits.count)
		rs_graph_relearn_work(graph);
	RS_CLEAR(search.long_gaps);
	RS_CLEAR(search.last_gaps);
	rs_map_fini(&search.key_numbers);
}
