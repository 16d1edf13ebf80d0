/* proxy.h - the network proxy's events: each transfer's progress, and with --net each wait. */
#ifndef RS_NCCL_PROXY_H
#define RS_NCCL_PROXY_H

#include "probes/nccl/comm.h"

struct rs_nccl_transfer {
	rs_handle task;
	int32_t peer;
	uint32_t steps;
	uint8_t channel;
	bool sends;
};

/* From now on each wait of each step becomes a span. */
void rs_proxy_time_steps(void);

rs_handle rs_proxy_begin(struct rs_comm *comm, const struct rs_nccl_transfer *transfer);
/* The proxy takes the transfer up. */
void rs_proxy_progress(rs_handle handle);
void rs_proxy_end(rs_handle handle);
/* As the communicator closes. */
void rs_proxy_give_up_spares(struct rs_comm *comm);

rs_handle rs_proxy_begin_step(rs_handle link, uint32_t step);
/* `size` points to the step's bytes, or is NULL. */
void rs_proxy_step_waits(rs_handle step, int state, const void *size);
void rs_proxy_end_step(rs_handle step);

#endif
