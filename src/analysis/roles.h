/*
 * roles.h - what a lane is for. Ranks that run the same program use different groups alike: each
 * has its tensor-parallel group, and its messages to the next stage. Such lanes have one role.
 */
#ifndef RS_ANALYSIS_ROLES_H
#define RS_ANALYSIS_ROLES_H

#include "model/model.h"

/* A role for each lane of the model, in an array to free. */
uint64_t *rs_lane_roles(const struct rs_model *model);

/* The two ends of a lane of messages play different parts in it. */
static inline uint64_t rs_role_of(const uint64_t *roles, uint32_t lane, bool receives)
{
	return roles[lane] + receives;
}

#endif
