/*
 * out.h - buffered output for one thread. Writes report nothing: the first failure is kept, later
 * writes are dropped, and rs_out_close() tells.
 */
#ifndef RS_EXPORT_ENCODING_OUT_H
#define RS_EXPORT_ENCODING_OUT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct rs_out {
	int fd;
	int error;        /* a negative errno, or 0 */
	bool colour;      /* a terminal, and NO_COLOR is not set */
	unsigned columns; /* of a terminal; otherwise 0 */
	bool owns_fd;
	const char *name;     /* for messages */
	char *draft, *target; /* the draft becomes the target when all went well */
	size_t used;
	char buffer[1 << 16];
};

/*
 * "-" is standard output. A regular file appears, or is replaced, only when closing succeeds;
 * a pipe or a device is written in place. The path must outlive *out.
 */
int rs_out_open(const char *path, struct rs_out **out, struct rs_error *error);
struct rs_out *rs_out_stdout(void);
struct rs_out *rs_out_stderr(void);
/* Frees out. Returns 0, or the first failure since it was opened. */
int rs_out_close(struct rs_out *out, struct rs_error *error);

void rs_out_flush(struct rs_out *out);
void rs_out_bytes(struct rs_out *out, const void *bytes, size_t length);
void rs_out_format(struct rs_out *out, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void rs_out_uint(struct rs_out *out, uint64_t value);
void rs_out_int(struct rs_out *out, int64_t value);
/* Nanoseconds as microseconds with three decimals, exactly. */
void rs_out_ns_as_us(struct rs_out *out, int64_t ns);

static inline void rs_out_char(struct rs_out *out, char byte)
{
	if (out->used == sizeof out->buffer)
		rs_out_flush(out);
	out->buffer[out->used++] = byte;
}

/* As it is: not for text that came from an input. */
static inline void rs_out_text(struct rs_out *out, const char *text)
{
	rs_out_bytes(out, text, strlen(text));
}

#endif
