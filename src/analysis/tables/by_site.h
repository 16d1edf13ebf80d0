/* by_site.h - the report's section with a row for each call site and operation. */
#ifndef RS_TABLES_BY_SITE_H
#define RS_TABLES_BY_SITE_H

#include "analysis/arrivals.h"
#include "base/histogram.h"

struct rs_site_row {
	const char *site; /* NULL for the operations that have none */
	uint8_t kind;
	const struct rs_group *group; /* the first of them */
	uint32_t groups;
	uint64_t ops;                    /* of all ranks */
	double mean_bytes;               /* NAN when no size is known */
	double total_ns, p50_ns, p99_ns; /* over the timed operations; NAN when there are none */
	struct rs_histogram durations;   /* in a window, in place of the quantiles */
};

struct rs_by_site {
	RS_ARRAY(struct rs_site_row) rows; /* most time first; empty when no site is known */
};

void rs_by_site_init(struct rs_by_site *section, const struct rs_arrivals *arrivals);
/* As for the collectives. */
void rs_by_site_merge(struct rs_by_site *section, struct rs_map *numbers,
		      const struct rs_by_site *window);
void rs_by_site_finish(struct rs_by_site *section);
void rs_by_site_fini(struct rs_by_site *section);

#endif
