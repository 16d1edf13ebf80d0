/* table.h - the table of ranks in `ringside top`. */
#ifndef RS_EXPORT_TOP_TABLE_H
#define RS_EXPORT_TOP_TABLE_H

#include "analysis/live_folds.h"
#include "base/text.h"
#include "export/top/screen.h"

#define RS_TOP_COLUMN_COUNT 14

/* They only grow from frame to frame, so that the columns stand still. */
struct rs_top_widths {
	size_t cells[RS_TOP_COLUMN_COUNT];
};

/* Titles, then a line for each fold. The columns that matter least make way on a narrow screen. */
void rs_top_write_table(struct rs_screen *screen, const struct rs_fold *folds, size_t count,
			struct rs_top_widths *needs);

/* As "1.25 GB/s". Only for traffic that has a bandwidth. */
struct rs_phrase rs_top_bandwidth(const struct rs_traffic *traffic);

#endif
