/* One description serves both ways: a structure goes as its bytes, and then what it points to. */
#include <string.h>

#include "analysis/summary/parts.h"

#define STAMP "ringside summary " RS_VERSION

/* Has either `out`, or the rest. */
struct wire {
	struct rs_buffer *out;
	struct rs_cursor in;
	struct rs_model *tail;
	struct rs_known_groups *groups;
};

static void carry_bytes(struct wire *wire, void *bytes, size_t length)
{
	if (length && wire->out)
		rs_buffer_add(wire->out, bytes, length);
	else if (length)
		rs_cursor_copy(&wire->in, bytes, length);
}

#define CARRY(wire, value) carry_bytes(wire, &(value), sizeof(value))

static void carry_array(struct wire *wire, void *array, size_t size)
{
	RS_ARRAY(char) own;

	memcpy(&own, array, sizeof own);
	CARRY(wire, own.count);
	if (!wire->out) {
		wire->in.failed |= own.count > rs_cursor_left(&wire->in) / size;
		own.capacity = own.count = wire->in.failed ? 0 : own.count;
		own.items = own.count ? rs_alloc(own.count, size) : NULL;
		memcpy(array, &own, sizeof own);
	}
	carry_bytes(wire, own.items, own.count * size);
}

#define CARRY_ARRAY(wire, array) carry_array(wire, &(array), sizeof *(array).items)

static void carry_text(struct wire *wire, const char **text)
{
	uint8_t is_there = *text != NULL;

	CARRY(wire, is_there);
	if (wire->out && is_there)
		rs_buffer_add_string(wire->out, *text);
	else if (!wire->out)
		*text = is_there ? rs_model_string(wire->tail, rs_cursor_string(&wire->in)) : NULL;
}

static uint64_t key_of(const struct rs_group *group)
{
	return rs_hash_mix(rs_hash_mix((uintptr_t)group->name, (uintptr_t)group->backend),
			   (uint64_t)group->attempt);
}

void rs_known_groups_init(struct rs_known_groups *groups, const struct rs_model *tail)
{
	*groups = (struct rs_known_groups){ 0 };
	RS_EACH(group, tail->groups)
		*rs_map_at(&groups->by_name, key_of(group)) = (uintptr_t)group;
}

void rs_known_groups_fini(struct rs_known_groups *groups)
{
	RS_EACH(group, groups->added)
		free(*group);
	free((void *)groups->added.items);
	rs_map_fini(&groups->by_name);
}

/* A report reads no group's members. */
static void carry_group(struct wire *wire, const struct rs_group **group)
{
	struct rs_group own = wire->out && *group ? **group : (struct rs_group){ 0 };

	carry_text(wire, &own.name);
	carry_text(wire, &own.description);
	carry_text(wire, &own.backend);
	carry_text(wire, &own.label);
	CARRY(wire, own.attempt);
	CARRY(wire, own.size);
	if (wire->out)
		return;
	uint64_t *known = own.name ? rs_map_at(&wire->groups->by_name, key_of(&own)) : NULL;
	if (known && !*known) {
		*RS_PUSH(wire->groups->added) =
			memcpy(RS_NEW(struct rs_group, 1), &own, sizeof own);
		*known = (uintptr_t)wire->groups->added.items[wire->groups->added.count - 1];
	}
	*group = known ? (const struct rs_group *)(uintptr_t)*known
		       : NULL; // NOLINT(performance-no-int-to-ptr)
}

static void carry_frame(struct wire *wire, const struct rs_frame **frame)
{
	struct rs_frame path[RS_MOST_FRAMES_DEEP] = { 0 };
	uint16_t count = wire->out && *frame ? (*frame)->depth + 1 : 0;
	const struct rs_frame *made = NULL;

	for (const struct rs_frame *outer = count ? *frame : NULL; outer; outer = outer->caller)
		path[outer->depth] = *outer;
	CARRY(wire, count);
	for (struct rs_frame *own = path; own < path + RS_MIN(count, RS_MOST_FRAMES_DEEP); own++) {
		carry_text(wire, &own->file);
		carry_text(wire, &own->function);
		CARRY(wire, own->line);
		CARRY(wire, own->is_system_call);
		own->caller = made;
		made = wire->out ? NULL : rs_model_frame(wire->tail, *own);
	}
	if (!wire->out)
		*frame = made;
}

static void carry_delay(struct wire *wire, struct rs_delay *delay)
{
	CARRY_ARRAY(wire, delay->steps);
	carry_text(wire, &delay->where);
	carry_text(wire, &delay->site);
	carry_frame(wire, &delay->frame);
	carry_text(wire, &delay->condition.device);
	CARRY_ARRAY(wire, delay->profile.nodes);
	RS_EACH(node, delay->profile.nodes)
		carry_frame(wire, &node->frame);
	if (!wire->out)
		delay->profile.numbers = (struct rs_map){ 0 };
}

/* The arrays by rank and by step are not packed. */
static void carry_losses(struct wire *wire, struct rs_losses *losses)
{
	CARRY(wire, *losses);
	if (!wire->out) {
		losses->step_parts_ns = NULL;
		losses->ranks = NULL;
		losses->late_ns = NULL;
		losses->rank_count = 0;
	}
	CARRY_ARRAY(wire, losses->light_ranks);
	CARRY_ARRAY(wire, losses->losses);
	RS_EACH(loss, losses->losses) {
		CARRY_ARRAY(wire, loss->ranks);
		carry_delay(wire, &loss->delay);
		carry_group(wire, &loss->route.group);
	}
	CARRY_ARRAY(wire, losses->stragglers);
	RS_EACH(straggler, losses->stragglers) {
		carry_text(wire, &straggler->host);
		carry_delay(wire, &straggler->delay);
		carry_group(wire, &straggler->route.group);
	}
}

static void carry_histogram(struct wire *wire, struct rs_histogram *histogram)
{
	CARRY_ARRAY(wire, histogram->counts);
}

static void carry_calls(struct wire *wire, struct rs_report *report)
{
	CARRY_ARRAY(wire, report->collectives.rows);
	RS_EACH(row, report->collectives.rows) {
		carry_group(wire, &row->group);
		carry_text(wire, &row->dtype);
		carry_text(wire, &row->algorithm);
		carry_text(wire, &row->protocol);
		carry_histogram(wire, &row->durations);
		carry_histogram(wire, &row->transfers);
	}
	CARRY_ARRAY(wire, report->sites.rows);
	RS_EACH(row, report->sites.rows) {
		carry_text(wire, &row->site);
		carry_group(wire, &row->group);
		carry_histogram(wire, &row->durations);
	}
}

static void carry_kernels(struct wire *wire, struct rs_report *report)
{
	CARRY_ARRAY(wire, report->overlap.ranks);
	CARRY_ARRAY(wire, report->overlap.steps);
	CARRY_ARRAY(wire, report->overlap.exposures);
	RS_EACH(row, report->overlap.exposures) {
		carry_group(wire, &row->group);
		carry_text(wire, &row->site);
	}
	CARRY_ARRAY(wire, report->in_kernels.rows);
	RS_EACH(row, report->in_kernels.rows) {
		carry_text(wire, &row->name);
		carry_histogram(wire, &row->durations);
	}
}

static void carry_window(struct wire *wire, struct rs_unpacked *window)
{
	carry_losses(wire, &window->report.losses);
	CARRY_ARRAY(wire, window->report.ranks.rows);
	CARRY_ARRAY(wire, window->clocks);
	CARRY_ARRAY(wire, window->report.steps.rows);
	CARRY(wire, window->report.steps.are_inferred);
	carry_calls(wire, &window->report);
	carry_kernels(wire, &window->report);
	CARRY_ARRAY(wire, window->warnings);
	RS_EACH(warning, window->warnings) {
		carry_text(wire, &warning->code);
		carry_text(wire, &warning->message);
	}
}

void rs_summary_pack(const struct rs_report *window, struct rs_buffer *out)
{
	struct rs_unpacked lent = { *window, .warnings = { window->model->warnings.items,
							   window->model->warnings.count } };
	size_t block = rs_block_begin(out);

	RS_EACH(row, window->ranks.rows)
		*RS_PUSH(lent.clocks) =
			(struct rs_rank_clock){ row->latest->rank, row->latest->clock_offset_ns,
						row->latest->clock_error_ns };
	rs_buffer_add_string(out, STAMP);
	rs_buffer_add_varint(out, sizeof lent);
	carry_window(&(struct wire){ out }, &lent);
	rs_block_end(out, block);
	RS_CLEAR(lent.clocks);
}

bool rs_unpack(struct rs_cursor in, struct rs_model *tail, struct rs_known_groups *groups,
	       struct rs_unpacked *window)
{
	struct wire wire = { NULL, in, tail, groups };

	*window = (struct rs_unpacked){ 0 };
	if (strcmp(rs_cursor_string(&wire.in), STAMP) != 0 ||
	    rs_cursor_varint(&wire.in) != sizeof *window)
		return false;
	carry_window(&wire, window);
	return !wire.in.failed && !rs_cursor_left(&wire.in) &&
	       window->clocks.count == window->report.ranks.rows.count;
}

void rs_unpacked_fini(struct rs_unpacked *window)
{
	rs_report_fini(&window->report);
	RS_CLEAR(window->clocks);
	RS_CLEAR(window->warnings);
}
