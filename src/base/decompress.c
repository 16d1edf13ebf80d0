#include "base/decompress.h"

#include <stdint.h>
#include <string.h>
#include <zstd.h>
#ifdef RS_HAS_ISAL
#include <isa-l/igzip_lib.h>
#else
#include <zlib.h>
#endif

#include "base/memory.h"

enum {
	GZIP_FIRST_BYTE = 0x1f,
	MOST_AT_ONCE = 1 << 30, /* the gzip libraries count in 32 bits */
	LARGEST_ZSTD_WINDOW_LOG = 31,
};

struct rs_decompressor {
	ZSTD_DStream *zstd; /* NULL for gzip */
	bool is_whole;
#ifdef RS_HAS_ISAL
	struct inflate_state gzip;
#else
	z_stream gzip;
#endif
};

#ifdef RS_HAS_ISAL
static void begin_member(struct rs_decompressor *decompressor)
{
	isal_inflate_init(&decompressor->gzip);
	decompressor->gzip.crc_flag = ISAL_GZIP;
}

static void end_member(struct rs_decompressor *decompressor)
{
	(void)decompressor;
}

static bool inflate_some(struct rs_decompressor *decompressor)
{
	int status = isal_inflate(&decompressor->gzip);

	decompressor->is_whole = decompressor->gzip.block_state == ISAL_BLOCK_FINISH;
	return status >= 0;
}
#else
static void begin_member(struct rs_decompressor *decompressor)
{
	decompressor->gzip = (z_stream){ 0 };
	inflateInit2(&decompressor->gzip, 16 + MAX_WBITS); /* a failure shows in inflate() */
}

static void end_member(struct rs_decompressor *decompressor)
{
	inflateEnd(&decompressor->gzip);
}

static bool inflate_some(struct rs_decompressor *decompressor)
{
	int status = inflate(&decompressor->gzip, Z_NO_FLUSH);

	decompressor->is_whole = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR;
}
#endif

static void advance(struct rs_piece *piece, size_t count)
{
	piece->at += count;
	piece->length -= count;
}

static bool gunzip(struct rs_decompressor *decompressor, struct rs_piece *in, struct rs_piece *out)
{
	if (decompressor->is_whole) {
		/* Tapes and some copying tools pad a file after its last member. */
		while (in->length && *in->at != GZIP_FIRST_BYTE)
			advance(in, 1);
		if (!in->length)
			return true;
		end_member(decompressor);
		begin_member(decompressor);
	}
	decompressor->gzip.next_in = in->at;
	decompressor->gzip.avail_in = (uint32_t)RS_MIN(in->length, MOST_AT_ONCE);
	decompressor->gzip.next_out = out->at;
	decompressor->gzip.avail_out = (uint32_t)RS_MIN(out->length, MOST_AT_ONCE);
	bool is_sound = inflate_some(decompressor);
	advance(in, (size_t)(decompressor->gzip.next_in - in->at));
	advance(out, (size_t)(decompressor->gzip.next_out - out->at));
	return is_sound;
}

static bool unzstd(struct rs_decompressor *decompressor, struct rs_piece *in, struct rs_piece *out)
{
	ZSTD_inBuffer from = { in->at, in->length, 0 };
	ZSTD_outBuffer to = { out->at, out->length, 0 };
	size_t status = ZSTD_decompressStream(decompressor->zstd, &to, &from);

	if (from.pos || to.pos)
		decompressor->is_whole = status == 0;
	advance(in, from.pos);
	advance(out, to.pos);
	return !ZSTD_isError(status);
}

static bool is_zstd(const unsigned char *head)
{
	bool is_skippable_frame = (head[0] & 0xf0) == 0x50 && !memcmp(head + 1, "\x2a\x4d\x18", 3);

	return is_skippable_frame || !memcmp(head, "\x28\xb5\x2f\xfd", 4);
}

struct rs_decompressor *rs_decompressor_create(const unsigned char *head, size_t length)
{
	bool is_gzip = length >= 3 && !memcmp(head, "\x1f\x8b\x08", 3);

	if (!is_gzip && (length < 4 || !is_zstd(head)))
		return NULL;
	struct rs_decompressor *decompressor = RS_NEW(struct rs_decompressor, 1);
	if (is_gzip) {
		begin_member(decompressor);
		return decompressor;
	}
	decompressor->zstd = ZSTD_createDStream();
	if (!decompressor->zstd) {
		free(decompressor);
		return NULL;
	}
	ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, LARGEST_ZSTD_WINDOW_LOG);
	return decompressor;
}

void rs_decompressor_close(struct rs_decompressor *decompressor)
{
	if (!decompressor)
		return;
	if (decompressor->zstd)
		ZSTD_freeDStream(decompressor->zstd);
	else
		end_member(decompressor);
	free(decompressor);
}

bool rs_decompress(struct rs_decompressor *decompressor, struct rs_piece *in, struct rs_piece *out)
{
	return decompressor->zstd ? unzstd(decompressor, in, out) : gunzip(decompressor, in, out);
}

bool rs_decompressor_is_whole(const struct rs_decompressor *decompressor)
{
	return decompressor->is_whole;
}
