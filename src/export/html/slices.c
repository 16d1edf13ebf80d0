/* The timeline: a row for the rank that stands for each band. page/timeline_data.js reads it. */
#include "base/text.h"
#include "export/html/overview.h"

enum {
	/*
	 * Slices that begin before a stretch of detail, or all at one moment, are not in its count.
	 */
	MOST_WRITTEN = 66000,
	MOST_NAME_BYTES = 300000, /* before escapes, which can take six times as much */
};

struct writer {
	struct rs_page *page;
	struct rs_overview overview;
	int32_t *last_comers; /* by instance */
	struct rs_map numbers;
	RS_ARRAY(char *) names;
	size_t name_bytes;
	size_t room; /* for more slices */
	uint64_t previous_ns;
};

static int32_t *find_last_comers(const struct rs_page *page)
{
	const struct rs_model *model = page->report->model;
	int32_t *ranks = RS_NEW(int32_t, model->instance_count);

	RS_EACH(rank, page->attempt)
		RS_EACH(op, rank->ops) {
			size_t instance = rs_op_instance(rank, op);
			if (instance != RS_NO_INSTANCE &&
			    op->start_ns == page->report->arrivals.by_instance[instance].last_ns)
				ranks[instance] = rank->rank;
		}
	return ranks;
}

/* Names count from 1. 0 is none, or one for which there is no room left. */
static uint64_t add_name(struct writer *writer, const void *key, const char *name)
{
	if (!name || writer->name_bytes > MOST_NAME_BYTES)
		return 0;
	struct rs_text copy = { 0 };
	rs_text_add(&copy, "%.*s", RS_NAME_BYTES + 4, name);
	writer->name_bytes += copy.count + 3;
	*RS_PUSH(writer->names) = rs_text_take(&copy);
	return *rs_map_at(&writer->numbers, (uintptr_t)key) = writer->names.count;
}

static void put_name(struct writer *writer, const char *name)
{
	const uint64_t *known = rs_map_find(&writer->numbers, (uintptr_t)name);

	rs_json_put_uint(&writer->page->json, NULL, known ? *known : add_name(writer, name, name));
}

static void put_group(struct writer *writer, const struct rs_group *group)
{
	const uint64_t *known = rs_map_find(&writer->numbers, (uintptr_t)group);

	rs_json_put_uint(&writer->page->json, NULL,
			 known ? *known : add_name(writer, group, group->label));
}

/* Opens a slice with its distance from the one before and its length, if it is to be drawn. */
static bool begin_slice(struct writer *writer, struct rs_interval time)
{
	struct rs_json_writer *json = &writer->page->json;

	if (!writer->room || !rs_overview_has_detail(&writer->overview, time))
		return false;
	uint64_t start_ns = rs_page_ns(writer->page, time.start_ns);
	writer->room--;
	rs_json_begin_array(json, NULL);
	rs_json_put_int(json, NULL, (int64_t)(start_ns - writer->previous_ns));
	rs_json_put_uint(json, NULL, rs_page_ns(writer->page, time.end_ns) - start_ns);
	writer->previous_ns = start_ns;
	return true;
}

static void put_op(struct writer *writer, const struct rs_rank *rank, const struct rs_op *op)
{
	const struct rs_report *report = writer->page->report;
	const struct rs_call *call = rs_op_call(rank, op);
	struct rs_json_writer *json = &writer->page->json;

	if (!begin_slice(writer, rs_page_op_time(writer->page, rank, op)))
		return;
	int64_t transfer_ns = rs_transfer_start_ns(&report->arrivals, rank, op);
	const struct rs_group *group = &report->model->groups.items[call->group];
	put_name(writer, rs_kind_name(call->kind));
	put_name(writer, rs_state_name(op->state));
	put_group(writer, group);
	put_name(writer, call->site);
	rs_json_put_uint(json, NULL, op->seq);
	rs_json_put_int(json, NULL, op->bytes == RS_NO_BYTES ? -1 : (int64_t)op->bytes);
	rs_json_put_int(json, NULL, rs_group_member(group, call->peer));
	rs_json_put_uint(json, NULL, op->start_ns != RS_NO_TIME);
	if (transfer_ns != RS_NO_TIME && !rs_state_in_flight(op->state)) {
		rs_json_put_uint(json, NULL, rs_elapsed_ns(op->start_ns, transfer_ns));
		rs_json_put_int(json, NULL, writer->last_comers[rs_op_instance(rank, op)]);
	}
	rs_json_end_array(json);
}

static void put_span(struct writer *writer, const struct rs_rank *rank, const struct rs_span *span)
{
	if (!begin_slice(writer, rs_page_span_time(writer->page, rank, span)))
		return;
	put_name(writer, span->name);
	put_name(writer, rs_span_kind_name(span->kind));
	rs_json_put_uint(&writer->page->json, NULL, span->end_ns == RS_NO_TIME);
	rs_json_end_array(&writer->page->json);
}

static void put_row(struct writer *writer, const struct rs_rank *rank)
{
	struct rs_json_writer *json = &writer->page->json;

	rs_json_begin_object(json, NULL);
	rs_overview_put_shares(&writer->overview, rank);
	rs_json_begin_array(json, "ops");
	writer->previous_ns = 0;
	RS_EACH(op, rank->ops)
		put_op(writer, rank, op);
	rs_json_end_array(json);
	rs_json_begin_array(json, "spans");
	writer->previous_ns = 0;
	RS_EACH(span, rank->spans)
		put_span(writer, rank, span);
	rs_json_end_array(json);
	rs_json_end_object(json);
}

static void put_levels(struct rs_page *page, const struct rs_overview *overview)
{
	struct rs_json_writer *json = &page->json;

	rs_json_put_uint(json, "bin", overview->bin_ns);
	if (overview->worst_ns != RS_NO_TIME)
		rs_json_put_uint(json, "worst", rs_page_ns(page, overview->worst_ns));
	rs_json_begin_array(json, "details");
	for (size_t i = 0; i < overview->detail_count; i++) {
		rs_json_begin_array(json, NULL);
		rs_json_put_uint(json, NULL, rs_page_ns(page, overview->details[i].start_ns));
		rs_json_put_uint(json, NULL, rs_page_ns(page, overview->details[i].end_ns));
		rs_json_end_array(json);
	}
	rs_json_end_array(json);
}

void rs_page_put_timeline(struct rs_page *page)
{
	struct rs_json_writer *json = &page->json;
	struct writer writer = { .page = page, .room = MOST_WRITTEN };

	if (page->time.start_ns == RS_NO_TIME) {
		rs_json_put_null(json, "timeline");
		return;
	}
	writer.last_comers = find_last_comers(page);
	rs_overview_init(&writer.overview, page);
	rs_json_begin_object(json, "timeline");
	put_levels(page, &writer.overview);
	rs_json_begin_array(json, "rows");
	RS_EACH(band, page->bands)
		put_row(&writer, &page->attempt.items[band->latest]);
	rs_json_end_array(json);
	rs_json_put_bool(json, "isCut", !writer.room);
	rs_json_begin_array(json, "names");
	RS_EACH(name, writer.names) {
		rs_page_put_text(json, NULL, *name, RS_NAME_BYTES);
		free(*name);
	}
	rs_json_end_array(json);
	rs_json_end_object(json);
	rs_overview_fini(&writer.overview);
	rs_map_fini(&writer.numbers);
	RS_CLEAR(writer.names);
	free(writer.last_comers);
}
