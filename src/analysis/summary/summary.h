/*
 * summary.h - the report of a long job, from the reports of its windows. Each is packed into bytes,
 * which only the same build can merge, here or on another machine.
 */
#ifndef RS_SUMMARY_SUMMARY_H
#define RS_SUMMARY_SUMMARY_H

#include "analysis/report.h"
#include "format/bytes.h"

/* Adds one block to the buffer. */
void rs_summary_pack(const struct rs_report *window, struct rs_buffer *out);

/* `tail` has the job's ranks and lends the strings, so it outlives the summary. */
struct rs_summary *rs_summary_create(struct rs_model *tail);
/* Windows come in order. False if the block is no summary of this build and job. */
bool rs_summary_merge(struct rs_summary *summary, const struct rs_buffer *block);
/* The same for a window that was reported on here. */
bool rs_summary_add(struct rs_summary *summary, const struct rs_report *window);
/* Lends the whole report. Its model is `shown`, the tail or a window, which gets all warnings. */
const struct rs_report *rs_summary_finish(struct rs_summary *summary, struct rs_model *shown);
void rs_summary_close(struct rs_summary *summary);

#endif
