/* window.h - narrows a model to a stretch of time, some steps, some ranks or one attempt. */
#ifndef RS_MODEL_WINDOW_H
#define RS_MODEL_WINDOW_H

#include "base/error.h"
#include "model/model.h"

#define RS_EVERY_ATTEMPT (-1)
#define RS_LAST_ATTEMPT (-2)

/* From the first moment recorded; if is_from_end, back from the last. */
struct rs_moment {
	bool is_set, is_from_end;
	uint64_t ns;
};

struct rs_window {
	struct rs_moment from, to;
	bool has_steps;
	uint64_t first_step, last_step; /* both included */
	const int32_t *ranks;           /* in any order; none for all */
	size_t rank_count;
	int32_t attempt;
	const struct rs_interval
		*extent; /* of the whole job, where the model has only part; or NULL */
};

/*
 * Finds the steps first, so that they keep their numbers. Other attempts are dropped, other ranks
 * only hidden. A collective or message stays or goes on all its members, by the earliest of them.
 * Returns -ENODATA for an empty window, after which the model is fit only to be closed.
 */
int rs_window_apply(const struct rs_window *window, struct rs_model *model, struct rs_error *error);

/* From its start until its end; unset ends are RS_NO_TIME and INT64_MAX. */
struct rs_interval rs_window_time(const struct rs_window *window, struct rs_interval extent);
struct rs_interval rs_model_extent(const struct rs_model *model);

static inline bool rs_window_cuts_time(const struct rs_window *window)
{
	return window->from.is_set || window->to.is_set || window->has_steps;
}

#endif
