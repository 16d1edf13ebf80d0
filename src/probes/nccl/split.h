/*
 * split.h - operations whose kernel's threads go separate ways.
 *
 * NCCL stamps a kernel's end when thread 0 is done, without waiting for the block. In a tree that
 * thread only reduces upwards, and among several messages it serves the first. So the stamp may
 * come microseconds into a kernel that runs on for seconds, or hangs.
 */
#ifndef RS_NCCL_SPLIT_H
#define RS_NCCL_SPLIT_H

#include "probes/nccl/comm.h"

/* NCCL has named an algorithm, and we have given it that number. */
void rs_split_learn_algorithm(const char *text, uint16_t name);
bool rs_split_is_ring(uint16_t algorithm);
void rs_split_check_collective(struct rs_nccl_op *op, uint16_t algorithm);
/* For each send and receive of a launch. The operation may be NULL. */
void rs_split_check_message(struct rs_comm *comm, struct rs_nccl_op *op);

#endif
