/* abi.h - the part of CUPTI's interface that the probe uses. It is the same in CUDA 12 and 13. */
#ifndef RS_CUPTI_ABI_H
#define RS_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum rs_cupti_result {
	RS_CUPTI_OK = 0,
	RS_CUPTI_NO_MORE_RECORDS = 12,
	RS_CUPTI_NOT_INITIALIZED = 15, /* also what a CUPTI that is newer than the driver says */
	RS_CUPTI_TAKEN = 39,
};

enum rs_cupti_kind {
	RS_CUPTI_COPY = 1,
	RS_CUPTI_FILL = 2,
	RS_CUPTI_KERNEL = 10, /* the kind that leaves kernels concurrent */
	RS_CUPTI_PEER_COPY = 22,
};

enum {
	RS_CUPTI_RESOURCES = 3,       /* a domain of callbacks */
	RS_CUPTI_CONTEXT_CREATED = 1, /* these two are in it */
	RS_CUPTI_GRAPH_CREATED = 9,
	RS_CUPTI_BUFFERS_ARE_ZEROED = 5,
	RS_CUPTI_FORCED = 1,
};

/* In the kind of a record that CUPTI has not finished. Seen in 13.0; not documented. */
#define RS_CUPTI_UNFINISHED 0x80000000U

/* The beginnings of records. Later versions add fields at the end. */
struct rs_cupti_kernel {
	uint32_t kind;
	uint8_t unread[12];
	uint64_t start_ns, end_ns;
	uint8_t unread_too[8];
	uint32_t device, context, stream;
	uint8_t geometry[52];
	const char *name; /* mangled */
};

/* Copies of both kinds, and fills. */
struct rs_cupti_copy {
	uint32_t kind;
	uint8_t direction; /* not in a fill */
	uint8_t unread[3];
	uint64_t bytes, start_ns, end_ns;
	uint32_t device, context, stream;
};

_Static_assert(offsetof(struct rs_cupti_kernel, stream) == 48 &&
		       offsetof(struct rs_cupti_kernel, name) == 104 &&
		       offsetof(struct rs_cupti_copy, stream) == 40,
	       "CUPTI's layouts");

typedef void rs_cupti_callback(void *context, int domain, uint32_t id, const void *details);
typedef void rs_cupti_request(uint8_t **bytes, size_t *size, size_t *most_records);
typedef void rs_cupti_delivery(void *context, uint32_t stream, uint8_t *bytes, size_t size,
			       size_t filled);

struct rs_cupti {
	int (*version)(uint32_t *version);
	int (*result_name)(int result, const char **name);
	int (*subscribe)(void **subscriber, rs_cupti_callback *callback, void *context);
	int (*unsubscribe)(void *subscriber);
	int (*enable_callback)(uint32_t is_on, void *subscriber, int domain, uint32_t id);
	int (*set_clock)(uint64_t (*now_ns)(void));
	int (*set_attribute)(int attribute, size_t *size, void *value);
	int (*set_buffers)(rs_cupti_request *request, rs_cupti_delivery *delivery);
	int (*enable)(int kind);
	int (*disable)(int kind);
	int (*flush)(uint32_t flags);
	int (*next_record)(uint8_t *bytes, size_t filled, void **record);
	int (*dropped)(void *context, uint32_t stream, size_t *count);
};

#endif
