/* ring_check.h - looks for damage in the ring of a dead process, which has no checksums. */
#ifndef RS_FORMAT_RING_CHECK_H
#define RS_FORMAT_RING_CHECK_H

#include "format/state.h"
#include "format/tick_clock.h"

/* Whether each operation's tag is possible, and its parity right. */
bool rs_ring_is_sound(const struct rs_ring_view *ring);
/* Whether an operation in both has changed in a way that no writer changes one. */
bool rs_ring_contradicts_state(const struct rs_state_image *ring,
			       const struct rs_state_image *state, struct rs_tick_clock *clock);

#endif
