/*
 * plan.h - a long recording, cut into windows of about equal size. Each entry is one window's own,
 * and its neighbours have it in their margins. A window can be read with no other.
 */
#ifndef RS_IMPORT_PLAN_H
#define RS_IMPORT_PLAN_H

#include "base/error.h"
#include "format/bytes.h"
#include "model/model.h"

enum {
	RS_SLICES_A_WINDOW = 16,
	RS_USUAL_ENTRY_BYTES = 8, /* in a log */
};

/* Where a process's logs were last read, so that the next window need not decode them again. */
struct rs_bookmark;

struct rs_plan {
	RS_ARRAY(char *) folders;     /* of the processes */
	RS_ARRAY(int64_t) offsets_ns; /* beside those: how far their clocks are ahead */
	RS_ARRAY(int64_t) cuts_ns;    /* between slices, from INT64_MIN to INT64_MAX */
	RS_ARRAY(uint64_t) windows;   /* the first slice of each, and then one past the last's */
	/* Only of the process that reads. */
	struct rs_map places;
	struct rs_bookmark *bookmarks;
	unsigned spare_steps; /* that a window needs after its own */
};

/* What one process reads for one window. Times are on the job's clock. */
struct rs_excerpt {
	const struct rs_plan *plan;
	struct rs_interval own, with_margins;
};

/* RINGSIDE_WINDOW, or a size that suits so many ranks. */
uint64_t rs_window_entries(size_t rank_count);
/* `tail` is the job's model with is_tail set. */
void rs_plan_init(struct rs_plan *plan, const struct rs_model *tail);
void rs_plan_fini(struct rs_plan *plan);

void rs_plan_pack(const struct rs_plan *plan, struct rs_buffer *out);
/* False if the bytes are no plan. Call rs_plan_fini() either way. */
bool rs_plan_unpack(struct rs_plan *plan, struct rs_cursor *in);

/* Gives a joined model that has its steps, which the caller closes. */
int rs_plan_load(struct rs_plan *plan, size_t window, struct rs_model **out,
		 struct rs_error *error);

static inline size_t rs_plan_window_count(const struct rs_plan *plan)
{
	return plan->windows.count - 1;
}

static inline struct rs_interval rs_plan_window_time(const struct rs_plan *plan, size_t window)
{
	return (struct rs_interval){ plan->cuts_ns.items[plan->windows.items[window]],
				     plan->cuts_ns.items[plan->windows.items[window + 1]] };
}

#endif
