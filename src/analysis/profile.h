/* profile.h - the time that went in each stack, where a delay struck and where it did not. */
#ifndef RS_ANALYSIS_PROFILE_H
#define RS_ANALYSIS_PROFILE_H

#include "model/model.h"

struct rs_profile_node {
	const struct rs_frame *frame;
	double ns[2]; /* with its callees': where the delay struck, and where it did not */
};

/* Zeroed is empty. A node's caller stands before it. */
struct rs_profile {
	RS_ARRAY(struct rs_profile_node) nodes;
	struct rs_map numbers;
};

/* Adds what the rank's main thread and autograd's did in that time. */
void rs_profile_add(struct rs_profile *profile, const struct rs_rank *rank, struct rs_interval time,
		    bool is_spared);
void rs_profile_merge(struct rs_profile *profile, const struct rs_profile *other);
/* The frame that holds over half of the delay, by preference the user's innermost; or NULL. */
const struct rs_frame *rs_profile_locate(const struct rs_profile *profile, double delay_ns);
void rs_profile_fini(struct rs_profile *profile);

#endif
