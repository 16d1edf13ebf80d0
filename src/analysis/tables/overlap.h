/*
 * overlap.h - the report's section on how well communication hides behind compute. It is empty
 * unless the input has GPU kernels. Exposed time is communication beside which nothing computes.
 */
#ifndef RS_TABLES_OVERLAP_H
#define RS_TABLES_OVERLAP_H

#include "analysis/arrivals.h"

/* What one rank has of the GPU's work, over all attempts. */
struct rs_gpu_rank {
	int32_t rank;
	uint64_t kernels, comm_kernels, copies; /* the first does not include the second */
	double traced_ns;                       /* from the first start to the last end */
};

/* Means over the ranks that have kernels in the step. */
struct rs_overlap_step {
	uint64_t number;
	int32_t attempt;
	uint32_t ranks;
	double compute_ns, comm_ns, overlap_ns, idle_ns;
};

/*
 * Sums over all ranks. Operations are alike if their site, group, kind and size class are. Time
 * that several of them share on a rank, as a batch of sends does, counts once.
 */
struct rs_exposure {
	const struct rs_group *group; /* the first of those with its description */
	const char *site;
	uint8_t kind, size_class;
	uint64_t ops;
	double bytes, total_ns, exposed_ns;
};

struct rs_overlap {
	RS_ARRAY(struct rs_gpu_rank) ranks;     /* ascending */
	RS_ARRAY(struct rs_overlap_step) steps; /* by attempt, then number */
	RS_ARRAY(struct rs_exposure) exposures; /* the most exposed first */
};

void rs_overlap_init(struct rs_overlap *section, const struct rs_arrivals *arrivals);
/* Indexes the rows until they are sorted. */
struct rs_overlap_keys {
	struct rs_map ranks, exposures;
};

/* Adds a window's, whose step numbers are shifted by so much. */
void rs_overlap_merge(struct rs_overlap *section, struct rs_overlap_keys *keys,
		      const struct rs_overlap *window, uint64_t shift);
void rs_overlap_sort(struct rs_overlap *section);
void rs_overlap_fini(struct rs_overlap *section);

#endif
