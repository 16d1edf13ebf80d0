/* process.h - one recorded process on its way into the model. */
#ifndef RS_IMPORT_NATIVE_PROCESS_H
#define RS_IMPORT_NATIVE_PROCESS_H

#include "format/catalog.h"
#include "model/model.h"
#include "store/stored.h"

struct rs_process {
	struct rs_model *model;
	struct rs_stored stored;
	struct rs_tail *tail;                  /* or else */
	const struct rs_excerpt *excerpt;      /* or else all of its logs are read */
	struct rs_rank rank;                   /* all of the process, until it is split by GPU */
	const char *gpu_injection, *gpu_stage; /* the facts of --gpu, or NULL */
	uint16_t start;                        /* the number of its latest, as in struct rs_start */
	size_t open_groups;
	const char *optimizer_offset; /* the fact, or NULL */
	RS_ARRAY(const char *) names;
	RS_ARRAY(struct rs_process_frame {
		struct rs_frame_record record;
		const struct rs_frame *frame; /* the model's, once a sample has used it */
	})
	frames;
	RS_ARRAY(struct rs_process_gpu {
		int32_t device;
		const char *bus;
	})
	gpus;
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
void rs_process_read_outline(struct rs_process *process);
void rs_process_settle_samples(struct rs_process *process);
void rs_process_check_gpu_trace(const struct rs_process *process);
/* Adds one rank to the model for each GPU that the process drives in the same group. */
void rs_process_add_ranks(struct rs_process *process);
/* Once all processes are in the model. */
void rs_native_drop_helpers(struct rs_model *model);
void rs_native_share_readings(struct rs_model *model);
void rs_native_split_restarts(struct rs_model *model);

/* Parts of the first two stages. */
void rs_process_add_frame(struct rs_process *process, const struct rs_catalog_record *record);
void rs_process_add_sample(struct rs_process *process, const struct rs_span *span);

#endif
