/*
 * operations.c - what ringside/_operations.py calls through ctypes: a table of packed operations,
 * and Arrow streams over it. Consumers may read and release a stream on any thread, with no GIL.
 */
#include <errno.h>
#include <stdatomic.h>

#include "batch.h"
#include "ringside/ringside.h"

/* From Python's stable interface, so that one build serves all versions and needs no headers. */
void *PyCapsule_New(void *pointer, const char *name, void (*destroy)(void *capsule));
void *PyCapsule_GetPointer(void *capsule, const char *name);
void *PyErr_NoMemory(void);

#define STREAM_CAPSULE "arrow_array_stream"
#define SCHEMA_CAPSULE "arrow_schema"

enum {
	BATCH_ROWS = 1 << 16
};

struct rs_operations {
	atomic_size_t holders;
	struct rs_rows rows;
	size_t batch_rows;
	int64_t packed[];
};

struct cursor {
	struct rs_operations *table;
	size_t next;
};

/* Copies what `ringside _pack` wrote. Returns the count of rows, -EPROTO or -ENOMEM. */
RINGSIDE_API int64_t rs_operations_open(const char *packed, size_t size,
					struct rs_operations **out);
/* Streams keep it until they are released. */
RINGSIDE_API void rs_operations_release(struct rs_operations *table);
/* These need the GIL. They return a capsule, or NULL with an exception set. */
RINGSIDE_API void *rs_operations_stream_capsule(struct rs_operations *table);
RINGSIDE_API void *rs_operations_schema_capsule(void);

/* Arrow's offsets into text have 31 bits. */
static size_t count_batch_rows(const char *text, size_t text_bytes)
{
	size_t longest = 1;

	for (size_t at = 0; at < text_bytes; at += strlen(text + at) + 1)
		longest = RS_MAX(longest, strlen(text + at));
	return RS_MAX(1, RS_MIN(BATCH_ROWS, INT32_MAX / longest));
}

int64_t rs_operations_open(const char *packed, size_t size, struct rs_operations **out)
{
	struct rs_pack_head head = { 0 };

	memcpy(&head, packed, RS_MIN(size, sizeof head));
	size_t body_bytes = head.call_count * sizeof(struct rs_pack_call) +
			    head.op_count * sizeof(struct rs_pack_op) + head.text_bytes;
	if (strncmp(head.stamp, RS_PACK_STAMP, sizeof head.stamp) != 0 ||
	    size != sizeof head + body_bytes)
		return -EPROTO;
	struct rs_operations *table = malloc(sizeof *table + body_bytes);
	if (!table)
		return -ENOMEM;
	const struct rs_pack_call *calls = memcpy(table->packed, packed + sizeof head, body_bytes);
	const struct rs_pack_op *ops = (const void *)(calls + head.call_count);
	const char *text = (const char *)(ops + head.op_count);

	atomic_init(&table->holders, 1);
	table->rows = (struct rs_rows){ calls, text, ops, head.op_count };
	table->batch_rows = count_batch_rows(text, head.text_bytes);
	*out = table;
	return (int64_t)head.op_count;
}

void rs_operations_release(struct rs_operations *table)
{
	if (atomic_fetch_sub(&table->holders, 1) == 1)
		free(table);
}

static int get_schema(struct rs_arrow_stream *stream, struct rs_arrow_schema *out)
{
	(void)stream;
	return -rs_batch_schema(out);
}

static int get_next(struct rs_arrow_stream *stream, struct rs_arrow_array *out)
{
	struct cursor *cursor = stream->owned;
	struct rs_rows rows = cursor->table->rows;

	rows.ops += cursor->next;
	rows.count = RS_MIN(rows.count - cursor->next, cursor->table->batch_rows);
	*out = (struct rs_arrow_array){ 0 };
	int err = rows.count ? rs_batch_make(&rows, out) : 0;
	if (!err)
		cursor->next += rows.count;
	return -err;
}

static const char *get_last_error(struct rs_arrow_stream *stream)
{
	(void)stream;
	return "out of memory for a batch of Ringside's operations";
}

static void release_stream(struct rs_arrow_stream *stream)
{
	struct cursor *cursor = stream->owned;

	rs_operations_release(cursor->table);
	free(cursor);
	stream->release = NULL;
}

static void destroy_stream(void *capsule)
{
	struct rs_arrow_stream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);

	if (stream->release)
		stream->release(stream);
	free(stream);
}

void *rs_operations_stream_capsule(struct rs_operations *table)
{
	struct rs_arrow_stream *stream = malloc(sizeof *stream);
	struct cursor *cursor = malloc(sizeof *cursor);
	void *capsule =
		stream && cursor ? PyCapsule_New(stream, STREAM_CAPSULE, destroy_stream) : NULL;

	if (!capsule) {
		free(stream);
		free(cursor);
		return PyErr_NoMemory();
	}
	atomic_fetch_add(&table->holders, 1);
	*cursor = (struct cursor){ .table = table };
	*stream = (struct rs_arrow_stream){ get_schema, get_next, get_last_error, release_stream,
					    cursor };
	return capsule;
}

static void destroy_schema(void *capsule)
{
	struct rs_arrow_schema *schema = PyCapsule_GetPointer(capsule, SCHEMA_CAPSULE);

	if (schema->release)
		schema->release(schema);
	free(schema);
}

void *rs_operations_schema_capsule(void)
{
	struct rs_arrow_schema *schema = calloc(1, sizeof *schema);
	void *capsule = schema && !rs_batch_schema(schema)
				? PyCapsule_New(schema, SCHEMA_CAPSULE, destroy_schema)
				: NULL;

	if (capsule)
		return capsule;
	if (schema && schema->release)
		schema->release(schema);
	free(schema);
	return PyErr_NoMemory();
}
