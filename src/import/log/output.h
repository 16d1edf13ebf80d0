/* output.h - one file of a job's output on its way to statements, and the stages that take it
 * there. */
#ifndef RS_IMPORT_LOG_OUTPUT_H
#define RS_IMPORT_LOG_OUTPUT_H

#include "import/log/process.h"

/* Whom a line's prefixes name. A number is -1 and a name NULL where they do not. */
struct rs_speaker {
	int32_t rank;       /* PyTorch's "[rank3]:" */
	int32_t task;       /* srun's or mpirun's, which may be a rank or a node's launcher */
	int32_t local_rank; /* torchrun's "[default3]:" */
	int32_t pid;        /* Ray's */
	const char *node;   /* pdsh's host, or kubectl's pod */
};

/* A statement before its rank is settled. */
struct rs_draft {
	struct rs_statement said;
	struct rs_speaker speaker;
	int32_t group_rank; /* as the watchdog gives it, or -1 */
	int32_t local_rank; /* of an exit, or -1 */
	int32_t task;       /* likewise */
	int32_t agent;      /* the process id of the torchrun that said it, or 0 */
	int32_t group_size; /* by an all-gather's sizes, or 0 */
	bool is_summary;    /* an exit in torchrun's closing table */
	bool is_nccls;      /* a warning, which counts only if its process then got no further */
	bool is_void;       /* a later one has replaced it */
	bool is_start;      /* no statement: a new process began to use NCCL */
};

typedef RS_ARRAY(struct rs_draft) rs_drafts;

struct rs_traceback {
	const struct rs_frame *frame;
	size_t prefix_length;
	uint64_t last_line;
	int32_t rank; /* where a launcher that relays it names one, or -1 */
	bool is_open, is_fatal, is_chained, is_ignored;
	size_t draft; /* of this speaker's last exception, plus one */
};

struct rs_log_output {
	struct rs_model *model;
	const char *path;
	uint64_t line;
	rs_drafts drafts;
	struct rs_map
		last_drafts; /* by speaker and kind, or by a timeout's figures: places plus one */
	RS_ARRAY(struct rs_traceback) tracebacks;
	struct rs_map traceback_numbers; /* by speaker */
	uint64_t tracebacks_until;       /* the line after which none can be open */
	uint64_t last_ending_line;       /* of a launcher's statement, or 0 */
	bool has_node_launcher;          /* such as torchrun, so that a task is no rank */
	bool is_thinned;                 /* lines that several ranks printed are shown once */
};

/* A pattern, where a line has it. */
struct rs_log_hit {
	const struct rs_log_pattern *pattern;
	struct rs_slice line, before, rest; /* before it since the last hit; and after it */
	struct rs_speaker speaker;
};

typedef void rs_log_hearer(struct rs_log_output *output, const struct rs_log_hit *hit);

struct rs_log_pattern {
	const char *text;    /* of 8 bytes or more */
	rs_log_hearer *hear; /* NULL for NCCL's own messages */
	enum rs_statement_kind kind;
};

/* Ends with a text of NULL. */
extern const struct rs_log_pattern rs_log_patterns[];

/* Takes in a line with no colours or carriage returns. Returns whether NCCL may speak in it. */
bool rs_log_scan(struct rs_log_output *output, struct rs_slice line);

struct rs_speaker rs_log_speaker(struct rs_model *model, struct rs_slice line,
				 struct rs_slice before);
/* As a rank, a task or a process id; -1 if it can be none. */
int32_t rs_log_small(int64_t number);
uint64_t rs_speaker_key(const struct rs_speaker *speaker);

/* Lends a new draft that quotes the line from about the hit on, until the next is added. */
struct rs_draft *rs_log_draft(struct rs_log_output *output, const struct rs_log_hit *hit);
/* The same, with a text of the caller's choice. */
struct rs_draft *rs_log_draft_of(struct rs_log_output *output, enum rs_statement_kind kind,
				 struct rs_speaker speaker, struct rs_slice text);
/* The speaker's last of that kind, or NULL. */
struct rs_draft *rs_log_last_draft(const struct rs_log_output *output,
				   const struct rs_speaker *speaker, enum rs_statement_kind kind);
void rs_log_output_fini(struct rs_log_output *output);

/* The hearers of patterns.c. */
rs_log_hearer rs_hear_plain, rs_hear_fatal, rs_hear_timeout, rs_hear_nccl2_timeout,
	rs_hear_gloo_timeout, rs_hear_timeouts_group, rs_hear_counts, rs_hear_fingerprint,
	rs_hear_abort, rs_hear_nccl_warning;
rs_log_hearer rs_hear_traceback, rs_hear_chain, rs_hear_harmless, rs_hear_relay;
rs_log_hearer rs_hear_failed_worker, rs_hear_dismissal, rs_hear_summary_host, rs_hear_summary_rank,
	rs_hear_summary_exit, rs_hear_spawn_exit, rs_hear_deepspeed, rs_hear_srun, rs_hear_open_mpi,
	rs_hear_pals, rs_hear_cancel, rs_hear_kernel, rs_hear_thinning;
/*
 * For each line while a traceback may be open. `drafts_before` is their count before its patterns.
 */
void rs_log_follow_tracebacks(struct rs_log_output *output, struct rs_slice line,
			      size_t drafts_before);

typedef RS_ARRAY(struct rs_log_output) rs_log_outputs;

/* Leaves each file only its drafts of the job's last failure. Returns how many came before. */
int32_t rs_log_keep_last_failure(struct rs_model *model, rs_log_outputs *outputs);
/* Settles whose each draft is, and gives the model its statements. */
void rs_log_add_statements(struct rs_model *model, const rs_log_outputs *outputs,
			   const rs_log_processes *processes);

#endif
