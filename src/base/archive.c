#include "base/archive.h"

#include <fnmatch.h>
#ifdef RS_HAS_ARCHIVE
#include <archive.h>
#include <archive_entry.h>
#endif

#include "base/memory.h"

enum {
	TAR_MAGIC_AT = 257,
	DEEPEST_NESTING = 4,
	PIECE_BYTES = 64 << 10,
};

bool rs_stream_is_archive(struct rs_stream *stream)
{
	bool may_be_tar = rs_stream_has(stream, TAR_MAGIC_AT + strlen("ustar"));
	struct rs_slice head = { stream->at, (size_t)(stream->end - stream->at) };

	return rs_slice_starts(head, "PK\3\4") || rs_slice_starts(head, "\3757zXZ") ||
	       (rs_slice_starts(head, "BZh") && memcmp(head.at + 4, "1AY&SY", 6) == 0) ||
	       (may_be_tar && memcmp(head.at + TAR_MAGIC_AT, "ustar", 5) == 0 &&
		memchr(head.at, 0, TAR_MAGIC_AT));
}

bool rs_is_named_like_an_archive(const char *path)
{
	return !fnmatch("*.@(zip|tar|tgz|txz|tbz2|xz|bz2|tar.gz|tar.zst)", path,
			FNM_EXTMATCH | FNM_CASEFOLD);
}

#ifdef RS_HAS_ARCHIVE
struct walk {
	rs_member_visitor *visit;
	void *context;
	uint64_t bytes, most_bytes; /* unpacked, at all levels */
	const char *trouble;
};

struct level {
	struct walk *walk;
	struct archive *archive;
};

const char *rs_archive_version(void)
{
	return archive_version_string();
}

static la_ssize_t lend_window(struct archive *archive, void *context, const void **bytes)
{
	struct rs_stream *stream = context;

	(void)archive;
	rs_stream_has(stream, 1);
	*bytes = stream->at;
	la_ssize_t length = stream->end - stream->at;
	stream->at = stream->end;
	return length;
}

static void note_failure(const struct level *level)
{
	const char *said = archive_error_string(level->archive);

	if (!level->walk->trouble)
		level->walk->trouble = said && strstr(said, "assphrase")
					       ? "it is encrypted"
					       : "it is cut short or damaged";
}

static size_t read_member(void *context, void *into, size_t room, const char **trouble)
{
	const struct level *level = context;
	struct walk *walk = level->walk;
	la_ssize_t count = walk->trouble ? 0 : archive_read_data(level->archive, into, room);

	walk->bytes += (size_t)RS_MAX(count, 0);
	if (count < 0)
		note_failure(level);
	else if (walk->bytes > walk->most_bytes)
		walk->trouble = "it expands over 500 times, which no real trace does";
	*trouble = *trouble ? *trouble : walk->trouble;
	return (size_t)RS_MAX(count, 0);
}

/* Reads a member to its end. libarchive could skip it, but would not count what it unpacks. */
static void pass_over_rest(struct level *level)
{
	char *piece = RS_NEW(char, PIECE_BYTES);

	while (read_member(level, piece, PIECE_BYTES, &(const char *){ NULL }))
		;
	free(piece);
}

static void walk_level(struct walk *walk, struct rs_stream *stream, const char *path, int depth);

// NOLINTNEXTLINE(misc-no-recursion)
static void take_member(struct level *level, const char *path, bool is_only, int depth)
{
	struct rs_stream *member = rs_stream_from((struct rs_byte_source){ read_member, level });

	if (!rs_stream_is_archive(member) || !(is_only || rs_is_named_like_an_archive(path)))
		level->walk->visit(level->walk->context, path, member);
	else if (depth < DEEPEST_NESTING)
		walk_level(level->walk, member, path, depth + 1);
	else
		level->walk->trouble = "its archives are nested over 4 deep";
	rs_stream_close(member);
	if (!is_only)
		pass_over_rest(level);
}

static bool take_entry(struct level *level, struct archive_entry *entry, const char *path,
		       int depth) // NOLINT(misc-no-recursion)
{
	bool is_only = archive_format(level->archive) == ARCHIVE_FORMAT_RAW;
	const char *name = archive_entry_pathname(entry);
	struct rs_text inner = { 0 };

	name = !name ? "unnamed" : strncmp(name, "./", 2) == 0 ? name + 2 : name;
	rs_text_add(&inner, "%s%s%s", path, is_only ? "" : "/", is_only ? "" : name);
	if (archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry))
		take_member(level, inner.items, is_only, depth);
	RS_CLEAR(inner);
	return !is_only && !level->walk->trouble;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void walk_level(struct walk *walk, struct rs_stream *stream, const char *path, int depth)
{
	struct level level = { walk, archive_read_new() };
	struct archive_entry *entry;

	archive_read_support_filter_xz(level.archive);
	archive_read_support_filter_bzip2(level.archive);
	archive_read_support_format_tar(level.archive);
	archive_read_support_format_zip_streamable(level.archive);
	archive_read_support_format_raw(level.archive);
	int status = archive_read_open(level.archive, stream, NULL, lend_window, NULL);
	while (status >= ARCHIVE_WARN) {
		status = archive_read_next_header(level.archive, &entry);
		if (status < ARCHIVE_WARN || status == ARCHIVE_EOF ||
		    !take_entry(&level, entry, path, depth))
			break;
	}
	walk->trouble = walk->trouble ? walk->trouble : stream->trouble;
	if (status < ARCHIVE_WARN)
		note_failure(&level);
	archive_read_free(level.archive);
}

const char *rs_archive_walk(struct rs_stream *stream, const char *path, uint64_t packed_bytes,
			    rs_member_visitor *visit, void *context)
{
	struct walk walk = { visit, context,
			     .most_bytes = RS_MAX(RS_FREE_EXPANSION_BYTES,
						  RS_MOST_EXPANSION * packed_bytes) };

	walk_level(&walk, stream, path, 1);
	return walk.trouble;
}
#else
const char *rs_archive_version(void)
{
	return NULL;
}

const char *rs_archive_walk(struct rs_stream *stream, const char *path, uint64_t packed_bytes,
			    rs_member_visitor *visit, void *context)
{
	(void)stream, (void)path, (void)packed_bytes, (void)visit, (void)context;
	return "this build reads no tar, zip, xz or bzip2";
}
#endif
