/*
 * handle.h - what we give NCCL for its contexts and events: numbers, never addresses. NCCL hands
 * them back long after their stop, and sometimes from another process, so none is dereferenced.
 */
#ifndef RS_NCCL_HANDLE_H
#define RS_NCCL_HANDLE_H

#include <stdint.h>

/* From the top, a handle has 12 bits of salt, 4 of type, 16 of extra and 32 of ref. No address has
 * any of the types. */
enum rs_handle_type {
	RS_HANDLE_NONE,
	RS_HANDLE_COMM,      /* extra: its slot; ref: its generation */
	RS_HANDLE_BATCH,     /* a GroupApi. extra: a communicator's slot; ref: serial and flags */
	RS_HANDLE_CALL,      /* an API event. ref: the operation that it begins or joins */
	RS_HANDLE_P2P_CALLS, /* ref: the stand-in for the batch's sends and receives */
	RS_HANDLE_CAPTURED, /* an API event under graph capture. extra: its site; ref: its stream */
	RS_HANDLE_MARKED,   /* the same with a witness. ref: its captured operation */
	RS_HANDLE_LAUNCH,   /* a KernelLaunch. extra: a communicator's slot */
	RS_HANDLE_GROUP,    /* extra: the slot of a communicator with a witness, or 0 */
	RS_HANDLE_TASK,     /* a Coll or P2p. ref: its operation */
	RS_HANDLE_KERNEL,   /* ref: the operation; extra: the channel */
	RS_HANDLE_LINK,     /* a ProxyOp. ref: the link */
	RS_HANDLE_BARE_LINK, /* one that got no slot. ref: the operation */
	RS_HANDLE_STEP,      /* ref: the link; extra: the step */
	RS_HANDLE_STAMP,     /* a KernelCh beside a witness; the rest is its communicator's */
	RS_HANDLE_CHAINED,   /* ours and the next plugin's together */
};

typedef uint64_t rs_handle;

/* Differs between processes, so that another's handles are not taken for ours. */
extern uint64_t rs_handle_salt;

#define RS_SALT_BITS ((uint64_t)0xfff << 52)

static inline rs_handle rs_handle_make(enum rs_handle_type type, uint32_t extra, uint32_t ref)
{
	return (uint64_t)type << 48 | rs_handle_salt | (uint64_t)(extra & 0xffff) << 32 | ref;
}

/* With the wrong salt, it is above all types. */
static inline unsigned rs_handle_type(rs_handle handle)
{
	return (unsigned)((handle ^ rs_handle_salt) >> 48);
}

static inline uint16_t rs_handle_extra(rs_handle handle)
{
	return (uint16_t)(handle >> 32);
}

static inline void *rs_handle_pointer(rs_handle handle)
{
	return (void *)(uintptr_t)handle; // NOLINT(performance-no-int-to-ptr): never dereferenced
}

#endif
