/* recorder.h - starts the process's recording, and ends it at exit. */
#ifndef RS_RECORDER_RECORDER_H
#define RS_RECORDER_RECORDER_H

#include <stdbool.h>
#include <stdint.h>

#include "ringside/ringside.h"

/*
 * Any thread, any number of times. True if the process records. Without RINGSIDE_DIR it does
 * not; after a failure it has warned once and does not try again. A forked child starts a
 * recording of its own.
 */
bool rs_recorder_start(void);

/* Set as the library is loaded. Called in the thread that has started a recording. */
extern void (*rs_recorder_started)(void);

/* The process folder, or NULL unless recording. */
const char *rs_recorder_folder(void);

/*
 * For a background thread that adds spans in bursts. When the table fills, wakes the writer and
 * waits a moment for it; not again for a writer that has stalled.
 */
void rs_recorder_await_span_room(void);

/* Rises in a forked child, whose inherited groups belong to its parent's recording. */
unsigned rs_recorder_forks(void);
void rs_recorder_count_fork(void);

extern struct rs_step_marks {
	uint64_t ended;
	bool are_own;                         /* the job has called ringside_step() */
	void (*listener)(uint64_t next_step); /* called in the thread that ends a step */
} rs_step_marks;

/* An optimizer has stepped. That ends a step, unless the job marks its own. */
RINGSIDE_API void rs_python_optimizer_stepped(void);
/* Before its first step here: its state says that the step has this number, from 0. */
RINGSIDE_API void rs_python_optimizer_resumed(uint64_t number);

#endif
