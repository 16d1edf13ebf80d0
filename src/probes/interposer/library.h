/* library.h - the NCCL, MSCCL or MSCCL++ that a call goes to, and whether we are to record it. */
#ifndef RS_INTERPOSER_LIBRARY_H
#define RS_INTERPOSER_LIBRARY_H

#include <stdbool.h>

struct rs_interposer_library {
	/* Each may be NULL, and may only be given a communicator that is ready. */
	int (*get_size)(void *comm, int *size);
	int (*get_rank)(void *comm, int *rank);
	int (*get_device)(void *comm, int *device);
	int version;
	bool is_msccl, is_mscclpp, is_rccl;
	bool may_use_plugin; /* if the plugin starts, the recording is left to it */
};

/* Before a communicator is made by `function`. False if it is not ours to record. */
bool rs_interposer_library_open(struct rs_interposer_library *library, const void *function);
/* Whether the plugin has taken over since. */
bool rs_interposer_library_is_ceded(const struct rs_interposer_library *library);
/* Notes its version and settings in the recording. */
void rs_interposer_library_introduce(const struct rs_interposer_library *library);

#endif
