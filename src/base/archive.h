/* archive.h - the files in tar and zip archives and in xz and bzip2 files, through libarchive. */
#ifndef RS_BASE_ARCHIVE_H
#define RS_BASE_ARCHIVE_H

#include "base/stream.h"

#define RS_ARCHIVE_REMEDY "unpack it, or build Ringside again with libarchive (libarchive-dev)"

/* Of libarchive; NULL in a build without it. */
const char *rs_archive_version(void);

/* By the start of the content. */
bool rs_stream_is_archive(struct rs_stream *stream);
/* Whether one is worth opening unasked: checkpoints and wheels are zip files too. */
bool rs_is_named_like_an_archive(const char *path);

/* `path` is the archive's with the file's own after it. The stream is lent for the call. */
typedef void rs_member_visitor(void *context, const char *path, struct rs_stream *stream);

/*
 * Visits each file in turn, also those of archives within. `packed_bytes` is the size on disk, by
 * which expansion is judged. Returns why it stopped early, or NULL.
 */
const char *rs_archive_walk(struct rs_stream *stream, const char *path, uint64_t packed_bytes,
			    rs_member_visitor *visit, void *context);

#endif
