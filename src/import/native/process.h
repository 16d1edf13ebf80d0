/* process.h - one recorded process on its way into the model. */
#ifndef RS_IMPORT_NATIVE_PROCESS_H
#define RS_IMPORT_NATIVE_PROCESS_H

#include "format/stored.h"
#include "model/model.h"

struct rs_process {
	struct rs_model *model;
	struct rs_stored stored;
	struct rs_tail *tail;                  /* NULL to read all of its logs */
	struct rs_rank rank;                   /* all of the process, until it is split by GPU */
	const char *gpu_injection, *gpu_stage; /* the facts of --gpu, or NULL */
	RS_ARRAY(const char *) names;
	struct rs_map memberships; /* indexes, by the id of the group */
	RS_ARRAY(struct rs_process_group {
		uint64_t closed_ticks;
		uint32_t served; /* the membership whose operations it carries, or RS_NONE */
		bool has_ops;
	})
	groups; /* beside the rank's memberships */
};

static inline const char *rs_process_name(const struct rs_process *process, uint32_t number)
{
	return number < process->names.count ? process->names.items[number] : NULL;
}

/* The stages, in order. */
void rs_process_read_catalog(struct rs_process *process);
int rs_process_read_entries(struct rs_process *process);
void rs_process_check_gpu_trace(const struct rs_process *process);
/* Adds one rank to the model for each GPU that the process drives in the same group. */
void rs_process_add_ranks(struct rs_process *process);
/* Once all processes are in the model. */
void rs_native_drop_bystanders(struct rs_model *model);

#endif
