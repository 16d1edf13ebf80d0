/* metrics.h - `ringside export --format prometheus`. */
#ifndef RS_CLI_LIVE_METRICS_H
#define RS_CLI_LIVE_METRICS_H

#include "cli/cli.h"

/* `name` and `every` are the options' values, or NULL. Returns the exit status. */
int rs_metrics_export(const struct rs_arguments *arguments, const char *path, const char *name,
		      const char *every);

#endif
