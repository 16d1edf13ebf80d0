/* ring_check.h - holds a ring, which has no checksums, against a state that was taken from it. */
#ifndef RS_FORMAT_RING_CHECK_H
#define RS_FORMAT_RING_CHECK_H

#include "format/state.h"
#include "format/timeline.h"

/* Whether an operation in both has changed in a way that no writer changes one. */
bool rs_ring_contradicts_state(const struct rs_state_image *ring,
			       const struct rs_state_image *state, struct rs_timeline *timeline);

#endif
