/*
 * Hosts' clocks may be any distance apart, and a job that hangs early has nothing to align them by.
 * Times are compared only on one clock; between clocks, only lengths of time are.
 */
#include "analysis/hangs/case.h"

#define WELL_ALIGNED_NS 50e6

enum {
	DRIFT_DIVISOR = 1000 /* two clocks part by less than this share of a silence */
};

static uint64_t clock_key(const struct rs_party *party)
{
	const char *name = rs_party_machine(party);

	if (party->rank->clock_error_ns <= WELL_ALIGNED_NS)
		return 0;
	return (uintptr_t)(name ? (const void *)name : (const void *)party);
}

void rs_case_find_clocks(struct rs_case *facts)
{
	struct rs_map numbers = { 0 };

	for (size_t i = 0; i < facts->attempt.count; i++)
		facts->parties[i].clock =
			(uint32_t)rs_map_number(&numbers, clock_key(&facts->parties[i]));
	facts->clock_count = numbers.count;
	rs_map_fini(&numbers);
}

int64_t rs_party_quiet_ns(const struct rs_party *party)
{
	int64_t last_ns = party->rank->last_seen_ns;

	return last_ns == RS_NO_TIME || party->progress_ns == RS_NO_TIME
		       ? 0
		       : RS_MAX(last_ns - party->progress_ns, 0);
}

int64_t rs_party_outlived_ns(const struct rs_party *party, const struct rs_party *other)
{
	if (!party || party->rank->last_seen_ns == RS_NO_TIME ||
	    other->rank->last_seen_ns == RS_NO_TIME)
		return 0;
	if (party->clock == other->clock)
		return party->rank->last_seen_ns - other->rank->last_seen_ns -
		       (rs_party_machine(party) == rs_party_machine(other)
				? 0
				: rs_party_quiet_ns(party) / DRIFT_DIVISOR);
	/* All fall silent when the job stops, but not at once, so only a far longer silence counts.
	 */
	return RS_MAX(rs_party_quiet_ns(party) / 2 - rs_party_quiet_ns(other), 0);
}
