#include "analysis/conditions.h"

#include <math.h>

#include "base/stats.h"

/* Healthy GPUs at their power cap differ by a few percent. */
#define SLOW_RATE 0.92
/* Ranks that share cores all wait a little, and unequally. */
#define LEAST_WAIT_PCT 10
/* Healthy links retry now and then. */
#define MANY_TIMES 10

enum {
	MOST_PEERS = 32,
	XID_AFTER_A_KILL = 45,
	REASON_IDLE = 1,
};

enum rule {
	HAPPENS, /* its highest reading is far above the peers' */
	WAITS,   /* its mean share of the time is */
	IS_SLOW, /* its mean rate is below theirs */
};

/* The most telling first. */
static const struct check {
	enum rs_metric metric;
	enum rule rule;
	unsigned sorts;
	double least; /* for what happens */
} checks[] = {
	{ RS_METRIC_GPU_LOST, HAPPENS, RS_FAILED_GPU, 1 },
	{ RS_METRIC_GPU_XID, HAPPENS, RS_FAILED_GPU, 1 },
	{ RS_METRIC_GPU_ECC_ERRORS, HAPPENS, RS_FAILED_GPU, 1 },
	{ RS_METRIC_GPU_CLOCK, IS_SLOW, RS_SLOW_GPU },
	{ RS_METRIC_PORT_DOWN, HAPPENS, RS_FAILED_NETWORK | RS_SLOW_NETWORK, 1 },
	{ RS_METRIC_PORT_DOWNS, HAPPENS, RS_FAILED_NETWORK | RS_SLOW_NETWORK, 1 },
	{ RS_METRIC_PORT_RATE, IS_SLOW, RS_SLOW_NETWORK },
	{ RS_METRIC_GPU_LINK_ERRORS, HAPPENS, RS_FAILED_NETWORK | RS_SLOW_NETWORK, MANY_TIMES },
	{ RS_METRIC_PORT_ERRORS, HAPPENS, RS_FAILED_NETWORK | RS_SLOW_NETWORK, MANY_TIMES },
	{ RS_METRIC_PORT_RETRANSMITS, HAPPENS, RS_FAILED_NETWORK | RS_SLOW_NETWORK, MANY_TIMES },
	{ RS_METRIC_CPU_THROTTLED, WAITS, RS_SLOW_HOST },
	{ RS_METRIC_CPU_WAIT, WAITS, RS_SLOW_HOST },
	{ RS_METRIC_STORAGE_WAIT, WAITS, RS_SLOW_HOST },
	{ RS_METRIC_MEMORY_PRESSURE, WAITS, RS_SLOW_HOST },
	{ RS_METRIC_STORAGE_PRESSURE, WAITS, RS_SLOW_HOST },
};

struct summary {
	const char *device;
	double sum, ns, most;
};

static double overlap_ns(const struct rs_reading *reading, const struct rs_intervals *when)
{
	return (double)rs_intervals_length_within_ns(when, reading->start_ns, reading->end_ns);
}

/* The check's metric over `when`, on the rank's worst device. NAN if there is no reading then. */
static double summarize(const struct rs_rank *rank, const struct check *check,
			const struct rs_intervals *when, const char **device)
{
	RS_ARRAY(struct summary) devices = { 0 };
	struct rs_map numbers = { 0 };
	double worst = NAN;

	RS_EACH(reading, rank->samples.readings) {
		double ns = reading->metric == check->metric ? overlap_ns(reading, when) : 0;
		if (ns == 0 ||
		    (check->metric == RS_METRIC_GPU_XID && reading->value == XID_AFTER_A_KILL))
			continue;
		size_t number = rs_map_number(&numbers, (uintptr_t)reading->device);
		while (devices.count <= number)
			*RS_PUSH(devices) = (struct summary){ reading->device };
		struct summary *own = &devices.items[number];
		*own = (struct summary){ own->device, own->sum + reading->value * ns, own->ns + ns,
					 fmax(own->most, reading->value) };
	}
	RS_EACH(own, devices) {
		double value = check->rule == HAPPENS ? own->most : own->sum / own->ns;
		if (isnan(worst) || (check->rule == IS_SLOW ? value < worst : value > worst)) {
			worst = value;
			*device = own->device;
		}
	}
	RS_CLEAR(devices);
	rs_map_fini(&numbers);
	return worst;
}

/* A node's ranks share its facts, so there only other nodes are peers. */
static double usual_among_peers(const struct rs_attempt *attempt, const struct rs_rank *rank,
				const struct check *check, const struct rs_intervals *when)
{
	bool is_of_node =
		check->metric >= RS_METRIC_MEMORY_PRESSURE && !rs_metric_is_of_gpu(check->metric);
	size_t tried = RS_MIN(attempt->count, MOST_PEERS), count = 0;
	double values[MOST_PEERS];

	for (size_t i = 0; i < tried; i++) {
		const struct rs_rank *peer = &attempt->items[i * attempt->count / tried];
		if (peer == rank || (is_of_node && peer->host == rank->host))
			continue;
		values[count] = summarize(peer, check, when, &(const char *){ NULL });
		count += !isnan(values[count]);
	}
	return count ? rs_median(values, count) : NAN;
}

/* The bits of NVML's throttling reasons that were set for over a quarter of `when`. */
static uint64_t find_reasons(const struct rs_rank *rank, const struct rs_intervals *when)
{
	double by_bit[8] = { 0 }, all_ns = 0;
	uint64_t reasons = 0;

	RS_EACH(reading, rank->samples.readings) {
		double ns = reading->metric == RS_METRIC_GPU_CLOCK_REASONS
				    ? overlap_ns(reading, when)
				    : 0;
		all_ns += ns;
		for (size_t bit = 0; ns > 0 && bit < RS_COUNT_OF(by_bit); bit++)
			by_bit[bit] += (uint64_t)fmod(reading->value, 256) >> bit & 1 ? ns : 0;
	}
	for (size_t bit = 0; bit < RS_COUNT_OF(by_bit); bit++)
		reasons |= (uint64_t)(by_bit[bit] > all_ns / 4) << bit;
	return reasons;
}

static bool stands_out(const struct check *check, const struct rs_condition *found,
		       double least_share)
{
	if (check->rule == IS_SLOW)
		return found->value < SLOW_RATE * found->usual && found->reasons != REASON_IDLE;
	if (check->rule == WAITS)
		return found->value > 2 * found->usual &&
		       found->value - found->usual >= fmax(LEAST_WAIT_PCT, 100 * least_share);
	return found->value >= check->least && !(found->value < MANY_TIMES * found->usual);
}

struct rs_condition rs_find_condition(const struct rs_attempt *attempt, const struct rs_rank *rank,
				      const struct rs_intervals *when, unsigned sorts,
				      double least_share)
{
	for (const struct check *check = checks; check < checks + RS_COUNT_OF(checks); check++) {
		struct rs_condition found = { check->sorts & sorts, check->metric, rank->rank };
		found.value = found.sorts ? summarize(rank, check, when, &found.device) : NAN;
		if (!(found.value > 0))
			continue;
		found.usual = usual_among_peers(attempt, rank, check, when);
		found.reasons = check->metric == RS_METRIC_GPU_CLOCK ? find_reasons(rank, when) : 0;
		if (stands_out(check, &found, least_share))
			return found;
	}
	return (struct rs_condition){ 0 };
}
