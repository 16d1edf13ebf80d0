/* The pace, the traffic and the stragglers of a job's last moments. */
#include "analysis/live/recent.h"

#include <math.h>

#include "analysis/bandwidth.h"
#include "base/stats.h"
#include "model/ends.h"
#include "model/steps.h"
#include "model/window.h"

#define SHORTEST_WINDOW_NS 30e9

enum {
	FEWEST_STEPS = 8 /* in a window */
};

double rs_traffic_gbs(const struct rs_traffic *traffic)
{
	return traffic->bus_ns > 0 ? traffic->bus_bytes / traffic->bus_ns : NAN;
}

void rs_traffic_add(struct rs_traffic *sum, const struct rs_traffic *part)
{
	sum->ops += part->ops;
	sum->timed_ops += part->timed_ops;
	sum->ns += part->ns;
	sum->bus_bytes += part->bus_bytes;
	sum->bus_ns += part->bus_ns;
}

static double last_steps_ns(const struct rs_rank *rank)
{
	if (!rank->steps.count)
		return 0;
	const struct rs_step *last = &rank->steps.items[rank->steps.count - 1];
	return (double)rs_elapsed_ns((last + 1 - RS_MIN(rank->steps.count, FEWEST_STEPS))->start_ns,
				     last->end_ns);
}

static struct rs_interval choose_window(const struct rs_attempt *attempt)
{
	int64_t end_ns = RS_NO_TIME;
	double length_ns = SHORTEST_WINDOW_NS;

	RS_EACH(rank, *attempt) {
		end_ns = RS_MAX(end_ns, rank->ending == RS_ENDING_ALIVE
						? rank->last_seen_ns
						: rs_rank_extent(rank).end_ns);
		length_ns = fmax(length_ns, last_steps_ns(rank));
	}
	int64_t length = (int64_t)fmin(length_ns, 0x1p60);
	return (struct rs_interval){ end_ns > RS_NO_TIME + length ? end_ns - length : RS_NO_TIME,
				     end_ns };
}

/* Exact while steps keep their pace, and falling from the moment that one is overdue. */
static double steps_per_second(const struct rs_rank *rank, struct rs_interval window)
{
	size_t first = rank->steps.count;

	while (first && rank->steps.items[first - 1].end_ns >= window.start_ns)
		first--;
	if (first + 1 >= rank->steps.count)
		return rank->steps.count < 2 ? NAN : 0;
	int64_t first_ns = rank->steps.items[first].end_ns;
	double count = (double)(rank->steps.count - 1 - first);
	double took_ns =
		(double)rs_elapsed_ns(first_ns, rank->steps.items[rank->steps.count - 1].end_ns);
	took_ns = fmax(took_ns, (double)rs_elapsed_ns(first_ns, window.end_ns) - took_ns / count);
	return took_ns > 0 ? 1e9 * count / took_ns : NAN;
}

static struct rs_interval measure_steps(struct rs_live *live, const struct rs_attempt *attempt)
{
	double *rates = RS_NEW(double, attempt->count);
	size_t known = 0;

	struct rs_interval window = choose_window(attempt);
	for (size_t i = 0; i < attempt->count; i++) {
		rates[known] = steps_per_second(&attempt->items[i], window);
		known += !isnan(rates[known]);
	}
	live->steps_per_second = rs_median(rates, known);
	free(rates);
	return window;
}

/* From when on no rank lacks operations; INT64_MAX if none has any. */
static int64_t whole_from_ns(const struct rs_attempt *attempt)
{
	int64_t first_ns = INT64_MAX, whole_ns = RS_NO_TIME;

	RS_EACH(rank, *attempt) {
		int64_t own_ns = rank->ops.count ? rs_op_issued_ns(rank->ops.items) : RS_NO_TIME;
		if (own_ns == RS_NO_TIME)
			continue;
		first_ns = RS_MIN(first_ns, own_ns);
		if (rs_rank_lost_ops(rank))
			whole_ns = RS_MAX(whole_ns, own_ns);
	}
	return RS_MAX(first_ns, whole_ns);
}

static struct rs_traffic traffic_of(const struct rs_model *model, const struct rs_call *call,
				    const struct rs_op *op)
{
	if (!rs_op_is_judged(op))
		return (struct rs_traffic){ .ops = 1 };
	double ns = (double)rs_elapsed_ns(op->start_ns, op->end_ns);
	double gbs =
		!rs_op_has_duration(op)
			? 0
			: rs_algorithm_gbs(call->kind, op->bytes, ns) *
				  rs_bus_factor(call->kind, model->groups.items[call->group].size);
	/* A group of one moves nothing over any bus. */
	return (struct rs_traffic){ 1, 1, ns, gbs > 0 ? gbs * ns : 0, gbs > 0 ? ns : 0 };
}

/* Until the last member of which there is data had come; RS_NO_TIME if there is no other. */
static int64_t wait_end_ns(const struct rs_arrivals *arrivals, const struct rs_rank *rank,
			   const struct rs_op *op)
{
	size_t instance = rs_op_instance(rank, op);
	const struct rs_call *call = rs_op_call(rank, op);

	if (instance == RS_NO_INSTANCE || !arrivals->members[call->lane] ||
	    arrivals->by_instance[instance].starters < 2)
		return RS_NO_TIME;
	int64_t last_ns = arrivals->by_instance[instance].last_ns;
	if (last_ns <= op->end_ns)
		return last_ns;
	return rs_kind_synchronizes(call->kind) ? op->end_ns : op->start_ns;
}

static double take_share(struct rs_intervals *set, double whole_ns)
{
	rs_intervals_settle(set);
	double share = set->count ? fmin(1, (double)rs_intervals_length_ns(set) / whole_ns) : NAN;
	rs_intervals_fini(set);
	return share;
}

static void measure_rank(struct rs_live *live, struct rs_live_rank *row,
			 const struct rs_arrivals *arrivals, const struct rs_rank *rank,
			 int64_t from_ns)
{
	struct rs_intervals comm = { 0 }, waiting = { 0 };

	RS_EACH(op, rank->ops) {
		const struct rs_call *call = rs_op_call(rank, op);
		if (rs_state_in_flight(op->state) ||
		    RS_MAX(op->end_ns, rs_op_issued_ns(op)) < from_ns)
			continue;
		struct rs_traffic traffic = traffic_of(arrivals->model, call, op);
		rs_traffic_add(&row->traffic, &traffic);
		rs_traffic_add(&live->by_kind[call->kind], &traffic);
		if (!traffic.timed_ops)
			continue;
		rs_intervals_add(&comm, RS_MAX(op->start_ns, from_ns), op->end_ns);
		rs_intervals_add(&waiting, RS_MAX(op->start_ns, from_ns),
				 wait_end_ns(arrivals, rank, op));
	}
	row->comm_share = take_share(&comm, live->window_ns);
	row->wait_share = take_share(&waiting, live->window_ns);
	rs_traffic_add(&live->traffic, &row->traffic);
}

static void measure_traffic(struct rs_live *live, const struct rs_model *model,
			    const struct rs_attempt *attempt, int64_t from_ns)
{
	struct rs_arrivals arrivals;

	rs_arrivals_init(&arrivals, model);
	for (size_t i = 0; i < attempt->count; i++)
		measure_rank(live, &live->ranks.items[i], &arrivals, &attempt->items[i], from_ns);
	rs_arrivals_fini(&arrivals);
}

static void find_stragglers(struct rs_live *live, struct rs_model *model, int64_t from_ns)
{
	struct rs_window window = { .attempt = RS_LAST_ATTEMPT, .from = { true, true } };
	struct rs_attempt attempt = rs_model_last_attempt(model);
	struct rs_arrivals arrivals;
	struct rs_error empty;

	RS_EACH(rank, attempt)
		window.from.ns =
			RS_MAX(window.from.ns, rs_elapsed_ns(from_ns, rs_rank_extent(rank).end_ns));
	if (rs_window_apply(&window, model, &empty))
		return;
	rs_arrivals_init(&arrivals, model);
	rs_losses_init(&live->losses, &arrivals);
	rs_arrivals_fini(&arrivals);
	RS_EACH(straggler, live->losses.stragglers)
		RS_EACH(row, live->ranks)
			if (row->rank == straggler->rank && !row->straggler) {
				row->straggler = straggler;
				row->role = RS_MIN(row->role, RS_ROLE_LATE);
			}
}

void rs_live_measure(struct rs_live *live, struct rs_model *model)
{
	rs_model_find_steps(model);
	struct rs_attempt attempt = rs_model_last_attempt(model);
	struct rs_interval window = measure_steps(live, &attempt);
	int64_t whole_ns = whole_from_ns(&attempt), from_ns = RS_MAX(window.start_ns, whole_ns);

	if (from_ns >= window.end_ns)
		return;
	live->window_ns = (double)rs_elapsed_ns(from_ns, window.end_ns);
	measure_traffic(live, model, &attempt, from_ns);
	if (live->traffic.timed_ops && !live->is_stalled)
		find_stragglers(live, model, from_ns);
}
