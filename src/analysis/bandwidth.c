#include "analysis/bandwidth.h"

#include <math.h>

#include "model/model.h"

double rs_algorithm_gbs(unsigned kind, uint64_t bytes, double duration_ns)
{
	if (kind == RS_BARRIER || bytes == RS_NO_BYTES || !(duration_ns > 0))
		return NAN;
	return (double)bytes / duration_ns;
}

double rs_bus_factor(unsigned kind, int32_t group_size)
{
	double others_share = group_size > 0 ? (group_size - 1.0) / group_size : NAN;

	if (kind == RS_ALL_REDUCE)
		return 2 * others_share;
	if (rs_kind_counts_shares(kind))
		return others_share;
	return kind == RS_BROADCAST || kind == RS_REDUCE || rs_kind_is_p2p(kind) ? 1 : NAN;
}
