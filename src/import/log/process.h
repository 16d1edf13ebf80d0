/* process.h - what one process said in a log, and the stages that turn it into ranks. */
#ifndef RS_IMPORT_LOG_PROCESS_H
#define RS_IMPORT_LOG_PROCESS_H

#include "import/log/line.h"
#include "model/model.h"

/* A transport, or a warning with those like it. */
struct rs_log_note {
	const char *text, *place;
	uint64_t kind, count; /* warnings of a kind differ only in their numbers */
	int32_t device;
};

struct rs_log_process {
	struct rs_model *model;
	struct rs_rank common; /* its host, settings and versions, which all its ranks have */
	size_t host_votes, messages, order;
	bool has_begun, is_torn;
	uint64_t line, progress_line; /* at hand; and the last that made a call or a communicator */
	int32_t rank, world_size;     /* once its ranks are settled, if it is one; else -1 and 0 */
	struct rs_map call_counts; /* by GPU and counter; and NCCL's own count, by communicator */
	bool keeps_few_calls;
	RS_ARRAY(struct rs_rank) gpus;
	struct rs_map communicators; /* by address: the GPU, above its membership plus one */
	struct rs_map uses;          /* of communicators' keys, by device */
	RS_ARRAY(struct rs_log_note) transports, warnings;
	struct rs_map note_numbers;
};

typedef RS_ARRAY(struct rs_log_process *) rs_log_processes;

/* Takes in a message. False if it is of a call, and too torn to use. */
bool rs_log_process_hear(struct rs_log_process *process, const struct rs_log_message *message);
void rs_log_process_close(struct rs_log_process *process);

/* The messages about communicators, for rs_log_process_hear(). */
void rs_log_hear_communicator(struct rs_log_process *process, struct rs_slice text);
bool rs_log_hear_call(struct rs_log_process *process, const struct rs_log_message *message);
void rs_log_hear_algorithm(struct rs_log_process *process, struct rs_slice text);

/* Gives the processes' ranks to the model, or adds to those that it has. */
void rs_log_add_ranks(struct rs_model *model, const rs_log_processes *processes,
		      bool has_statements);
/* Repeats NCCL's warnings, with the ranks that the processes' GPUs now have. */
void rs_log_repeat_warnings(struct rs_model *model, const rs_log_processes *processes);

/* Whether a note can be about this GPU of the process. */
bool rs_log_note_concerns(const struct rs_log_note *note, const struct rs_log_process *process,
			  const struct rs_rank *gpu);
/* Keeps what the rank already has. */
void rs_log_add_facts(struct rs_rank *rank, const struct rs_rank *from);

#endif
