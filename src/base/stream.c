#include "base/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decompress.h"
#include "base/memory.h"

/* A window that stays in the second-level cache. The first piece is less, as it may be the last. */
enum {
	FIRST_PIECE_BYTES = 16 << 10,
	PIECE_BYTES = 128 << 10,
	MAGIC_BYTES = 4,
};

struct source {
	struct rs_stream stream;
	int fd;                      /* or -1 */
	struct rs_slice memory;      /* what is left of it, with no file */
	struct rs_byte_source other; /* in place of that, if it has a function */
	struct rs_decompressor *decompressor;
	unsigned char *raw; /* read from the file and not yet decoded: the part that is `pending` */
	struct rs_piece pending;
	bool file_is_over;
	uint64_t raw_bytes, decoded_bytes;
	iconv_t utf16;                 /* or NULL */
	RS_ARRAY(unsigned char) units; /* of UTF-16, not yet converted */
	RS_ARRAY(char) window;
	uint64_t end_offset;
	bool skips_to_line_end;
};

static size_t read_file(struct source *source, unsigned char *into, size_t room)
{
	ssize_t count;

	if (source->other.read) {
		count = (ssize_t)source->other.read(source->other.context, into, room,
						    &source->stream.trouble);
	} else if (source->fd < 0) {
		count = (ssize_t)RS_MIN(room, source->memory.length);
		if (count)
			memcpy(into, source->memory.at, (size_t)count);
		source->memory.at += count;
		source->memory.length -= (size_t)count;
	} else {
		while ((count = read(source->fd, into, room)) < 0 && errno == EINTR)
			;
	}
	if (count < 0)
		source->stream.trouble = errno == EISDIR ? "it is a folder" : "reading it failed";
	source->file_is_over = count <= 0;
	if (count <= 0)
		return 0;
	source->raw_bytes += (size_t)count;
	if (source->stream.on_read)
		source->stream.on_read(source->stream.context, (size_t)count);
	return (size_t)count;
}

static size_t decompress(struct source *source, struct rs_piece out)
{
	size_t room = out.length;

	while (out.length == room && !source->stream.trouble) {
		if (!source->pending.length && !source->file_is_over) {
			source->raw = rs_resize(source->raw, PIECE_BYTES, 1);
			source->pending =
				(struct rs_piece){ source->raw,
						   read_file(source, source->raw, PIECE_BYTES) };
		}
		bool had_input = source->pending.length;
		if (!rs_decompress(source->decompressor, &source->pending, &out))
			source->stream.trouble = "its compressed data is damaged";
		else if (had_input || out.length < room)
			continue;
		else if (!rs_decompressor_is_whole(source->decompressor))
			source->stream.trouble = "it is cut short";
		break;
	}
	source->decoded_bytes += room - out.length;
	if (source->decoded_bytes > RS_FREE_EXPANSION_BYTES &&
	    source->decoded_bytes / RS_MOST_EXPANSION > source->raw_bytes - source->pending.length)
		source->stream.trouble = "it expands over 500 times, which no real trace does";
	return room - out.length;
}

/* Returns 0 at the end. */
static size_t read_content(struct source *source, unsigned char *into, size_t room)
{
	if (source->decompressor)
		return decompress(source, (struct rs_piece){ into, room });
	size_t count = RS_MIN(room, source->pending.length);
	if (!count)
		return source->file_is_over ? 0 : read_file(source, into, room);
	memcpy(into, source->pending.at, count);
	source->pending.at += count;
	source->pending.length -= count;
	return count;
}

/* Half a character stays for the next piece. */
static void convert_units(struct source *source)
{
	size_t room = 2 * source->units.count;

	RS_RESERVE(source->window, source->window.count + room);
	char *from = (char *)source->units.items, *to = source->window.items + source->window.count;
	iconv(source->utf16, &from, &source->units.count, &to, &room);
	source->window.count = (size_t)(to - source->window.items);
	memmove(source->units.items, from, source->units.count);
}

static bool extend_window(struct source *source, size_t room)
{
	if (source->utf16) {
		RS_RESERVE(source->units, source->units.count + room);
		size_t count =
			read_content(source, source->units.items + source->units.count, room);
		source->units.count += count;
		convert_units(source);
		return count;
	}
	RS_RESERVE(source->window, source->window.count + room + RS_STREAM_PADDING);
	size_t count = read_content(
		source, (unsigned char *)source->window.items + source->window.count, room);
	source->window.count += count;
	return count;
}

static void show_window(struct source *source)
{
	RS_RESERVE(source->window, source->window.count + RS_STREAM_PADDING);
	memset(source->window.items + source->window.count, 0, RS_STREAM_PADDING);
	source->stream.at = source->window.items;
	source->stream.end = source->window.items + source->window.count;
}

bool rs_stream_fill(struct rs_stream *stream, size_t wanted)
{
	struct source *source = (struct source *)stream;
	size_t kept = (size_t)(stream->end - stream->at);

	if (kept >= wanted || stream->is_over)
		return kept >= wanted;
	if (kept)
		memmove(source->window.items, stream->at, kept);
	source->window.count = kept;
	size_t piece = source->end_offset ? PIECE_BYTES : FIRST_PIECE_BYTES;
	while (source->window.count < wanted && !stream->is_over)
		stream->is_over = !extend_window(source, piece);
	source->end_offset += source->window.count - kept;
	show_window(source);
	return source->window.count >= wanted;
}

static void heed_byte_order_mark(struct source *source)
{
	struct rs_stream *stream = &source->stream;

	rs_stream_fill(stream, 3);
	struct rs_slice head = { stream->at, (size_t)(stream->end - stream->at) };
	if (rs_slice_starts(head, "\xef\xbb\xbf"))
		stream->at += 3;
	if (!rs_slice_starts(head, "\xfe\xff") && !rs_slice_starts(head, "\xff\xfe"))
		return;
	iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
	if ((intptr_t)converter == -1) {
		stream->trouble = "it is UTF-16, which this system's iconv lacks";
		return;
	}
	source->utf16 = converter;
	stream->is_plain_file = false;
	RS_RESERVE(source->units, head.length);
	source->units.count = head.length;
	memcpy(source->units.items, head.at, source->units.count);
	source->window.count = 0;
	convert_units(source);
	source->end_offset = source->window.count;
	show_window(source);
}

static struct rs_stream *begin(struct source *source)
{
	source->raw = source->pending.at = RS_NEW(unsigned char, FIRST_PIECE_BYTES);
	while (source->pending.length < MAGIC_BYTES && !source->file_is_over)
		source->pending.length += read_file(source, source->raw + source->pending.length,
						    FIRST_PIECE_BYTES - source->pending.length);
	source->decompressor = rs_decompressor_create(source->raw, source->pending.length);
	source->stream.is_plain_file &= !source->decompressor;
	show_window(source);
	heed_byte_order_mark(source);
	return &source->stream;
}

int rs_stream_open(const char *path, struct rs_stream **out)
{
	bool is_input = strcmp(path, "-") == 0;
	int fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat about;

	if (fd < 0)
		return -errno;
	struct source *source = RS_NEW(struct source, 1);
	source->fd = fd;
	source->stream.is_plain_file = !is_input && !fstat(fd, &about) && S_ISREG(about.st_mode);
	*out = begin(source);
	return 0;
}

struct rs_stream *rs_stream_over(const void *bytes, size_t length)
{
	struct source *source = RS_NEW(struct source, 1);

	source->fd = -1;
	source->memory = (struct rs_slice){ length ? bytes : "", length };
	return begin(source);
}

struct rs_stream *rs_stream_from(struct rs_byte_source other)
{
	struct source *source = RS_NEW(struct source, 1);

	source->fd = -1;
	source->other = other;
	return begin(source);
}

void rs_stream_close(struct rs_stream *stream)
{
	struct source *source = (struct source *)stream;

	if (!source)
		return;
	if (source->fd >= 0)
		close(source->fd);
	rs_decompressor_close(source->decompressor);
	if (source->utf16)
		iconv_close(source->utf16);
	free(source->raw);
	RS_CLEAR(source->units);
	RS_CLEAR(source->window);
	free(source);
}

void rs_stream_read_rest(struct rs_stream *stream, struct rs_text *bytes)
{
	for (; rs_stream_has(stream, 1); stream->at = stream->end) {
		size_t length = (size_t)(stream->end - stream->at);
		RS_RESERVE(*bytes, bytes->count + length);
		memcpy(bytes->items + bytes->count, stream->at, length);
		bytes->count += length;
	}
}

uint64_t rs_stream_offset(const struct rs_stream *stream)
{
	return ((const struct source *)stream)->end_offset - (uint64_t)(stream->end - stream->at);
}

/* Where the window's first line ends, filling it as needed; NULL if that is out of reach. */
static const char *find_line_end(struct rs_stream *stream)
{
	for (size_t searched = 0;;) {
		size_t held = (size_t)(stream->end - stream->at);
		const char *end = memchr(stream->at + searched, '\n', held - searched);
		if (end || stream->is_over)
			return end;
		/* A progress bar redraws itself for hours with no line feed. */
		if (held >= RS_LONGEST_LINE)
			return memrchr(stream->at, '\r', held);
		searched = held;
		rs_stream_fill(stream, RS_MIN(2 * held + 1, RS_LONGEST_LINE));
	}
}

bool rs_stream_line(struct rs_stream *stream, struct rs_slice *line)
{
	struct source *source = (struct source *)stream;
	bool was_too_long;

	do {
		was_too_long = source->skips_to_line_end;
		const char *end = find_line_end(stream);
		if (stream->at == stream->end)
			return false;
		*line = (struct rs_slice){ stream->at,
					   (size_t)((end ? end : stream->end) - stream->at) };
		stream->at = end ? end + 1 : stream->end;
		source->skips_to_line_end = !end;
		stream->cut_a_line = !end && !stream->is_over;
	} while (was_too_long);
	while (line->length && line->at[line->length - 1] == '\r')
		line->length--;
	return true;
}
