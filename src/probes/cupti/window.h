/* window.h - when CUPTI traces: always, or once, for the seconds or the steps that were asked. */
#ifndef RS_CUPTI_WINDOW_H
#define RS_CUPTI_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the settings, and opens the window unless it is to wait. */
void rs_gpu_window_init(void);
/* Its seconds count from this call. */
void rs_gpu_window_start_clock(void);
/* Opens or closes it if the time has come. Returns how long it may be left alone, at most. */
int64_t rs_gpu_window_tend(int64_t most_ns);
void rs_gpu_window_close(void);
/* Any thread, and cheap. */
bool rs_gpu_window_is_open(void);

#endif
