#include "batch.h"

#include <errno.h>

#define OF_CALL(name, format)                                                                      \
	{                                                                                          \
#name, format, false, offsetof(struct rs_pack_call, name)                          \
	}
#define OF_OP(name)                                                                                \
	{                                                                                          \
#name, "l", true, offsetof(struct rs_pack_op, name)                                \
	}

/* As in `export --format csv --wide`. Formats: i int32, l int64, b bool, u UTF-8. */
static const struct column {
	const char *name, *format;
	bool is_of_op;
	size_t offset;
} columns[] = {
	OF_CALL(rank, "i"),
	OF_CALL(attempt, "i"),
	OF_CALL(backend, "u"),
	OF_CALL(group, "u"),
	OF_OP(seq),
	OF_CALL(op, "u"),
	OF_CALL(peer, "i"),
	OF_OP(bytes),
	OF_OP(enqueue_ns),
	OF_OP(start_ns),
	OF_OP(end_ns),
	OF_CALL(dtype, "u"),
	OF_CALL(algorithm, "u"),
	OF_CALL(protocol, "u"),
	OF_CALL(channels, "i"),
	OF_CALL(replayed, "b"),
	OF_CALL(state, "u"),
	OF_CALL(source, "u"),
	OF_CALL(site, "u"),
};

enum {
	COLUMN_COUNT = RS_COUNT_OF(columns)
};

enum {
	VALIDITY,
	VALUES, /* for text, its offsets */
	TEXT,
	BUFFER_COUNT
};

struct fields {
	struct rs_arrow_schema *pointers[COLUMN_COUNT], items[COLUMN_COUNT];
};

struct batch {
	void *no_validity;
	struct rs_arrow_array *pointers[COLUMN_COUNT], items[COLUMN_COUNT];
};

static void release_schema(struct rs_arrow_schema *schema)
{
	free(schema->owned);
	schema->release = NULL;
}

int rs_batch_schema(struct rs_arrow_schema *out)
{
	struct fields *fields = malloc(sizeof *fields);

	if (!fields)
		return -ENOMEM;
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		fields->items[i] = (struct rs_arrow_schema){ .format = columns[i].format,
							     .name = columns[i].name,
							     .flags = RS_ARROW_NULLABLE,
							     .release = release_schema };
		fields->pointers[i] = &fields->items[i];
	}
	*out = (struct rs_arrow_schema){ .format = "+s",
					 .name = "",
					 .child_count = COLUMN_COUNT,
					 .children = fields->pointers,
					 .release = release_schema,
					 .owned = fields };
	return 0;
}

static int64_t cell(const struct rs_rows *rows, const struct column *column, size_t row)
{
	const struct rs_pack_op *op = &rows->ops[row];
	const char *record =
		column->is_of_op ? (const char *)op : (const char *)&rows->calls[op->call];

	return *(const int64_t *)(record + column->offset);
}

static void set_bit(void *bits, size_t index, bool value)
{
	((uint8_t *)bits)[index / 8] |= (uint8_t)(value << index % 8);
}

static void fill_values(const struct rs_rows *rows, const struct column *column,
			struct rs_arrow_array *array)
{
	void *validity = array->buffers[VALIDITY], *values = array->buffers[VALUES];
	int32_t *narrow = values;

	for (size_t row = 0; row < rows->count; row++) {
		int64_t value = cell(rows, column, row);
		bool is_known = value != RS_PACK_NULL;

		set_bit(validity, row, is_known);
		array->null_count += !is_known;
		if (*column->format == 'u')
			narrow[row + 1] =
				narrow[row] + (is_known ? (int32_t)strlen(rows->text + value) : 0);
		else if (*column->format == 'b')
			set_bit(values, row, value == 1);
		else if (*column->format == 'i')
			narrow[row] = is_known ? (int32_t)value : 0;
		else
			((int64_t *)values)[row] = is_known ? value : 0;
	}
}

static int fill_text(const struct rs_rows *rows, const struct column *column, void **buffers)
{
	const int32_t *offsets = buffers[VALUES];
	char *text = buffers[TEXT] = malloc((size_t)offsets[rows->count] + 1);

	if (!text)
		return -ENOMEM;
	for (size_t row = 0; row < rows->count; row++)
		if (offsets[row + 1] > offsets[row])
			memcpy(text + offsets[row], rows->text + cell(rows, column, row),
			       (size_t)(offsets[row + 1] - offsets[row]));
	return 0;
}

static void release_column(struct rs_arrow_array *array)
{
	for (size_t i = 0; i < BUFFER_COUNT; i++)
		free(array->buffers[i]);
	free((void *)array->buffers);
	array->release = NULL;
}

/* A column owns its memory, as a consumer may keep one and release the rest. */
static int make_column(const struct rs_rows *rows, const struct column *column,
		       struct rs_arrow_array *array)
{
	bool is_text = *column->format == 'u';
	void **buffers = (void **)calloc(BUFFER_COUNT, sizeof *buffers);

	if (!buffers)
		return -ENOMEM;
	*array = (struct rs_arrow_array){ .length = (int64_t)rows->count,
					  .buffer_count = is_text ? BUFFER_COUNT : TEXT,
					  .buffers = buffers,
					  .release = release_column };
	buffers[VALIDITY] = calloc(rows->count / 64 + 1, sizeof(uint64_t));
	buffers[VALUES] = calloc(rows->count + 1, *column->format == 'l' ? 8 : 4);
	if (!buffers[VALIDITY] || !buffers[VALUES])
		return -ENOMEM;
	fill_values(rows, column, array);
	return is_text ? fill_text(rows, column, buffers) : 0;
}

static void release_batch(struct rs_arrow_array *array)
{
	struct batch *batch = array->owned;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (batch->items[i].release)
			batch->items[i].release(&batch->items[i]);
	free(batch);
	array->release = NULL;
}

int rs_batch_make(const struct rs_rows *rows, struct rs_arrow_array *out)
{
	struct batch *batch = calloc(1, sizeof *batch);
	int err = 0;

	if (!batch)
		return -ENOMEM;
	*out = (struct rs_arrow_array){ .length = (int64_t)rows->count,
					.buffer_count = 1,
					.child_count = COLUMN_COUNT,
					.buffers = &batch->no_validity,
					.children = batch->pointers,
					.release = release_batch,
					.owned = batch };
	for (size_t i = 0; !err && i < COLUMN_COUNT; i++) {
		batch->pointers[i] = &batch->items[i];
		err = make_column(rows, &columns[i], &batch->items[i]);
	}
	if (err)
		release_batch(out);
	return err;
}
