/* view.h - one frame of `ringside top`. */
#ifndef RS_EXPORT_TOP_VIEW_H
#define RS_EXPORT_TOP_VIEW_H

#include "analysis/live.h"
#include "export/top/table.h"

/* What the user has chosen. Writing a frame keeps it within bounds, and fills in the rest. */
struct rs_top_view {
	enum {
		RS_FOLD_IF_MANY,
		RS_FOLD_ALWAYS,
		RS_FOLD_NEVER
	} folding;
	size_t first_row;
	size_t page_rows;
	bool is_folded;
	struct rs_top_widths widths[2]; /* unfolded and folded */
};

struct rs_top_frame {
	const char *title;
	const struct rs_model *model; /* NULL while there is nothing to show */
	const struct rs_live *live;
	const char *notice; /* why there is nothing, or why it is old; may be NULL */
};

/* On a screen with a size it fills every row, and ends with warnings and the keys. */
void rs_top_write(struct rs_screen *screen, const struct rs_top_frame *frame,
		  struct rs_top_view *view);

#endif
