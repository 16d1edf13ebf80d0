/* kernel.h - KernelCh events: when an operation's work began and ended on each channel. */
#ifndef RS_NCCL_KERNEL_H
#define RS_NCCL_KERNEL_H

#include "probes/nccl/comm.h"

/*
 * Up to v6 only the GPU counts a copy to oneself, so its channels' later stamps are of other work.
 */
void rs_kernel_expect_self_copy(struct rs_comm *comm, unsigned channels);

/* From v4 on, with the GPU's times. */
rs_handle rs_kernel_start(struct rs_comm *comm, rs_handle task, uint8_t number, uint64_t gpu_ns);
void rs_kernel_end(rs_handle kernel, uint64_t gpu_ns);

/* In v3, where there is only the moment of the callback. */
rs_handle rs_kernel_start_untimed(rs_handle task);
void rs_kernel_end_untimed(rs_handle kernel);

#endif
