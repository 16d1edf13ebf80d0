#include "import/flight_recorder/fields.h"

static const char *const key_names[RS_KEY_COUNT] = {
	[RS_KEY_OTHER] = "",
	[RS_KEY_ENTRIES] = "entries",
	[RS_KEY_VERSION] = "version",
	[RS_KEY_CONFIG] = "pg_config",
	[RS_KEY_STATUS] = "pg_status",
	[RS_KEY_NCCL_VERSION] = "nccl_version",
	[RS_KEY_LIBRARY_VERSION] = "comm_lib_version",
	[RS_KEY_RECORD] = "record_id",
	[RS_KEY_LOCAL_ID] = "pg_id",
	[RS_KEY_GROUP] = "process_group",
	[RS_KEY_SEQ] = "collective_seq_id",
	[RS_KEY_SHARED_SEQ] = "seq_id",
	[RS_KEY_MESSAGE_SEQ] = "p2p_seq_id",
	[RS_KEY_OP_ID] = "op_id",
	[RS_KEY_TITLE] = "profiling_name",
	[RS_KEY_CREATED] = "time_created_ns",
	[RS_KEY_CREATED_US] = "time_created_us",
	[RS_KEY_STARTED] = "time_discovered_started_ns",
	[RS_KEY_COMPLETED] = "time_discovered_completed_ns",
	[RS_KEY_DURATION] = "duration_ms",
	[RS_KEY_STATE] = "state",
	[RS_KEY_RETIRED] = "retired",
	[RS_KEY_INPUT_SIZES] = "input_sizes",
	[RS_KEY_INPUT_TYPES] = "input_dtypes",
	[RS_KEY_OUTPUT_SIZES] = "output_sizes",
	[RS_KEY_OUTPUT_TYPES] = "output_dtypes",
	[RS_KEY_FRAMES] = "frames",
	[RS_KEY_FILENAME] = "filename",
	[RS_KEY_LINE] = "line",
};

/* All that a text could mean. A dump repeats a few texts, so each is worked out once. */
struct rs_meaning {
	struct rs_dump_title title;
	uint8_t key, dtype, element_bytes;
	bool has_title, is_users_file;
};

static struct rs_meaning *learn_meanings(const struct rs_tree *tree)
{
	struct rs_meaning *meanings = RS_NEW(struct rs_meaning, tree->texts.count);

	for (size_t i = 0; i < tree->texts.count; i++) {
		const char *text =
			rs_tree_text(tree, (struct rs_value){ RS_VALUE_TEXT, .index = i });
		for (unsigned key = 0; key < RS_KEY_COUNT; key++)
			if (strcmp(text, key_names[key]) == 0)
				meanings[i].key = (uint8_t)key;
		meanings[i].element_bytes = (uint8_t)rs_dump_parse_dtype(text, &meanings[i].dtype);
		meanings[i].is_users_file = rs_dump_is_users_file(text);
	}
	return meanings;
}

void rs_field_reader_init(struct rs_field_reader *reader, struct rs_tree *tree,
			  struct rs_model *model)
{
	*reader = (struct rs_field_reader){ tree, model, learn_meanings(tree) };
}

void rs_field_reader_fini(struct rs_field_reader *reader)
{
	rs_map_fini(&reader->sites);
	free(reader->meanings);
}

void rs_fields_read(struct rs_field_reader *reader, struct rs_value dict, struct rs_value *fields)
{
	struct rs_values pairs = rs_tree_items(reader->tree, dict, RS_VALUE_DICT);

	for (size_t i = 0; i + 1 < pairs.count; i += 2)
		if (pairs.items[i].type == RS_VALUE_TEXT)
			fields[reader->meanings[pairs.items[i].index].key] = pairs.items[i + 1];
}

struct rs_dump_title rs_fields_title(struct rs_field_reader *reader, struct rs_value value)
{
	if (value.type != RS_VALUE_TEXT)
		return (struct rs_dump_title){ .own_index = -1, .peer = -1 };
	struct rs_meaning *meaning = &reader->meanings[value.index];
	if (!meaning->has_title)
		meaning->title =
			rs_dump_parse_title(reader->model, rs_tree_text(reader->tree, value));
	meaning->has_title = true;
	return meaning->title;
}

const char *rs_fields_site(struct rs_field_reader *reader, struct rs_value stack)
{
	struct rs_values frames = rs_tree_items(reader->tree, stack, RS_VALUE_LIST);
	struct rs_value fields[RS_KEY_COUNT];

	RS_EACH(frame, frames) {
		fields[RS_KEY_FILENAME] = fields[RS_KEY_LINE] = (struct rs_value){ 0 };
		rs_fields_read(reader, *frame, fields);
		if (fields[RS_KEY_FILENAME].type != RS_VALUE_TEXT ||
		    !reader->meanings[fields[RS_KEY_FILENAME].index].is_users_file)
			continue;
		uint32_t line = (uint32_t)rs_dump_integer(reader->tree, fields[RS_KEY_LINE], 0);
		uint64_t *site =
			rs_map_at(&reader->sites, fields[RS_KEY_FILENAME].index << 32 | line);
		if (!*site)
			*site = (uintptr_t)rs_model_format(
				reader->model, "%.1024s:%u",
				rs_tree_text(reader->tree, fields[RS_KEY_FILENAME]), line);
		return (const char *)(uintptr_t)*site; // NOLINT(performance-no-int-to-ptr)
	}
	return NULL;
}

uint64_t rs_fields_bytes(struct rs_field_reader *reader, struct rs_value sizes,
			 struct rs_value dtypes, uint8_t *dtype)
{
	struct rs_values shapes = rs_tree_items(reader->tree, sizes, RS_VALUE_LIST);
	struct rs_values types = rs_tree_items(reader->tree, dtypes, RS_VALUE_LIST);
	uint64_t total = 0;

	if (!shapes.count || !types.count)
		return RS_NO_BYTES;
	for (size_t i = shapes.count; i--;) {
		struct rs_value type = types.items[RS_MIN(i, types.count - 1)];
		struct rs_values shape =
			rs_tree_items(reader->tree, shapes.items[i], RS_VALUE_LIST);
		if (type.type != RS_VALUE_TEXT || !reader->meanings[type.index].element_bytes)
			return RS_NO_BYTES;
		uint64_t bytes = reader->meanings[type.index].element_bytes;
		RS_EACH(extent, shape) {
			int64_t count = rs_dump_integer(reader->tree, *extent, -1);
			if (count < 0 || __builtin_mul_overflow(bytes, count, &bytes))
				return RS_NO_BYTES;
		}
		if (bytes > RS_DUMP_MOST_BYTES || (total += bytes) > RS_DUMP_MOST_BYTES)
			return RS_NO_BYTES;
		*dtype = reader->meanings[type.index].dtype;
	}
	return total;
}
