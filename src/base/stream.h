/*
 * stream.h - a file's content through a sliding window. Gzip and zstd are undone, a byte-order
 * mark is dropped, and UTF-16 becomes UTF-8. One thread at a time.
 */
#ifndef RS_BASE_STREAM_H
#define RS_BASE_STREAM_H

#include <stdint.h>

#include "base/slice.h"
#include "base/text.h"

enum {
	RS_STREAM_PADDING = 64,     /* zeros that may be read after the window's end */
	RS_LONGEST_LINE = 16 << 20, /* the rest of a longer one is skipped */
	/* Content is refused once it is over both of these. */
	RS_FREE_EXPANSION_BYTES = 256 << 20,
	RS_MOST_EXPANSION = 500,
};

struct rs_stream {
	const char *at, *end; /* the window; readers advance `at` */
	bool is_over;         /* nothing follows the window */
	bool cut_a_line;      /* the last that was given was too long */
	bool is_plain_file;   /* offsets in the content are offsets in a file that can seek */
	/* Why the content ended early, such as "it is cut short", or NULL. */
	const char *trouble;
	/* Called with the count of each piece read from the file, if set. */
	void (*on_read)(void *context, size_t bytes);
	void *context;
};

/* Fills some of the room, and returns how much. At the end it gives 0, and may say why. */
struct rs_byte_source {
	size_t (*read)(void *context, void *into, size_t room, const char **trouble);
	void *context;
};

struct rs_stream *rs_stream_from(struct rs_byte_source other);
/* "-" is standard input. Returns 0 or -errno. The caller closes *out. */
int rs_stream_open(const char *path, struct rs_stream **out);
/* Over bytes that the caller keeps, as if they were a file. */
struct rs_stream *rs_stream_over(const void *bytes, size_t length);
/* Accepts NULL. */
void rs_stream_close(struct rs_stream *stream);

/* Slides the window until it holds so many bytes, or all that is left; false then. What was before
 * `at` is gone, and earlier pointers are void. */
bool rs_stream_fill(struct rs_stream *stream, size_t wanted);
/* Adds all that is left to the bytes. */
void rs_stream_read_rest(struct rs_stream *stream, struct rs_text *bytes);
/* Of `at`, within the content. */
uint64_t rs_stream_offset(const struct rs_stream *stream);
/* Lends the next line, without its LF or CRLF, until the next call. False after the last. */
bool rs_stream_line(struct rs_stream *stream, struct rs_slice *line);

static inline bool rs_stream_has(struct rs_stream *stream, size_t wanted)
{
	return (size_t)(stream->end - stream->at) >= wanted || rs_stream_fill(stream, wanted);
}

#endif
