/* batch.h - packed operations as Arrow columns. Nothing here exits: calls return 0 or -ENOMEM. */
#ifndef RS_ARROW_BATCH_H
#define RS_ARROW_BATCH_H

#include "abi.h"
#include "export/arrow_pack.h"

struct rs_rows {
	const struct rs_pack_call *calls;
	const char *text;
	const struct rs_pack_op *ops;
	size_t count;
};

int rs_batch_schema(struct rs_arrow_schema *out);
/* The batch holds copies, so it may outlive the rows. A column's text must be under 2 GiB. */
int rs_batch_make(const struct rs_rows *rows, struct rs_arrow_array *out);

#endif
