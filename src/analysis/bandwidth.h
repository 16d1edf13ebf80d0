/* bandwidth.h - bandwidth as nccl-tests defines it, in GB/s. NAN where it has no meaning. */
#ifndef RS_ANALYSIS_BANDWIDTH_H
#define RS_ANALYSIS_BANDWIDTH_H

#include <stdint.h>

double rs_algorithm_gbs(unsigned kind, uint64_t bytes, double duration_ns);
/* Bus bandwidth over algorithm bandwidth. A group_size of 0 is unknown. */
double rs_bus_factor(unsigned kind, int32_t group_size);

#endif
