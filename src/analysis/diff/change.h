/* change.h - whether two series of times differ by more than two runs of one job would. */
#ifndef RS_ANALYSIS_DIFF_CHANGE_H
#define RS_ANALYSIS_DIFF_CHANGE_H

#include <stdbool.h>
#include <stddef.h>

#define RS_BATCHES 8
#define RS_LEAST_BATCHES 3
/* Two for each batch, so that a series whose length was unknown can be cut evenly at the end. */
#define RS_SERIES_SLOTS 16

/* Neighbouring times move together, so only the means of long batches count as samples. */
struct rs_series {
	double sums[RS_SERIES_SLOTS], counts[RS_SERIES_SLOTS];
	bool holds_logarithms; /* for geometric means, which a rare long wait hardly moves */
};

enum rs_trend {
	RS_TREND_UNKNOWN, /* too few samples */
	RS_TREND_SAME,
	RS_TREND_SLOWER,
	RS_TREND_FASTER
};

struct rs_change {
	double ns[2];            /* the means; NAN for none */
	double share, low, high; /* 0.1 is 10% slower, and its interval; NAN when unknown */
	enum rs_trend trend;
};

/* Adds a time that came at `place` of `count` in its run. */
void rs_series_add(struct rs_series *series, size_t place, size_t count, double ns);
/* The run has `count` places, and not the `old_count` that rs_series_add() was told. */
void rs_series_resize(struct rs_series *series, size_t old_count, size_t count);
/*
 * least_noise is the share by which runs are taken to differ however steady each is. The interval
 * holds at 95% for all of `comparisons` such changes together.
 */
struct rs_change rs_change_between(const struct rs_series series[2], double least_noise,
				   size_t comparisons);
/* NULL for unknown. */
const char *rs_trend_name(enum rs_trend trend);

static inline bool rs_change_is_real(const struct rs_change *change)
{
	return change->trend == RS_TREND_SLOWER || change->trend == RS_TREND_FASTER;
}

#endif
