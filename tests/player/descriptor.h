/* descriptor.h - the bytes that each version of NCCL passes to startEvent. */
#ifndef RS_TESTS_DESCRIPTOR_H
#define RS_TESTS_DESCRIPTOR_H

#include "fake_nccl.h"

struct descriptor {
	_Alignas(8) unsigned char bytes[136];
};

/* Bytes that the version does not define are left as garbage, as on NCCL's stack. */
void descriptor_fill(struct descriptor *out, int version, const struct fake_comm *comm,
		     const struct fake_event *event);

#endif
