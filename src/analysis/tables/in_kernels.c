#include "analysis/tables/in_kernels.h"

#include <math.h>
#include <string.h>

#include "base/intervals.h"
#include "base/stats.h"

struct tally {
	const char *name;
	RS_ARRAY(double) durations;
	double total_ns, sized_ns, bytes;
	uint64_t sized;
};

static const char *name_of(const struct rs_span *span)
{
	return span->name ? span->name : rs_span_kind_name(span->kind);
}

static void count_span(struct tally *tally, const struct rs_span *span)
{
	double ns = (double)rs_elapsed_ns(span->start_ns, span->end_ns);

	*RS_PUSH(tally->durations) = ns;
	tally->total_ns += ns;
	if (span->value && span->value != RS_NO_BYTES) {
		tally->sized++;
		tally->sized_ns += ns;
		tally->bytes += (double)span->value;
	}
}

static struct rs_device_row row_of(struct tally *tally)
{
	return (struct rs_device_row){
		.name = tally->name,
		.count = tally->durations.count,
		.total_ns = tally->total_ns,
		.p50_ns = rs_quantile(tally->durations.items, tally->durations.count, 0.5),
		.p99_ns = rs_quantile(tally->durations.items, tally->durations.count, 0.99),
		.mean_bytes = tally->sized ? tally->bytes / (double)tally->sized : NAN,
		.gbs = tally->sized_ns > 0 ? tally->bytes / tally->sized_ns : NAN,
		.bytes = tally->bytes,
		.sized = (double)tally->sized,
		.sized_ns = tally->sized_ns,
	};
}

static int by_time_then_name(const void *left, const void *right)
{
	const struct rs_device_row *a = left, *b = right;

	return a->total_ns != b->total_ns ? RS_COMPARE(b->total_ns, a->total_ns)
					  : strcmp(a->name, b->name);
}

static void find_rows(struct rs_in_kernels *section, const struct rs_model *model)
{
	RS_ARRAY(struct tally) tallies = { 0 };
	struct rs_map numbers = { 0 };

	RS_EACH(rank, model->ranks) {
		RS_EACH(span, rank->spans) {
			if (span->kind != RS_SPAN_DEVICE || span->end_ns == RS_NO_TIME ||
			    rank->is_hidden || span->is_margin)
				continue;
			size_t number = rs_map_number(&numbers, (uintptr_t)name_of(span));
			while (tallies.count <= number)
				*RS_PUSH(tallies) = (struct tally){ name_of(span) };
			count_span(&tallies.items[number], span);
		}
	}
	RS_EACH(tally, tallies) {
		struct rs_device_row *row = RS_PUSH(section->rows);
		*row = row_of(tally);
		if (model->is_window)
			rs_histogram_add_all(&row->durations, tally->durations.items,
					     tally->durations.count);
		RS_CLEAR(tally->durations);
	}
	RS_SORT(section->rows, by_time_then_name);
	RS_CLEAR(tallies);
	rs_map_fini(&numbers);
}

static uint64_t place_of(const struct rs_span *span)
{
	return (uint64_t)(uint32_t)span->peer << 32 | span->track;
}

static int by_place_then_start(const void *left, const void *right)
{
	const struct rs_span *a = left, *b = right;

	if (place_of(a) != place_of(b))
		return RS_COMPARE(place_of(a), place_of(b));
	return a->start_ns != b->start_ns ? RS_COMPARE(a->start_ns, b->start_ns)
					  : strcmp(name_of(a), name_of(b));
}

/* The spans are all that one track has open. `numbers` indexes the list. */
static void add_track(rs_open_tracks_list *list, struct rs_map *numbers, const struct rs_rank *rank,
		      const struct rs_span *spans, size_t count)
{
	uint64_t key = rs_hash_mix((uintptr_t)rank, (uint32_t)spans->peer);

	for (size_t i = 0; i < count; i++)
		key = rs_hash_mix(key, (uintptr_t)spans[i].name);
	size_t number = rs_map_number(numbers, key);
	while (list->count <= number)
		*RS_PUSH(*list) = (struct rs_open_tracks){ rank->rank, RS_MAX(spans->peer, 0),
							   spans->detail, .open_ns = NAN };
	struct rs_open_tracks *open = &list->items[number];
	for (size_t i = open->names.count; i < count; i++)
		*RS_PUSH(open->names) = name_of(&spans[i]);
	*RS_PUSH(open->tracks) = (int32_t)(spans->track & INT32_MAX);
	if (rank->last_seen_ns != RS_NO_TIME)
		open->open_ns = fmax(open->open_ns, (double)rs_elapsed_ns(spans[count - 1].start_ns,
									  rank->last_seen_ns));
}

static void find_open_on(rs_open_tracks_list *list, struct rs_map *numbers,
			 const struct rs_rank *rank)
{
	RS_ARRAY(struct rs_span) spans = { 0 };

	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_DEVICE && span->end_ns == RS_NO_TIME)
			*RS_PUSH(spans) = *span;
	RS_SORT(spans, by_place_then_start);
	for (size_t first = 0, end = 0; first < spans.count; first = end) {
		while (end < spans.count &&
		       place_of(&spans.items[end]) == place_of(&spans.items[first]))
			end++;
		add_track(list, numbers, rank, &spans.items[first], end - first);
	}
	RS_CLEAR(spans);
}

static int longest_open_first(const void *left, const void *right)
{
	const struct rs_open_tracks *a = left, *b = right;
	int order = RS_COMPARE(fmax(b->open_ns, 0), fmax(a->open_ns, 0));

	order = order ? order : RS_COMPARE(a->rank, b->rank);
	order = order ? order : RS_COMPARE(a->set, b->set);
	return order ? order : RS_COMPARE(a->tracks.items[0], b->tracks.items[0]);
}

void rs_in_kernels_init_open(struct rs_in_kernels *section, const struct rs_attempt *attempt)
{
	struct rs_map numbers = { 0 };

	*section = (struct rs_in_kernels){ 0 };
	RS_EACH(rank, *attempt)
		if (!rank->is_hidden)
			find_open_on(&section->open, &numbers, rank);
	RS_SORT(section->open, longest_open_first);
	rs_map_fini(&numbers);
}

void rs_in_kernels_init(struct rs_in_kernels *section, const struct rs_arrivals *arrivals)
{
	const struct rs_model *model = arrivals->model;
	struct rs_attempt last = rs_model_last_attempt(model);

	rs_in_kernels_init_open(section, &last);
	find_rows(section, model);
}

void rs_in_kernels_merge(struct rs_in_kernels *section, struct rs_map *numbers,
			 const struct rs_in_kernels *window)
{
	RS_EACH(own, window->rows) {
		size_t number = rs_map_number(numbers, (uintptr_t)own->name);
		while (section->rows.count <= number)
			*RS_PUSH(section->rows) = (struct rs_device_row){ own->name };
		struct rs_device_row *row = &section->rows.items[number];
		row->count += own->count;
		row->total_ns += own->total_ns;
		row->bytes += own->bytes;
		row->sized += own->sized;
		row->sized_ns += own->sized_ns;
		rs_histogram_merge(&row->durations, &own->durations);
	}
}

void rs_in_kernels_finish(struct rs_in_kernels *section)
{
	RS_EACH(row, section->rows) {
		row->p50_ns = rs_histogram_quantile(&row->durations, 0.5);
		row->p99_ns = rs_histogram_quantile(&row->durations, 0.99);
		row->mean_bytes = row->sized > 0 ? row->bytes / row->sized : NAN;
		row->gbs = row->sized_ns > 0 ? row->bytes / row->sized_ns : NAN;
	}
	RS_SORT(section->rows, by_time_then_name);
}

void rs_in_kernels_fini(struct rs_in_kernels *section)
{
	RS_EACH(row, section->rows)
		RS_CLEAR(row->durations.counts);
	RS_EACH(open, section->open) {
		RS_CLEAR(open->names);
		RS_CLEAR(open->tracks);
	}
	RS_CLEAR(section->open);
	RS_CLEAR(section->rows);
}
