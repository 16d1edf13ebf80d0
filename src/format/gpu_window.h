/* gpu_window.h - the values of --gpu's window, which `run` checks and the recorder obeys. */
#ifndef RS_FORMAT_GPU_WINDOW_H
#define RS_FORMAT_GPU_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

/* Both set their outputs only on success, and neither depends on the job's locale. */

/* "30", "2.5" or "2.5s". */
bool rs_parse_seconds(const char *text, int64_t *ns);
/* "7", "10-12", or "10-", whose last is UINT64_MAX. */
bool rs_parse_steps(const char *text, uint64_t *first, uint64_t *last);

#endif
