#include "import/plan.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/import.h"
#include "import/native/blocks.h"
#include "import/native/excerpt.h"
#include "model/steps.h"

enum {
	MOST_ALIKE = 64, /* processes of an attempt that one's logs stand for */
	WEIGHTS_A_SLICE = 4,
};

/* The bytes that the whole job logged between the previous weight's time and this one's. */
struct weight {
	int64_t ns;
	double bytes;
};

typedef RS_ARRAY(struct weight) weights;

static int64_t offset_of(const struct rs_rank *rank)
{
	return isnan(rank->clock_offset_ns) ? 0 : (int64_t)rank->clock_offset_ns;
}

static void weigh(const struct rs_rank *rank, double scale, double least_bytes, weights *found)
{
	rs_log_heads heads = rs_read_log_heads(rank->path);
	struct weight weight = { 0 };
	struct rs_block block;

	RS_EACH(head, heads) {
		struct rs_block_reader reader = { rank->path, head->number, head->first_offset };
		while (rs_read_block(&reader, &block)) {
			weight.ns = rank->clock_epoch_ns + block.monotonic_ns - offset_of(rank);
			weight.bytes += scale * (double)block.bytes;
			if (weight.bytes >= least_bytes) {
				*RS_PUSH(*found) = weight;
				weight.bytes = 0;
			}
		}
		rs_buffer_fini(&reader.piece);
	}
	if (weight.bytes > 0)
		*RS_PUSH(*found) = weight;
	RS_CLEAR(heads);
}

/* Estimates when an attempt logged its bytes, from the fullest rank of each MOST_ALIKE. */
static void weigh_attempt(struct rs_plan *plan, const struct rs_attempt *attempt,
			  double slice_bytes, weights *found)
{
	size_t runs = (attempt->count + MOST_ALIKE - 1) / MOST_ALIKE;

	for (size_t first = 0; first < attempt->count; first += MOST_ALIKE) {
		const struct rs_rank *fullest = NULL;
		uint64_t all_bytes = 0, most_bytes = 0;
		for (size_t i = first; i < RS_MIN(first + MOST_ALIKE, attempt->count); i++) {
			const struct rs_rank *rank = &attempt->items[i];
			if (rs_map_number(&plan->places,
					  rs_hash_bytes(rank->path, strlen(rank->path))) <
			    plan->folders.count)
				continue;
			uint64_t bytes = rs_count_log_bytes(rank->path);
			struct rs_text path = { 0 };
			rs_text_add(&path, "%s", rank->path);
			*RS_PUSH(plan->folders) = rs_text_take(&path);
			*RS_PUSH(plan->offsets_ns) = offset_of(rank);
			all_bytes += bytes;
			fullest = bytes > most_bytes ? rank : fullest;
			most_bytes = RS_MAX(most_bytes, bytes);
		}
		if (fullest)
			weigh(fullest, (double)all_bytes / (double)most_bytes,
			      slice_bytes / WEIGHTS_A_SLICE / (double)runs, found);
	}
}

static int compare_weights(const void *left, const void *right)
{
	return RS_COMPARE(((const struct weight *)left)->ns, ((const struct weight *)right)->ns);
}

/* An attempt has windows of its own, of equal size. Its bytes are spread between the weights. */
static void cut_attempt(struct rs_plan *plan, const weights *found, int64_t began_ns,
			double window_bytes)
{
	double total = 0, reached = 0;
	size_t slice = 1;

	RS_EACH(weight, *found)
		total += weight->bytes;
	size_t slices = RS_SLICES_A_WINDOW * (size_t)ceil(total / window_bytes);
	if (plan->cuts_ns.count > 1 && began_ns > plan->cuts_ns.items[plan->cuts_ns.count - 1]) {
		*RS_PUSH(plan->windows) = plan->cuts_ns.count;
		*RS_PUSH(plan->cuts_ns) = began_ns;
	}
	RS_EACH(weight, *found) {
		int64_t from_ns = weight == found->items ? weight->ns : weight[-1].ns;
		for (; slice < slices &&
		       (double)slice * total / (double)slices <= reached + weight->bytes;
		     slice++) {
			double share =
				((double)slice * total / (double)slices - reached) / weight->bytes;
			int64_t ns = from_ns + (int64_t)(share * (double)(weight->ns - from_ns));
			if (ns <= plan->cuts_ns.items[plan->cuts_ns.count - 1])
				continue;
			if (slice % RS_SLICES_A_WINDOW == 0)
				*RS_PUSH(plan->windows) = plan->cuts_ns.count;
			*RS_PUSH(plan->cuts_ns) = ns;
		}
		reached += weight->bytes;
	}
}

void rs_plan_init(struct rs_plan *plan, const struct rs_model *tail)
{
	*plan = (struct rs_plan){ 0 };
	*RS_PUSH(plan->windows) = 0;
	*RS_PUSH(plan->cuts_ns) = INT64_MIN;
	for (struct rs_attempt attempt = { 0 }; rs_model_next_attempt(tail, &attempt);) {
		double window_bytes =
			(double)rs_window_entries(attempt.count) * RS_USUAL_ENTRY_BYTES;
		int64_t began_ns = INT64_MAX;
		weights found = { 0 };
		weigh_attempt(plan, &attempt, window_bytes / RS_SLICES_A_WINDOW, &found);
		RS_SORT(found, compare_weights);
		RS_EACH(rank, attempt)
			began_ns = RS_MIN(began_ns, rank->began_ns);
		cut_attempt(plan, &found, began_ns, window_bytes);
		RS_CLEAR(found);
	}
	*RS_PUSH(plan->windows) = plan->cuts_ns.count;
	*RS_PUSH(plan->cuts_ns) = INT64_MAX;
}

void rs_plan_fini(struct rs_plan *plan)
{
	RS_EACH(folder, plan->folders)
		free(*folder);
	free((void *)plan->folders.items);
	RS_CLEAR(plan->offsets_ns);
	RS_CLEAR(plan->cuts_ns);
	RS_CLEAR(plan->windows);
	rs_map_fini(&plan->places);
	free(plan->bookmarks);
}

void rs_plan_pack(const struct rs_plan *plan, struct rs_buffer *out)
{
	rs_buffer_add_string(out, RS_VERSION);
	rs_buffer_add_varint(out, plan->folders.count);
	for (size_t i = 0; i < plan->folders.count; i++) {
		rs_buffer_add_string(out, plan->folders.items[i]);
		rs_buffer_add_varint(out, (uint64_t)plan->offsets_ns.items[i]);
	}
	rs_buffer_add_varint(out, plan->cuts_ns.count);
	RS_EACH(ns, plan->cuts_ns)
		rs_buffer_add_varint(out, (uint64_t)*ns);
	rs_buffer_add_varint(out, plan->windows.count);
	RS_EACH(slice, plan->windows)
		rs_buffer_add_varint(out, *slice);
}

bool rs_plan_unpack(struct rs_plan *plan, struct rs_cursor *in)
{
	*plan = (struct rs_plan){ 0 };
	in->failed |= strcmp(rs_cursor_string(in), RS_VERSION) != 0;
	for (uint64_t count = rs_cursor_varint(in); count && !in->failed; count--) {
		struct rs_text path = { 0 };
		rs_text_add(&path, "%s", rs_cursor_string(in));
		rs_map_number(&plan->places, rs_hash_bytes(path.items, path.count));
		*RS_PUSH(plan->folders) = rs_text_take(&path);
		*RS_PUSH(plan->offsets_ns) = (int64_t)rs_cursor_varint(in);
	}
	for (uint64_t count = rs_cursor_varint(in); count && !in->failed; count--)
		*RS_PUSH(plan->cuts_ns) = (int64_t)rs_cursor_varint(in);
	for (uint64_t count = rs_cursor_varint(in); count && !in->failed; count--) {
		*RS_PUSH(plan->windows) = rs_cursor_varint(in);
		in->failed |= plan->windows.items[plan->windows.count - 1] >= plan->cuts_ns.count;
	}
	return !in->failed && plan->windows.count > 1;
}

static int load_with_margin(struct rs_plan *plan, size_t window, size_t margin,
			    struct rs_model **out, struct rs_error *error)
{
	uint64_t first = plan->windows.items[window], end = plan->windows.items[window + 1];
	struct rs_excerpt excerpt = {
		plan,
		rs_plan_window_time(plan, window),
		{ plan->cuts_ns.items[first - RS_MIN(first, margin)],
		  plan->cuts_ns.items[RS_MIN(end + margin, plan->cuts_ns.count - 1)] }
	};
	int err = rs_import(
		(const char *const *)plan->folders.items, plan->folders.count,
		&(struct rs_import_options){ .takes_only_recordings = true, .excerpt = &excerpt },
		out, error);

	if (err)
		return err;
	(*out)->own_time = excerpt.own;
	rs_model_find_steps(*out);
	return 0;
}

/* The margins grow until a step fits, anew for each window, so that any reader gives one answer. */
int rs_plan_load(struct rs_plan *plan, size_t window, struct rs_model **out, struct rs_error *error)
{
	if (!plan->bookmarks)
		plan->bookmarks = RS_NEW(struct rs_bookmark, plan->folders.count);
	for (size_t margin = 2;; margin *= 2) {
		int err = load_with_margin(plan, window, margin, out, error);
		if (err || margin >= RS_SLICES_A_WINDOW / 2 ||
		    rs_model_has_whole_steps(*out, plan->spare_steps))
			return err;
		rs_model_close(*out);
	}
}
