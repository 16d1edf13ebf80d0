/* statements.h - what a job's own output says of its last failure. A log has no usable times. */
#ifndef RS_MODEL_STATEMENTS_H
#define RS_MODEL_STATEMENTS_H

#include "model/samples.h"

enum rs_statement_kind {
	/* By a rank. */
	RS_SAID_TIMEOUT,   /* it waited in vain, in the call if that is known */
	RS_SAID_CALL,      /* it made this call, where another rank made a different one */
	RS_SAID_COUNTS,    /* it heard of a timeout, having made `seq` calls on the default group */
	RS_SAID_ERROR,     /* an exception, or a message with which it aborted */
	RS_SAID_LOST_PEER, /* a connection closed under it */
	RS_SAID_WRONG_SIZE, /* Gloo was sent more than it expected */
	RS_SAID_NO_SETUP,   /* it could not join or connect */
	RS_SAID_DEAD_LINK,  /* its network card gave up on a peer */
	/* By a launcher or a scheduler. */
	RS_SAID_EXIT,
	RS_SAID_DISMISSAL, /* it told a rank to stop, or killed one that would not */
	RS_SAID_STOP,      /* the whole job was told to stop */
	RS_SAID_NODE_FAILURE,
	/* By the kernel, or by Slurm for it. */
	RS_SAID_OUT_OF_MEMORY,
	RS_SAID_XID,
};

struct rs_statement {
	const char *path, *text;
	uint64_t line; /* from 1 */
	enum rs_statement_kind kind;
	int32_t rank;     /* global; or -1 */
	const char *host; /* or NULL */
	int32_t pid;      /* or 0 */
	int32_t status;   /* of an exit: negative for a signal. Or the Xid */
	bool is_fatal;    /* the job cannot have gone on after it */

	/* Of a call. */
	const char *group; /* PyTorch's name for it, or NULL */
	bool is_on_default_group;
	uint8_t op;
	uint32_t seq;                 /* or 0 */
	uint64_t elements;            /* or 0 */
	const struct rs_frame *frame; /* of its traceback, or NULL */
};

struct rs_statements {
	RS_ARRAY(struct rs_statement) all; /* each file's in its order */
	int32_t world_size;                /* the least that the job can have had */
	bool knows_world_size;
	bool may_hide_ranks; /* a rank's lines may be filtered out, or in a file not given */
};

static inline bool rs_statement_is_ranks(const struct rs_statement *statement)
{
	return statement->kind < RS_SAID_EXIT;
}

#endif
