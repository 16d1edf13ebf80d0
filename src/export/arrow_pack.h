/*
 * arrow_pack.h - a job's operations on their way from the program to the Python package. Both are
 * of one build, so this is no file format: a head, the calls, the operations, then the text.
 */
#ifndef RS_EXPORT_ARROW_PACK_H
#define RS_EXPORT_ARROW_PACK_H

#include "export/encoding/out.h"
#include "model/model.h"

#define RS_PACK_STAMP "ringside " RS_VERSION
#define RS_PACK_NULL RS_NO_TIME

struct rs_pack_head {
	char stamp[32];
	uint64_t call_count, op_count, text_bytes;
};

/* What operations share. Text is an offset of a terminated UTF-8 string. */
struct rs_pack_call {
	int64_t rank, attempt, peer, channels, replayed;
	int64_t backend, group, op, dtype, algorithm, protocol, site, state, source;
};

struct rs_pack_op {
	int64_t seq, bytes, enqueue_ns, start_ns, end_ns;
	uint64_t call;
};

void rs_arrow_pack(const struct rs_model *model, struct rs_out *out);

#endif
