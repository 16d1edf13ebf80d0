/* Who takes part in a lane. */
#include "analysis/hangs/context.h"

int32_t rs_hang_lane_member(const struct rs_hang_context *hang, uint32_t lane, int32_t index)
{
	const struct rs_lane *ends = &hang->model->lanes.items[lane];
	const struct rs_group *group = rs_hang_group(hang, lane);

	if (ends->sender < 0)
		return index < group->size ? group->members[index] : -2;
	return index < 2 ? rs_group_member(group, index ? ends->receiver : ends->sender) : -2;
}
