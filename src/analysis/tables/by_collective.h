/* by_collective.h - the report's section with a row for each group, operation and size. */
#ifndef RS_TABLES_BY_COLLECTIVE_H
#define RS_TABLES_BY_COLLECTIVE_H

#include "analysis/arrivals.h"
#include "base/histogram.h"

/* Beyond this many rows, each new size goes to a pooled row for its power of two. */
#define RS_MOST_EXACT_ROWS 50000

struct rs_collective_row {
	const struct rs_group *group;
	uint8_t kind;
	bool is_pooled; /* sizes differ, and bytes is their mean */
	uint64_t bytes; /* of an uneven all-to-all, the most that a member has */
	uint64_t count; /* collectives, whatever the number of members; or sends; or receives */
	uint64_t ops, timed_ops;                  /* of all ranks */
	const char *dtype, *algorithm, *protocol; /* NULL, or "mixed" when operations differ */
	double total_ns, p50_ns, p99_ns, max_ns;  /* over timed_ops; NAN when there are none */
	double algbw_gbs, busbw_gbs;              /* from p50_ns */
	/* Over the operations whose last member's arrival is known; NAN when there are none. */
	uint64_t split_ops;
	double wait_ns, transfer_ns, transfer_p50_ns;
	double transfer_algbw_gbs, transfer_busbw_gbs; /* from transfer_p50_ns */
	struct rs_histogram durations, transfers;      /* in a window, in place of the quantiles */
};

struct rs_by_collective {
	RS_ARRAY(struct rs_collective_row) rows; /* by group, then operation, then size */
};

void rs_by_collective_init(struct rs_by_collective *section, const struct rs_arrivals *arrivals);
/* Adds a window's. `numbers` indexes the rows until they are finished. */
void rs_by_collective_merge(struct rs_by_collective *section, struct rs_map *numbers,
			    const struct rs_by_collective *window);
void rs_by_collective_finish(struct rs_by_collective *section);
void rs_by_collective_fini(struct rs_by_collective *section);

#endif
