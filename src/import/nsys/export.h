/* export.h - one Nsight Systems export, and the stages that turn it into ranks. */
#ifndef RS_IMPORT_NSYS_EXPORT_H
#define RS_IMPORT_NSYS_EXPORT_H

#include "import/nsys/database.h"

/* One process's work on one GPU. */
struct rs_nsys_gpu {
	struct rs_rank rank;
	uint64_t process;
	int32_t device;
};

typedef RS_ARRAY(struct rs_nsys_gpu) rs_nsys_gpus;

/* One of NCCL's kernels. */
struct rs_nsys_launch {
	uint32_t gpu, span;
	uint64_t thread;
	int64_t called_ns; /* or RS_NO_TIME */
};

/* An NVTX range that names a call. */
struct rs_nsys_hint {
	uint64_t thread;
	int64_t start_ns;
	uint8_t kind;
};

struct rs_nsys_export {
	struct rs_model *model;
	rs_nsys_gpus gpus;
	RS_ARRAY(struct rs_nsys_launch) launches;
	RS_ARRAY(struct rs_nsys_hint) hints;
	bool is_known; /* it has some table of an export's */
	bool has_whole_graphs;
};

void rs_nsys_read_tables(struct rs_nsys_export *export, struct rs_database *database,
			 const char *path);
/* Gives each launch an operation, on a membership for each stream. */
void rs_nsys_make_ops(struct rs_nsys_export *export);
/* Joins the streams that ran the same operations together into groups, and numbers those. */
void rs_nsys_find_groups(struct rs_model *model, struct rs_nsys_gpu *gpus, size_t count);

#endif
