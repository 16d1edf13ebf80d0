/*
 * flight_recorder.c - the last attempt as the dumps of PyTorch's Flight Recorder, for torchfrtrace.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "export/encoding/pickle.h"
#include "export/formats.h"
#include "model/ends.h"
#include "model/label.h"
#include "store/files.h"

#define DUMP_FILE "%s/trace_%d"
#define DUMP_VERSION "2.10"

/*
 * torchfrtrace expects every member of a group in each of its entries, so each lane is a group to
 * it: the messages from one rank to another make a group of two.
 */
struct process_group {
	char *name, *ranks;
	size_t ranks_length;
	const char *description;
	int32_t sender, receiver; /* global ranks, of messages */
	uint32_t recorded_members;
};

struct dumps {
	const struct rs_model *model;
	struct rs_attempt attempt;
	struct process_group *groups; /* by lane; with no name if it is left out */
	uint32_t *attendance;         /* by instance; NULL unless operations were lost */
	struct rs_out *out;
};

static void list_members(const struct dumps *dumps, const int32_t *members, size_t count,
			 struct process_group *into)
{
	struct rs_text ranks = { 0 };

	rs_text_add(&ranks, "[");
	for (size_t i = 0; i < count; i++) {
		if (members[i] < 0)
			continue;
		rs_text_add(&ranks, "%s%d", ranks.count > 1 ? ", " : "", members[i]);
		into->recorded_members += rs_attempt_rank(&dumps->attempt, members[i]) != NULL;
	}
	rs_text_add(&ranks, "]");
	into->ranks_length = ranks.count;
	into->ranks = rs_text_take(&ranks);
}

static void describe_lane(const struct dumps *dumps, const struct rs_lane *lane,
			  bool name_is_shared, struct process_group *into)
{
	const struct rs_group *group = &dumps->model->groups.items[lane->group];
	int32_t from = rs_group_member(group, lane->sender);
	int32_t to = rs_group_member(group, lane->receiver);
	struct rs_text name = { 0 };

	if (lane->sender >= 0 && (from < 0 || to < 0 || from == to))
		return;
	if (name_is_shared && group->backend)
		rs_text_add(&name, "%s:", group->backend);
	rs_text_add(&name, "%s", group->name);
	if (lane->sender >= 0) {
		rs_text_add(&name, ":%d->%d", from, to);
		list_members(dumps, (int32_t[]){ RS_MIN(from, to), RS_MAX(from, to) }, 2, into);
	} else {
		list_members(dumps, group->members, (size_t)group->size, into);
	}
	into->name = rs_text_take(&name);
	into->description = group->description ? group->description : "undefined";
	into->sender = from;
	into->receiver = to;
}

static void describe_lanes(struct dumps *dumps)
{
	const struct rs_model *model = dumps->model;
	struct rs_map name_uses = { 0 };

	dumps->groups = RS_NEW(struct process_group, model->lanes.count);
	RS_EACH(group, model->groups)
		*rs_map_at(&name_uses, (uintptr_t)group->name) +=
			group->attempt == dumps->attempt.number;
	RS_EACH(lane, model->lanes) {
		const struct rs_group *group = &model->groups.items[lane->group];

		if (group->attempt == dumps->attempt.number)
			describe_lane(dumps, lane,
				      *rs_map_at(&name_uses, (uintptr_t)group->name) > 1,
				      &dumps->groups[lane - model->lanes.items]);
	}
	rs_map_fini(&name_uses);
}

static void take_attendance(struct dumps *dumps)
{
	bool has_losses = false;

	RS_EACH(rank, dumps->attempt)
		has_losses |= rs_rank_lost_ops(rank) > 0;
	if (!has_losses)
		return;
	dumps->attendance = RS_NEW(uint32_t, dumps->model->instance_count);
	RS_EACH(rank, dumps->attempt)
		RS_EACH(op, rank->ops) {
			size_t instance = rs_op_instance(rank, op);

			if (instance != RS_NO_INSTANCE)
				dumps->attendance[instance]++;
		}
}

/* A finished operation that a member's recording has lost would read as that member's fault. */
static bool is_written(const struct dumps *dumps, const struct rs_rank *rank,
		       const struct rs_op *op)
{
	const struct rs_call *call = rs_op_call(rank, op);
	size_t instance = rs_op_instance(rank, op);

	if (instance == RS_NO_INSTANCE || !dumps->groups[call->lane].name ||
	    call->kind == RS_KIND_UNKNOWN)
		return false;
	return !dumps->attendance || rs_state_in_flight(op->state) || op->state == RS_FAILED ||
	       dumps->attendance[instance] >= dumps->groups[call->lane].recorded_members;
}

static void put_text(struct rs_out *out, const char *key, const char *text)
{
	rs_pickle_text(out, key);
	rs_pickle_text(out, text);
}

static void put_int(struct rs_out *out, const char *key, int64_t value)
{
	rs_pickle_text(out, key);
	if (value == RS_NO_TIME)
		rs_pickle_none(out);
	else
		rs_pickle_int(out, value);
}

static void put_bool(struct rs_out *out, const char *key, bool value)
{
	rs_pickle_text(out, key);
	rs_pickle_bool(out, value);
}

/* Shapes are not recorded, so there is one flat tensor, or none for a barrier. */
static void put_tensor(struct rs_out *out, const char *sizes_key, const char *dtypes_key,
		       const struct rs_call *call, uint64_t elements)
{
	rs_pickle_text(out, sizes_key);
	rs_pickle_begin_list(out);
	if (call->kind != RS_BARRIER) {
		rs_pickle_begin_list(out);
		rs_pickle_int(out, (int64_t)elements);
		rs_pickle_end_list(out);
	}
	rs_pickle_end_list(out);
	rs_pickle_text(out, dtypes_key);
	rs_pickle_begin_list(out);
	if (call->kind != RS_BARRIER)
		rs_pickle_text(out, rs_dtype_torch_name(call->dtype));
	rs_pickle_end_list(out);
}

static void put_tensors(struct rs_out *out, const struct rs_call *call, const struct rs_op *op,
			int32_t members)
{
	uint64_t whole = op->bytes == RS_NO_BYTES ? 0 : op->bytes / rs_dtype_bytes(call->dtype);
	uint64_t share = whole / (uint64_t)RS_MAX(members, 1);
	bool gathers = call->kind == RS_ALL_GATHER || call->kind == RS_GATHER;
	bool scatters = call->kind == RS_REDUCE_SCATTER || call->kind == RS_SCATTER;

	put_tensor(out, "input_sizes", "input_dtypes", call, gathers ? share : whole);
	put_tensor(out, "output_sizes", "output_dtypes", call, scatters ? share : whole);
}

static void put_frames(struct rs_out *out, const char *site)
{
	const char *colon = site ? strrchr(site, ':') : NULL;

	rs_pickle_text(out, "frames");
	rs_pickle_begin_list(out);
	if (colon) {
		rs_pickle_begin_dict(out);
		put_text(out, "name", "call");
		put_text(out, "filename", rs_path_of("%.*s", (int)(colon - site), site).text);
		put_int(out, "line", strtol(colon + 1, NULL, 10));
		rs_pickle_end_dict(out);
	}
	rs_pickle_end_list(out);
}

/* Ends are named by their places among the pair's ranks, in ascending order. */
static void put_name(struct rs_out *out, const char *backend, unsigned kind,
		     const struct process_group *group)
{
	bool goes_up = group->sender < group->receiver;
	const char *ends = "";
	char name[128];

	if (kind == RS_SEND)
		ends = goes_up ? " 0->1" : " 1->0";
	else if (kind == RS_RECV)
		ends = goes_up ? " 1<-0" : " 0<-1";
	snprintf(name, sizeof name, "%.64s:%s%s", backend ? backend : "c10d", rs_kind_name(kind),
		 ends);
	put_text(out, "profiling_name", name);
}

static const char *state_name(unsigned state)
{
	if (state == RS_DONE)
		return "completed";
	return state == RS_RUNNING || state == RS_FAILED ? "started" : "scheduled";
}

static void write_entry(const struct dumps *dumps, const struct rs_rank *rank,
			const struct rs_op *op, int64_t record)
{
	const struct rs_call *call = rs_op_call(rank, op);
	const struct rs_group *group = &dumps->model->groups.items[call->group];
	const struct process_group *named = &dumps->groups[call->lane];
	struct rs_out *out = dumps->out;

	rs_pickle_begin_dict(out);
	put_int(out, "record_id", record);
	put_int(out, "pg_id", call->lane);
	rs_pickle_text(out, "process_group");
	rs_pickle_text(out, named->name);
	rs_pickle_text(out, named->description);
	rs_pickle_make_pair(out);
	put_int(out, "collective_seq_id", op->seq);
	put_int(out, "p2p_seq_id", rs_kind_is_p2p(call->kind) ? op->seq : 0);
	put_int(out, "op_id", op->seq);
	put_bool(out, "is_p2p", rs_kind_is_p2p(call->kind));
	put_name(out, group->backend, call->kind, named);
	put_tensors(out, call, op, group->size);
	put_text(out, "state", state_name(op->state));
	put_bool(out, "retired", !rs_state_in_flight(op->state));
	put_int(out, "time_created_ns", op->enqueue_ns);
	put_int(out, "time_discovered_started_ns", op->start_ns);
	put_int(out, "time_discovered_completed_ns",
		op->state == RS_DONE ? rs_op_known_end_ns(op) : RS_NO_TIME);
	put_frames(out, rs_site_line(call->site).text);
	rs_pickle_end_dict(out);
}

static void write_config(const struct dumps *dumps, const struct rs_rank *rank)
{
	struct rs_map written = { 0 };

	rs_pickle_text(dumps->out, "pg_config");
	rs_pickle_begin_dict(dumps->out);
	RS_EACH(call, rank->calls) {
		if (call->lane == RS_NONE || (*rs_map_at(&written, call->lane))++)
			continue;
		const struct process_group *group = &dumps->groups[call->lane];
		if (!group->name)
			continue;
		rs_pickle_text(dumps->out, group->name);
		rs_pickle_begin_dict(dumps->out);
		put_text(dumps->out, "name", group->name);
		put_text(dumps->out, "desc", group->description);
		rs_pickle_text(dumps->out, "ranks");
		rs_pickle_utf8(dumps->out, group->ranks, group->ranks_length);
		rs_pickle_end_dict(dumps->out);
	}
	rs_pickle_end_dict(dumps->out);
	rs_map_fini(&written);
}

static int write_dump(struct dumps *dumps, const struct rs_rank *rank, const char *folder,
		      struct rs_error *error)
{
	struct rs_path path = rs_path_of(DUMP_FILE, folder, rank->rank);
	int64_t record = 0;
	int err = rs_out_open(path.text, &dumps->out, error);

	if (err)
		return err;
	rs_pickle_begin(dumps->out);
	rs_pickle_begin_dict(dumps->out);
	put_text(dumps->out, "version", DUMP_VERSION);
	write_config(dumps, rank);
	rs_pickle_text(dumps->out, "entries");
	rs_pickle_begin_list(dumps->out);
	RS_EACH(op, rank->ops)
		if (is_written(dumps, rank, op))
			write_entry(dumps, rank, op, record++);
	rs_pickle_end_list(dumps->out);
	rs_pickle_end_dict(dumps->out);
	rs_pickle_end(dumps->out);
	return rs_out_close(dumps->out, error);
}

/* torchfrtrace would take another job's dump for one of this job's. */
static int prepare_folder(const struct rs_attempt *attempt, const char *folder,
			  struct rs_error *error)
{
	if (mkdir(folder, 0777) && errno != EEXIST)
		return rs_fail(error, -errno, "cannot make the folder %s: %s", folder,
			       strerror(errno));
	for (int32_t rank = 0; rank <= attempt->world_size; rank++)
		if (!rs_attempt_rank(attempt, rank) &&
		    !access(rs_path_of(DUMP_FILE, folder, rank).text, F_OK))
			return rs_fail(error, -EEXIST,
				       DUMP_FILE " is of another job; give -o an empty folder",
				       folder, rank);
	return 0;
}

int rs_export_flight_recorder(const struct rs_model *model, const char *folder,
			      struct rs_error *error)
{
	struct dumps dumps = { model, rs_model_last_attempt(model) };
	int err = prepare_folder(&dumps.attempt, folder, error);

	describe_lanes(&dumps);
	take_attendance(&dumps);
	for (size_t i = 0; !err && i < dumps.attempt.count; i++)
		if (!dumps.attempt.items[i].is_hidden)
			err = write_dump(&dumps, &dumps.attempt.items[i], folder, error);
	for (size_t i = 0; i < model->lanes.count; i++) {
		free(dumps.groups[i].name);
		free(dumps.groups[i].ranks);
	}
	free(dumps.groups);
	free(dumps.attendance);
	return err;
}
