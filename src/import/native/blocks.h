/* blocks.h - reads a process's logs block by block, a piece of a file at a time. */
#ifndef RS_IMPORT_NATIVE_BLOCKS_H
#define RS_IMPORT_NATIVE_BLOCKS_H

#include "base/memory.h"
#include "format/bytes.h"

struct rs_log_head {
	unsigned number;
	uint64_t bytes, first_offset; /* of the file; and of its first block of entries */
	uint64_t earlier_ops;
	int64_t first_ns; /* when that block was written, on the monotonic clock */
};

/* The logs that begin soundly, in order. */
typedef RS_ARRAY(struct rs_log_head) rs_log_heads;

rs_log_heads rs_read_log_heads(const char *folder);
uint64_t rs_count_log_bytes(const char *folder);

struct rs_block {
	uint64_t ticks, bytes;
	int64_t monotonic_ns;
	struct rs_cursor entries; /* lent until the next is read */
};

/* Set the first three, and zero the rest. Release the piece. */
struct rs_block_reader {
	const char *folder;
	unsigned log;
	uint64_t offset; /* of the next block */
	struct rs_buffer piece;
	struct rs_cursor in;
};

/* False at the end of the log, or at a block that is not intact. */
bool rs_read_block(struct rs_block_reader *reader, struct rs_block *block);

#endif
