#include "format/catalog.h"

void rs_catalog_encode(struct rs_buffer *out, const struct rs_catalog_record *record)
{
	const struct rs_group_record *group = &record->group;
	size_t block = rs_block_begin(out);

	rs_buffer_add_varint(out, record->type);
	rs_buffer_add_varint(out, record->id);
	if (record->type == RS_CATALOG_GROUP) {
		rs_buffer_add_varint(out, group->key);
		rs_buffer_add_varint(out, (uint32_t)group->size);
		rs_buffer_add_varint(out, (uint32_t)group->index + 1);
		rs_buffer_add_varint(out, (uint32_t)group->device + 1);
		rs_buffer_add_string(out, group->backend);
		rs_buffer_add_string(out, group->name);
		rs_buffer_add_string(out, group->description);
		rs_buffer_add_string(out, group->members);
	} else if (record->type == RS_CATALOG_GROUP_EVENT) {
		rs_buffer_add_varint(out, record->event);
		rs_buffer_add_varint(out, record->value);
	} else if (record->type == RS_CATALOG_FRAME) {
		rs_buffer_add_varint(out, record->frame.caller);
		rs_buffer_add_varint(out, record->frame.line);
		rs_buffer_add_varint(out, record->frame.file);
		rs_buffer_add_varint(out, record->frame.function);
	} else {
		rs_buffer_add_string(out, record->key);
		rs_buffer_add_string(out, record->text);
	}
	rs_block_end(out, block);
}

static void decode_group(struct rs_cursor *in, struct rs_group_record *group)
{
	group->key = rs_cursor_varint(in);
	group->size = (int32_t)rs_cursor_varint(in);
	group->index = (int32_t)(rs_cursor_varint(in) - 1);
	group->device = (int32_t)(rs_cursor_varint(in) - 1);
	group->backend = rs_cursor_string(in);
	group->name = rs_cursor_string(in);
	group->description = rs_cursor_string(in);
	group->members = rs_cursor_string(in);
}

bool rs_catalog_decode(struct rs_cursor *in, struct rs_catalog_record *record)
{
	struct rs_cursor payload;

	if (!rs_cursor_block(in, &payload))
		return false;
	*record = (struct rs_catalog_record){ .type = (uint32_t)rs_cursor_varint(&payload) };
	record->id = (uint32_t)rs_cursor_varint(&payload);
	if (record->type == RS_CATALOG_GROUP) {
		decode_group(&payload, &record->group);
	} else if (record->type == RS_CATALOG_GROUP_EVENT) {
		record->event = (uint32_t)rs_cursor_varint(&payload);
		record->value = rs_cursor_varint(&payload);
	} else if (record->type == RS_CATALOG_FRAME) {
		record->frame.caller = (uint32_t)rs_cursor_varint(&payload);
		record->frame.line = (uint32_t)rs_cursor_varint(&payload);
		record->frame.file = (uint32_t)rs_cursor_varint(&payload);
		record->frame.function = (uint32_t)rs_cursor_varint(&payload);
	} else {
		record->key = rs_cursor_string(&payload);
		record->text = rs_cursor_string(&payload);
	}
	return true;
}
