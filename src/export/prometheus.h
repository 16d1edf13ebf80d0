/* prometheus.h - a job as it is now, in Prometheus's text format, in a bounded number of series. */
#ifndef RS_EXPORT_PROMETHEUS_H
#define RS_EXPORT_PROMETHEUS_H

#include "analysis/live.h"
#include "analysis/live_totals.h"
#include "export/encoding/out.h"

struct rs_metrics {
	const char *recording;      /* a label on every series */
	const struct rs_live *live; /* NULL when nothing could be read */
	const struct rs_live_totals *totals;
	int64_t now_ns;
};

void rs_prometheus_write(struct rs_out *out, const struct rs_metrics *metrics);

#endif
