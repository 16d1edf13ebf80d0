/*
 * timeline.h - the model as processes, tracks and slices, for every format that draws time.
 *
 * A process is announced before its tracks and a track before its slices. A track's slices come by
 * start, the longer first, and either nest or are apart. Strings are raw bytes; those of a slice
 * last until the next model begins, so their addresses may serve as keys.
 */
#ifndef RS_EXPORT_TIMELINE_TIMELINE_H
#define RS_EXPORT_TIMELINE_TIMELINE_H

#include "model/models.h"

#define RS_MOST_DETAILS 18

struct rs_detail {
	const char *key;
	const char *text; /* NULL: the number is the value */
	int64_t number;
};

struct rs_slice {
	uint32_t process, track; /* from 1; no track has the number of a process or another track */
	const char *name, *category;
	int64_t start_ns, end_ns;
	bool is_instant;
	/* A flow joins the slices of one collective or message, in the order of their starts. */
	uint64_t flow; /* 0 for none */
	bool flow_arrives, flow_leaves;
	size_t detail_count;
	struct rs_detail details[RS_MOST_DETAILS];
};

struct rs_timeline_sink {
	void (*process)(void *context, uint32_t process, const char *name);
	void (*track)(void *context, uint32_t process, uint32_t track, const char *name);
	void (*slice)(void *context, const struct rs_slice *slice);
	/* Optional. Before each model; no slice starts before the origin. False ends the walk. */
	bool (*begin)(void *context, int64_t origin_ns);
};

void rs_timeline_walk(struct rs_models *models, const struct rs_timeline_sink *sink, void *context);

#endif
