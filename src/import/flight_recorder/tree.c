#include "import/flight_recorder/tree.h"

#include "base/decimal.h"
#include "import/json/reader.h"

enum {
	MOST_LETTERS = 1 << 30
};

void rs_tree_reset(struct rs_tree *tree)
{
	tree->root = (struct rs_value){ 0 };
	tree->trouble = NULL;
	tree->work = 0;
	tree->values.count = tree->containers.count = tree->texts.count = 0;
	tree->letters.count = tree->stack.count = tree->memo.count = 0;
	rs_map_fini(&tree->text_numbers);
	tree->text_numbers = (struct rs_map){ 0 };
}

void rs_tree_fini(struct rs_tree *tree)
{
	RS_CLEAR(tree->values);
	RS_CLEAR(tree->containers);
	RS_CLEAR(tree->texts);
	RS_CLEAR(tree->letters);
	RS_CLEAR(tree->stack);
	RS_CLEAR(tree->memo);
	rs_map_fini(&tree->text_numbers);
}

struct rs_value rs_tree_add_text(struct rs_tree *tree, struct rs_slice text)
{
	const char *letters = text.length ? text.at : "";
	size_t index = rs_map_number(&tree->text_numbers, rs_hash_bytes(letters, text.length));

	if (index == tree->texts.count) {
		*RS_PUSH(tree->texts) = (struct rs_tree_part){ .first = tree->letters.count };
		RS_RESERVE(tree->letters, tree->letters.count + text.length + 1);
		memcpy(tree->letters.items + tree->letters.count, letters, text.length);
		tree->letters.count += text.length;
		*RS_PUSH(tree->letters) = 0;
		rs_tree_check_size(tree);
	}
	return (struct rs_value){ RS_VALUE_TEXT, .index = index };
}

struct rs_value rs_tree_add_container(struct rs_tree *tree, enum rs_value_type type)
{
	*RS_PUSH(tree->containers) = (struct rs_tree_part){ 0 };
	return (struct rs_value){ type, .index = tree->containers.count - 1 };
}

void rs_tree_fill(struct rs_tree *tree, struct rs_value container, size_t first)
{
	struct rs_tree_part *extent = &tree->containers.items[container.index];
	size_t added = tree->stack.count - first, wanted = extent->count + added;

	if (!added)
		return;
	if (wanted > extent->capacity) {
		size_t capacity = wanted + extent->count;
		RS_RESERVE(tree->values, tree->values.count + capacity);
		if (extent->count)
			memcpy(tree->values.items + tree->values.count,
			       tree->values.items + extent->first,
			       extent->count * sizeof(struct rs_value));
		*extent = (struct rs_tree_part){ tree->values.count, extent->count,
						 (uint32_t)capacity };
		tree->values.count += capacity;
	}
	memcpy(tree->values.items + extent->first + extent->count, tree->stack.items + first,
	       added * sizeof(struct rs_value));
	extent->count = (uint32_t)wanted;
	tree->stack.count = first;
}

void rs_tree_check_size(struct rs_tree *tree)
{
	if (tree->values.count + tree->stack.count + tree->containers.count + tree->memo.count >
		    RS_TREE_MOST_VALUES ||
	    tree->letters.count > MOST_LETTERS)
		tree->trouble = "it passes the limit of 32 million values or 1 GiB of text";
}

static struct rs_value word_value(struct rs_slice word)
{
	struct rs_value value = { RS_VALUE_INTEGER, .integer = rs_slice_is(word, "true") };
	int64_t millionths;

	if (value.integer || rs_slice_is(word, "false"))
		return value;
	if (rs_slice_find(word, ".") && rs_decimal_parse(word, 6, &millionths))
		return (struct rs_value){ RS_VALUE_REAL, .real = (double)millionths / 1e6 };
	return rs_decimal_parse(word, 0, &value.integer) ? value : (struct rs_value){ 0 };
}

// NOLINTNEXTLINE(misc-no-recursion): the reader bounds the depth
static struct rs_value json_value(struct rs_tree *tree, struct rs_json_reader *json)
{
	enum rs_json_type type = rs_json_peek(json);
	bool is_object = type == RS_JSON_OBJECT;
	size_t first = tree->stack.count;
	struct rs_slice key;

	if (type == RS_JSON_STRING)
		return rs_tree_add_text(tree, rs_json_text(json));
	if (!is_object && type != RS_JSON_ARRAY)
		return word_value(rs_json_text(json));
	for (bool more = is_object ? rs_json_object(json) : rs_json_array(json);
	     more && (is_object ? rs_json_key(json, &key) : rs_json_item(json));) {
		if (is_object)
			*RS_PUSH(tree->stack) = rs_tree_add_text(tree, key);
		struct rs_value item = json_value(tree, json);
		*RS_PUSH(tree->stack) = item;
		rs_tree_check_size(tree);
		json->trouble = json->trouble ? json->trouble : tree->trouble;
	}
	struct rs_value container =
		rs_tree_add_container(tree, is_object ? RS_VALUE_DICT : RS_VALUE_LIST);
	/* Of a text that is cut short, only the top and the lists in it keep what they hold. */
	if (json->trouble && is_object && first)
		tree->stack.count = first;
	rs_tree_fill(tree, container, first);
	return container;
}

void rs_tree_read_json(struct rs_tree *tree, struct rs_stream *stream)
{
	struct rs_json_reader json = { .stream = stream };

	tree->root = json_value(tree, &json);
	tree->trouble = json.trouble;
	rs_json_reader_fini(&json);
}
