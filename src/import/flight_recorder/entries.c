/* One dump's entries, as a rank's operations. */
#include <math.h>

#include "import/flight_recorder/fields.h"

#define LATEST_NS ((int64_t)1 << 62)

/* The latest run of entries that may all be members of one coalesced call. */
struct batch {
	size_t first_op;
	uint32_t membership, seq, entries;
	int64_t message_seq;
};

struct reader {
	struct rs_dump *dump;
	struct rs_tree *tree;
	struct rs_model *model;
	struct rs_field_reader fields;
	struct rs_map memberships;
	struct batch batch;
	int64_t next_record;
	bool messages_take_seqs, is_after_gap, batch_may_be_cut;
};

static uint32_t seq_of(const struct reader *reader, struct rs_value value)
{
	int64_t seq = rs_dump_integer(reader->tree, value, 0);

	return seq > 0 && seq <= INT32_MAX ? (uint32_t)seq : 0;
}

static int64_t time_of(const struct reader *reader, struct rs_value value, int64_t unit_ns)
{
	int64_t time = rs_dump_integer(reader->tree, value, 0);

	return time > 0 && time < LATEST_NS / unit_ns ? time * unit_ns : RS_NO_TIME;
}

static const char *short_text(struct reader *reader, struct rs_value value)
{
	const char *text = rs_tree_text(reader->tree, value);

	return text && *text ? rs_model_format(reader->model, "%.256s", text) : NULL;
}

static uint32_t membership_of(struct reader *reader, const struct rs_value *fields,
			      const char *backend)
{
	struct rs_dump *dump = reader->dump;
	struct rs_values pair = rs_tree_items(reader->tree, fields[RS_KEY_GROUP], RS_VALUE_LIST);
	struct rs_value name = pair.count ? pair.items[0] : fields[RS_KEY_GROUP];
	int64_t local_id = rs_dump_integer(reader->tree, fields[RS_KEY_LOCAL_ID], 0);
	bool is_named = name.type == RS_VALUE_TEXT && *rs_tree_text(reader->tree, name);
	size_t number = rs_map_number(
		&reader->memberships,
		rs_hash_mix((uintptr_t)backend, is_named ? ~name.index : (uint64_t)local_id));

	if (number == dump->uses.count) {
		*RS_PUSH(dump->uses) = (struct rs_group_use){ local_id, .own_index = -1 };
		*RS_PUSH(dump->rank.memberships) = (struct rs_membership){
			.name = is_named ? short_text(reader, name)
					 : rs_model_format(reader->model, "%lld",
							   (long long)local_id),
			.description = pair.count > 1 ? short_text(reader, pair.items[1]) : NULL,
			.backend = backend,
		};
		dump->lacks_group_names |= !is_named && local_id;
		RS_EACH(status, dump->statuses)
			status->has_entries |= status->local_id == local_id;
	}
	return (uint32_t)number;
}

/* Only the root holds all of a gather's or scatter's data, so their size is one rank's share. */
static uint64_t size_of(struct reader *reader, const struct rs_value *fields, struct rs_call *call)
{
	struct rs_group_use *use = &reader->dump->uses.items[call->membership];

	if (call->kind == RS_BARRIER)
		return 0;
	call->is_share = call->kind == RS_GATHER || call->kind == RS_SCATTER;
	uint64_t input = rs_fields_bytes(&reader->fields, fields[RS_KEY_INPUT_SIZES],
					 fields[RS_KEY_INPUT_TYPES], &call->dtype);
	if (call->kind != RS_ALL_GATHER && call->kind != RS_SCATTER && call->kind != RS_RECV)
		return input;
	uint64_t output = rs_fields_bytes(&reader->fields, fields[RS_KEY_OUTPUT_SIZES],
					  fields[RS_KEY_OUTPUT_TYPES], &call->dtype);
	if (call->kind == RS_ALL_GATHER && input && input != RS_NO_BYTES && output % input == 0 &&
	    output / input <= RS_MOST_RANKS && !use->gathered_size)
		use->gathered_size = (int32_t)(output / input);
	return output;
}

/* Gloo retires an entry whether its call succeeds or fails, and leaves it "scheduled". */
static unsigned state_of(const struct reader *reader, const struct rs_value *fields)
{
	const char *state = rs_tree_text(reader->tree, fields[RS_KEY_STATE]);
	bool is_retired = rs_dump_integer(reader->tree, fields[RS_KEY_RETIRED], 0);

	if (state && strcmp(state, "completed") == 0)
		return RS_DONE;
	if (state && strcmp(state, "started") == 0)
		return is_retired ? RS_FAILED : RS_RUNNING;
	return is_retired ? RS_UNVERIFIED : RS_QUEUED;
}

/* A dump's starts and ends are when the watchdog noticed them. Only durations come from the GPU. */
static void read_progress(const struct reader *reader, const struct rs_value *fields,
			  struct rs_op *op)
{
	double duration_ns = fields[RS_KEY_DURATION].type == RS_VALUE_REAL
				     ? fields[RS_KEY_DURATION].real * 1e6
				     : 0;

	op->state = state_of(reader, fields);
	op->start_ns = time_of(reader, fields[RS_KEY_STARTED], 1);
	op->end_ns =
		op->state == RS_DONE ? time_of(reader, fields[RS_KEY_COMPLETED], 1) : RS_NO_TIME;
	if (op->end_ns == RS_NO_TIME)
		return;
	/*
	 * A finished entry that is not retired was found finished by the dump, which dates the
	 * dump.
	 */
	if (!rs_dump_integer(reader->tree, fields[RS_KEY_RETIRED], 1))
		reader->dump->written_ns = RS_MAX(reader->dump->written_ns, op->end_ns);
	if (duration_ns > 0 && duration_ns < (double)op->end_ns)
		op->start_ns = op->end_ns - llround(duration_ns);
	else if (op->start_ns >= op->end_ns)
		op->start_ns = RS_NO_TIME;
	op->source = rs_op_is_timed(op) ? RS_SOURCE_APPROXIMATE : RS_SOURCE_NONE;
}

/* A dump of active calls leaves out a batch's finished last entry, and keeps its members. */
static void close_batch_at_gap(struct reader *reader)
{
	const struct batch *batch = &reader->batch;
	struct rs_dump *dump = reader->dump;
	bool is_over = batch->entries > 1;

	if (!batch->entries)
		return;
	RS_EACH(status, dump->statuses)
		is_over |= status->local_id == dump->uses.items[batch->membership].local_id &&
			   batch->message_seq && status->completed >= batch->message_seq &&
			   status->completed > batch->seq;
	for (size_t i = batch->first_op; is_over && i < dump->rank.ops.count; i++)
		if (dump->rank.ops.items[i].state == RS_QUEUED)
			dump->rank.ops.items[i].state = RS_DONE;
	reader->batch.entries = 0;
}

static void count_record(struct reader *reader, struct rs_value value)
{
	int64_t record = rs_dump_integer(reader->tree, value, -1);

	reader->is_after_gap = record > reader->next_record && record < LATEST_NS >> 20;
	if (reader->is_after_gap) {
		reader->dump->rank.lost[RS_LOST_OPS_OVERWRITTEN] +=
			(uint64_t)(record - reader->next_record);
		reader->next_record = record;
		close_batch_at_gap(reader);
	}
	reader->next_record++;
}

/* Returns whether the entry belongs with those before it. */
static bool join_batch(struct reader *reader, struct batch own, bool is_message)
{
	struct batch *batch = &reader->batch;

	if (batch->entries && batch->membership == own.membership && batch->seq == own.seq &&
	    (own.seq || is_message) && batch->message_seq == own.message_seq) {
		batch->entries++;
		return true;
	}
	*batch = own;
	reader->batch_may_be_cut = reader->is_after_gap;
	return false;
}

/* PyTorch never updates a coalesced call's members. The entry after them has their state. */
static void end_batch(struct reader *reader, const struct rs_value *fields, uint32_t membership)
{
	struct rs_rank *rank = &reader->dump->rank;

	reader->dump->uses.items[membership].has_batches = true;
	if (reader->batch.entries && reader->batch.membership == membership)
		for (size_t i = reader->batch.first_op; i < rank->ops.count; i++) {
			rank->ops.items[i].enqueue_ns = time_of(reader, fields[RS_KEY_CREATED], 1);
			read_progress(reader, fields, &rank->ops.items[i]);
		}
	if (reader->batch.entries && reader->batch_may_be_cut &&
	    !rs_kind_is_p2p(rs_op_call(rank, &rank->ops.items[reader->batch.first_op])->kind))
		rank->ops.items[reader->batch.first_op].bytes = RS_NO_BYTES;
	reader->batch.entries = 0;
}

/* Collectives that were coalesced share a number, so they are one operation. */
static bool add_to_last(struct rs_rank *rank, uint64_t bytes)
{
	struct rs_op *last = &rank->ops.items[rank->ops.count - 1];

	if (rs_kind_is_p2p(rs_op_call(rank, last)->kind))
		return false;
	last->bytes =
		RS_MAX(last->bytes, bytes) > RS_DUMP_MOST_BYTES ? RS_NO_BYTES : last->bytes + bytes;
	return true;
}

static uint32_t number(struct reader *reader, const struct rs_dump_title *title,
		       const struct batch *own)
{
	struct rs_group_use *use = &reader->dump->uses.items[own->membership];

	if (!rs_kind_is_p2p(title->kind)) {
		use->last_seq = RS_MAX(use->last_seq, own->seq);
		return own->seq > use->taken_seqs ? own->seq - use->taken_seqs : 0;
	}
	use->own_index = title->own_index;
	if (reader->messages_take_seqs && own->seq == use->last_seq + 1) {
		use->last_seq++;
		use->taken_seqs++;
	}
	return (uint32_t)own->message_seq;
}

static void read_entry(struct reader *reader, const struct rs_value *fields)
{
	struct rs_dump *dump = reader->dump;
	struct rs_dump_title title = rs_fields_title(&reader->fields, fields[RS_KEY_TITLE]);
	struct batch own = {
		dump->rank.ops.count, membership_of(reader, fields, title.backend),
		seq_of(reader, fields[fields[RS_KEY_SEQ].type ? RS_KEY_SEQ : RS_KEY_SHARED_SEQ]), 1,
		seq_of(reader, fields[RS_KEY_MESSAGE_SEQ])
	};
	bool is_message = rs_kind_is_p2p(title.kind);

	count_record(reader, fields[RS_KEY_RECORD]);
	if (title.ends_batch) {
		end_batch(reader, fields, own.membership);
		return;
	}
	struct rs_call call = { .site = rs_fields_site(&reader->fields, fields[RS_KEY_FRAMES]),
				.membership = own.membership,
				.peer = title.peer,
				.kind = title.kind };
	struct rs_op op = { .enqueue_ns = RS_MAX(time_of(reader, fields[RS_KEY_CREATED], 1),
						 time_of(reader, fields[RS_KEY_CREATED_US], 1000)),
			    .bytes = title.is_sparse ? RS_NO_BYTES : size_of(reader, fields, &call),
			    .seq = number(reader, &title, &own) };
	if (join_batch(reader, own, is_message) && !is_message &&
	    add_to_last(&dump->rank, op.bytes))
		return;
	op.call = rs_rank_add_call(&dump->rank, &call);
	read_progress(reader, fields, &op);
	*RS_PUSH(dump->rank.ops) = op;
	dump->last_call_ns = RS_MAX(dump->last_call_ns, op.enqueue_ns);
	if (dump->rank.began_ns == RS_NO_TIME)
		dump->rank.began_ns = op.enqueue_ns;
	dump->hides_messages |= op.state == RS_UNVERIFIED && !own.message_seq &&
				seq_of(reader, fields[RS_KEY_OP_ID]) > own.seq;
}

/* Up to the format of PyTorch 2.5, messages may draw on the collectives' counter. */
static bool is_old_format(const char *version)
{
	return !version || version[0] == '1' ||
	       (strncmp(version, "2.", 2) == 0 && strtol(version + 2, NULL, 10) <= 4);
}

static void read_library_version(struct reader *reader, const struct rs_value *top)
{
	struct rs_rank *rank = &reader->dump->rank;
	const char *version =
		short_text(reader, top[top[RS_KEY_LIBRARY_VERSION].type ? RS_KEY_LIBRARY_VERSION
									: RS_KEY_NCCL_VERSION]);

	if (version && rank->memberships.count && rank->memberships.items[0].backend)
		*RS_PUSH(rank->versions) =
			(struct rs_fact){ rank->memberships.items[0].backend, version };
}

bool rs_dump_read(struct rs_dump *dump, struct rs_tree *tree, struct rs_model *model)
{
	struct reader reader = { dump, tree, model };
	/* The first format was a bare list. */
	struct rs_value top[RS_KEY_COUNT] = { [RS_KEY_ENTRIES] = tree->root };

	rs_field_reader_init(&reader.fields, tree, model);
	rs_fields_read(&reader.fields, tree->root, top);
	rs_dump_read_tables(dump, tree, model, top[RS_KEY_CONFIG], top[RS_KEY_STATUS]);
	reader.messages_take_seqs = is_old_format(rs_tree_text(tree, top[RS_KEY_VERSION]));
	struct rs_values entries = rs_tree_items(tree, top[RS_KEY_ENTRIES], RS_VALUE_LIST);
	RS_RESERVE(dump->rank.ops, entries.count);
	RS_EACH(entry, entries) {
		struct rs_value fields[RS_KEY_COUNT] = { 0 };
		rs_fields_read(&reader.fields, *entry, fields);
		if (fields[RS_KEY_SEQ].type || fields[RS_KEY_SHARED_SEQ].type)
			read_entry(&reader, fields);
	}
	read_library_version(&reader, top);
	rs_map_fini(&reader.memberships);
	rs_field_reader_fini(&reader.fields);
	return dump->uses.count || top[RS_KEY_CONFIG].type == RS_VALUE_DICT ||
	       (top[RS_KEY_VERSION].type && top[RS_KEY_ENTRIES].type == RS_VALUE_LIST &&
		!entries.count);
}
