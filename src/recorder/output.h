/* output.h - the files of the process folder, kept within the disk budget. The writer's alone. */
#ifndef RS_RECORDER_OUTPUT_H
#define RS_RECORDER_OUTPUT_H

#include "format/codec.h"
#include "recorder/disk.h"
#include "recorder/outline.h"
#include "store/files.h"

enum {
	RS_MOST_LOGS = 1024
};

struct rs_output_file {
	struct rs_disk_file handle;
	bool is_open, needs_sync;
	uint64_t bytes;
};

struct rs_output {
	struct rs_disk disk;
	const char *folder;
	uint64_t budget_bytes, log_limit_bytes;
	struct rs_output_file catalog, log, states[2];
	struct rs_codec codec; /* of the open log */
	struct rs_log_account {
		uint64_t bytes, ops, spans;
	} logs[RS_MOST_LOGS];
	unsigned oldest_log, next_log;
	uint64_t log_bytes, logged_ops;
	uint64_t generation;
	struct rs_outline outline;
	unsigned outline_generation;
};

/* The caller sets up the disk. Those that return int give 0 or -errno. */
void rs_output_init(struct rs_output *output, const char *folder, uint64_t budget_bytes);
/* Makes the process's folder, and notes there a folder that the user chose for the ring. */
int rs_output_prepare(struct rs_output *output, const char *ring_folder);
int rs_output_catalog(struct rs_output *output);
/* Opens a log with room for a block, whose entries are then encoded with output->codec. */
int rs_output_prepare_log(struct rs_output *output);
/* The most that the block should take. */
size_t rs_output_block_bytes(const struct rs_output *output);
int rs_output_block(struct rs_output *output, const struct rs_buffer *block, size_t ops,
		    size_t spans);
/* Makes all written so far durable, then replaces the older of the two states. */
int rs_output_state(struct rs_output *output, const struct rs_buffer *state);
/* After the last state. */
void rs_output_remove_older_state(struct rs_output *output);

#endif
