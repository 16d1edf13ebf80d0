/* tree.h - plain data, read from a pickle or from JSON. Nothing in it is ever run. */
#ifndef RS_IMPORT_FLIGHT_RECORDER_TREE_H
#define RS_IMPORT_FLIGHT_RECORDER_TREE_H

#include "base/map.h"
#include "base/memory.h"
#include "base/stream.h"

enum {
	RS_TREE_MOST_VALUES = 32 << 20
};

enum rs_value_type {
	RS_VALUE_NONE,
	RS_VALUE_INTEGER, /* or a truth value */
	RS_VALUE_REAL,
	RS_VALUE_TEXT,
	RS_VALUE_LIST, /* or a tuple or a set */
	RS_VALUE_DICT, /* keys and values in turn */
};

struct rs_value {
	enum rs_value_type type;
	union {
		int64_t integer;
		double real;
		size_t index; /* of a text, which equal texts share, or of a container */
	};
};

struct rs_values {
	const struct rs_value *items;
	size_t count;
};

struct rs_tree_part {
	size_t first;
	uint32_t count, capacity;
};

/* Zeroed is empty. */
struct rs_tree {
	struct rs_value root;
	const char *trouble; /* why only a part was read */
	uint64_t work;       /* done in walking it */
	RS_ARRAY(struct rs_value) values;
	RS_ARRAY(struct rs_tree_part) containers, texts;
	RS_ARRAY(char) letters;
	struct rs_map text_numbers;
	RS_ARRAY(struct rs_value) stack, memo; /* of the parsers */
};

/* Empties it and keeps its memory, which is dearer to fault in again than a dump is to read. */
void rs_tree_reset(struct rs_tree *tree);
void rs_tree_fini(struct rs_tree *tree);

/* Returns NULL, or the name of an opcode that names or calls an object, where it stopped. */
const char *rs_tree_read_pickle(struct rs_tree *tree, struct rs_stream *stream);
void rs_tree_read_json(struct rs_tree *tree, struct rs_stream *stream);

/* For the parsers. */
struct rs_value rs_tree_add_text(struct rs_tree *tree, struct rs_slice text);
struct rs_value rs_tree_add_container(struct rs_tree *tree, enum rs_value_type type);
/* Moves the stack's values from `first` on into the container. */
void rs_tree_fill(struct rs_tree *tree, struct rs_value container, size_t first);
/* Sets the trouble if it holds more than it may. */
void rs_tree_check_size(struct rs_tree *tree);

/* Terminated; NULL for another type. */
static inline const char *rs_tree_text(const struct rs_tree *tree, struct rs_value value)
{
	return value.type == RS_VALUE_TEXT
		       ? tree->letters.items + tree->texts.items[value.index].first
		       : NULL;
}

/* A pickle can refer to one container from many places, so a small one can take for ever. */
static inline bool rs_tree_is_overworked(const struct rs_tree *tree)
{
	return tree->work > 256 * (uint64_t)(tree->values.count + tree->letters.count);
}

/* None for another type, or once it is overworked. */
static inline struct rs_values rs_tree_items(struct rs_tree *tree, struct rs_value value,
					     enum rs_value_type type)
{
	if (value.type != type || !tree->containers.items[value.index].count ||
	    rs_tree_is_overworked(tree))
		return (struct rs_values){ 0 };
	const struct rs_tree_part *extent = &tree->containers.items[value.index];
	tree->work += extent->count;
	return (struct rs_values){ tree->values.items + extent->first, extent->count };
}

#endif
