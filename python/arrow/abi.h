/* abi.h - the layouts of Arrow's C data and stream interfaces, which never change. */
#ifndef RS_ARROW_ABI_H
#define RS_ARROW_ABI_H

#include <stdint.h>

#define RS_ARROW_NULLABLE 2

/* Whoever holds one of these calls release once, which sets it to NULL. They may be moved. */
struct rs_arrow_schema {
	const char *format, *name, *metadata;
	int64_t flags, child_count;
	struct rs_arrow_schema **children, *dictionary;
	void (*release)(struct rs_arrow_schema *schema);
	void *owned;
};

struct rs_arrow_array {
	int64_t length, null_count, offset, buffer_count, child_count;
	void **buffers;
	struct rs_arrow_array **children, *dictionary;
	void (*release)(struct rs_arrow_array *array);
	void *owned;
};

/* Calls return 0 or a positive errno. After the last batch, get_next gives a released array. */
struct rs_arrow_stream {
	int (*get_schema)(struct rs_arrow_stream *stream, struct rs_arrow_schema *out);
	int (*get_next)(struct rs_arrow_stream *stream, struct rs_arrow_array *out);
	const char *(*get_last_error)(struct rs_arrow_stream *stream);
	void (*release)(struct rs_arrow_stream *stream);
	void *owned;
};

#endif
