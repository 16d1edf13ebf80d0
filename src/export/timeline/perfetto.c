/* perfetto.c - the timeline as Perfetto's track events. */
#include "base/intervals.h"
#include "export/encoding/protobuf.h"
#include "export/formats.h"
#include "export/timeline/timeline.h"

/* Field numbers and values of perfetto_trace.proto, as MESSAGE_FIELD. */
enum {
	TRACE_PACKET = 1,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACK_DESCRIPTOR = 60,
	SEQUENCE_STATE_CLEARED = 1,
	SEQUENCE_NEEDS_STATE = 2,
	TRACK_UUID = 1,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_FLOW_ID = 47,
	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END = 2,
	TYPE_INSTANT = 3,
	ANNOTATION_NAME_IID = 1,
	ANNOTATION_INT = 4,
	ANNOTATION_STRING_IID = 17,
	INTERNED_CATEGORIES = 1,
	INTERNED_EVENT_NAMES = 2,
	INTERNED_ANNOTATION_NAMES = 3,
	INTERNED_ANNOTATION_STRINGS = 29,
	ENTRY_IID = 1,
	ENTRY_TEXT = 2,
};

struct perfetto {
	struct rs_out *out;
	struct rs_protobuf packets;
	struct rs_protobuf definitions; /* of strings; written before the packets that use them */
	struct rs_map string_ids;
	uint64_t last_string_id;
	int64_t zero_ns; /* the epoch, unless the timeline starts before it */
};

static size_t begin_packet(struct rs_protobuf *buffer)
{
	size_t packet = rs_protobuf_begin(buffer, TRACE_PACKET);

	rs_protobuf_varint(buffer, PACKET_SEQUENCE_ID, 1);
	return packet;
}

static void end_packet(struct perfetto *perfetto, struct rs_protobuf *buffer, size_t packet)
{
	rs_protobuf_end(buffer, packet);
	rs_out_bytes(perfetto->out, buffer->items, buffer->count);
	buffer->count = 0;
}

static uint64_t intern(struct perfetto *perfetto, unsigned table, const char *text)
{
	uint64_t *id = rs_map_at(&perfetto->string_ids, rs_hash_mix((uintptr_t)text, table));
	struct rs_protobuf *buffer = &perfetto->definitions;

	if (*id)
		return *id;
	*id = ++perfetto->last_string_id;
	size_t packet = begin_packet(buffer);
	size_t data = rs_protobuf_begin(buffer, PACKET_INTERNED_DATA);
	size_t entry = rs_protobuf_begin(buffer, table);
	rs_protobuf_varint(buffer, ENTRY_IID, *id);
	rs_protobuf_string(buffer, ENTRY_TEXT, text);
	rs_protobuf_end(buffer, entry);
	rs_protobuf_end(buffer, data);
	end_packet(perfetto, buffer, packet);
	return *id;
}

/* A process is the track whose number is its own. */
static void put_track(void *context, uint32_t process, uint32_t track, const char *name)
{
	struct perfetto *perfetto = context;
	struct rs_protobuf *buffer = &perfetto->packets;
	bool is_process = track == process;
	size_t packet = begin_packet(buffer);
	size_t descriptor = rs_protobuf_begin(buffer, PACKET_TRACK_DESCRIPTOR);

	rs_protobuf_varint(buffer, TRACK_UUID, track);
	size_t owner = rs_protobuf_begin(buffer, is_process ? TRACK_PROCESS : TRACK_THREAD);
	if (is_process) {
		rs_protobuf_varint(buffer, PROCESS_PID, process);
		rs_protobuf_string(buffer, PROCESS_NAME, name);
	} else {
		rs_protobuf_varint(buffer, THREAD_PID, process);
		rs_protobuf_varint(buffer, THREAD_TID, track);
		rs_protobuf_string(buffer, THREAD_NAME, name);
	}
	rs_protobuf_end(buffer, owner);
	rs_protobuf_end(buffer, descriptor);
	end_packet(perfetto, buffer, packet);
}

static void put_process(void *context, uint32_t process, const char *name)
{
	put_track(context, process, process, name);
}

static void put_detail(struct perfetto *perfetto, const struct rs_detail *detail)
{
	struct rs_protobuf *buffer = &perfetto->packets;
	size_t annotation = rs_protobuf_begin(buffer, EVENT_ANNOTATION);

	rs_protobuf_varint(buffer, ANNOTATION_NAME_IID,
			   intern(perfetto, INTERNED_ANNOTATION_NAMES, detail->key));
	if (detail->text)
		rs_protobuf_varint(buffer, ANNOTATION_STRING_IID,
				   intern(perfetto, INTERNED_ANNOTATION_STRINGS, detail->text));
	else
		rs_protobuf_varint(buffer, ANNOTATION_INT, (uint64_t)detail->number);
	rs_protobuf_end(buffer, annotation);
}

static void describe(struct perfetto *perfetto, const struct rs_slice *slice)
{
	struct rs_protobuf *buffer = &perfetto->packets;

	rs_protobuf_varint(buffer, EVENT_NAME_IID,
			   intern(perfetto, INTERNED_EVENT_NAMES, slice->name));
	rs_protobuf_varint(buffer, EVENT_CATEGORY_IID,
			   intern(perfetto, INTERNED_CATEGORIES, slice->category));
	if (slice->flow)
		rs_protobuf_fixed64(buffer, EVENT_FLOW_ID, slice->flow);
	for (size_t i = 0; i < slice->detail_count; i++)
		put_detail(perfetto, &slice->details[i]);
}

static void put_event(struct perfetto *perfetto, const struct rs_slice *slice, unsigned type,
		      int64_t ns)
{
	struct rs_protobuf *buffer = &perfetto->packets;
	size_t packet = begin_packet(buffer);

	rs_protobuf_varint(buffer, PACKET_TIMESTAMP, rs_elapsed_ns(perfetto->zero_ns, ns));
	rs_protobuf_varint(buffer, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
	size_t event = rs_protobuf_begin(buffer, PACKET_TRACK_EVENT);
	rs_protobuf_varint(buffer, EVENT_TYPE, type);
	rs_protobuf_varint(buffer, EVENT_TRACK_UUID, slice->track);
	if (type != TYPE_SLICE_END)
		describe(perfetto, slice);
	rs_protobuf_end(buffer, event);
	end_packet(perfetto, buffer, packet);
}

/* Perfetto sorts events by time and keeps the order of equals, so an end may be written early. */
static void put_slice(void *context, const struct rs_slice *slice)
{
	put_event(context, slice, slice->is_instant ? TYPE_INSTANT : TYPE_SLICE_BEGIN,
		  slice->start_ns);
	if (!slice->is_instant)
		put_event(context, slice, TYPE_SLICE_END, slice->end_ns);
}

static bool begin(void *context, int64_t origin_ns)
{
	struct perfetto *perfetto = context;

	perfetto->zero_ns = RS_MIN(origin_ns, 0);
	rs_map_fini(&perfetto->string_ids);
	return !perfetto->out->error;
}

void rs_export_perfetto(struct rs_models *models, struct rs_out *out)
{
	static const struct rs_timeline_sink sink = { put_process, put_track, put_slice, begin };
	struct perfetto perfetto = { .out = out };
	size_t packet = begin_packet(&perfetto.packets);

	rs_protobuf_varint(&perfetto.packets, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	end_packet(&perfetto, &perfetto.packets, packet);
	rs_timeline_walk(models, &sink, &perfetto);
	RS_CLEAR(perfetto.packets);
	RS_CLEAR(perfetto.definitions);
	rs_map_fini(&perfetto.string_ids);
}
