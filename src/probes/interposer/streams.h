/* streams.h - shows the launch of one communicator's share of a batch to its witness. */
#ifndef RS_INTERPOSER_STREAMS_H
#define RS_INTERPOSER_STREAMS_H

#include "probes/interposer/comm.h"

/* Before NCCL's call. Begins the share's launch, or notes that the stream is being captured. */
void rs_interposer_begin_launch(struct rs_interposer_comm *comm, void *stream);
/* Before NCCL's call, once a captured share has all its operations. */
void rs_interposer_begin_capture(struct rs_interposer_comm *comm, void *stream);
/* After NCCL's call, with its result. */
void rs_interposer_end_launch(struct rs_interposer_comm *comm, int result);
/* With the state of a communicator that does not block. */
void rs_interposer_end_deferred_launch(struct rs_interposer_comm *comm, int state);
/* Some replays of its graphs will not be seen. */
void rs_interposer_hide_replays(struct rs_interposer_comm *comm);

#endif
