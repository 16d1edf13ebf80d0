#include "import/search.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "base/text.h"
#include "format/folder_name.h"
#include "import/native/held.h"
#include "store/files.h"

enum {
	DEEPEST_FOLDER = 16,
	PATHS_A_BATCH = 32,
	SCORE_OF_A_NAME = 5,
	LARGEST_UNASKED_ARCHIVE = 1 << 30, /* a larger one in a folder is more likely a dataset */
};

static bool is_new(struct rs_search *search, uint64_t key)
{
	return !(*rs_map_at(&search->seen, key))++;
}

static struct rs_found *add(struct rs_search *search, const char *path)
{
	struct rs_found *found = RS_PUSH(search->found);

	*found = (struct rs_found){ .path = rs_model_string(search->model, path) };
	return found;
}

static const struct rs_importer *claimant(const char *folder)
{
	for (const struct rs_importer *const *importer = rs_importers; *importer; importer++)
		if ((*importer)->claims_folder && (*importer)->claims_folder(folder))
			return *importer;
	return NULL;
}

/* Our process folders have unique names, so a repeated name is a copy and is skipped. */
static void add_folder(struct rs_search *search, const char *path,
		       const struct rs_importer *importer)
{
	bool is_plain = rs_folder_name_of(path).pid && path[strlen(path) - 1] != '/';
	char *real = is_plain ? NULL : realpath(path, NULL);
	const char *slash = strrchr(real ? real : path, '/'), *name = slash ? slash + 1 : path;
	bool is_ours = importer == &rs_importer_native && rs_folder_name_of(name).pid;

	if (!is_ours || is_new(search, rs_hash_bytes(name, strlen(name))))
		add(search, real && is_ours && !strstr(path, name) ? real : path)->importer =
			importer;
	free(real);
}

/*
 * What a path is. Finding out takes most of a search, so a folder's entries are seen in parallel.
 */
struct sighting {
	char *path;
	bool exists;
	mode_t mode;
	uint64_t identity, bytes;
	const struct rs_importer *claimant;
	int err;
};

typedef RS_ARRAY(struct sighting) sightings;

static void look_at(struct sighting *seen)
{
	struct stat about;

	if (stat(seen->path, &about)) {
		seen->err = errno;
		return;
	}
	*seen = (struct sighting){ seen->path,
				   true,
				   about.st_mode,
				   rs_hash_mix(about.st_dev, about.st_ino),
				   S_ISREG(about.st_mode) ? (uint64_t)about.st_size : 0,
				   S_ISDIR(about.st_mode) ? claimant(seen->path) : NULL };
}

static void look_at_batch(void *context, size_t batch)
{
	sightings *all = context;

	for (size_t i = batch * PATHS_A_BATCH; i < RS_MIN(all->count, (batch + 1) * PATHS_A_BATCH);
	     i++)
		look_at(&all->items[i]);
}

static void follow(struct rs_search *search, const struct sighting *seen, int depth);

static void search_folder(struct rs_search *search, const char *path,
			  int depth) // NOLINT(misc-no-recursion)
{
	DIR *folder = opendir(path);
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	sightings entries = { 0 };

	if (!folder) {
		const char *cause = strerror(errno);
		add(search, path)->failure = rs_model_format(
			search->model, "%s: %s; a recording is private to the user who made it",
			path, cause);
		return;
	}
	if (depth == DEEPEST_FOLDER)
		add(search, path)->failure = rs_model_format(
			search->model,
			"%s: it lies over %d folders deep, and is not searched; name it", path,
			DEEPEST_FOLDER);
	for (struct dirent *entry; depth < DEEPEST_FOLDER && (entry = readdir(folder));)
		if (entry->d_name[0] != '.') {
			struct rs_text inside = { 0 };
			rs_text_add(&inside, "%s%s%s", path, slash, entry->d_name);
			*RS_PUSH(entries) = (struct sighting){ rs_text_take(&inside) };
		}
	closedir(folder);
	rs_parallel_for((entries.count + PATHS_A_BATCH - 1) / PATHS_A_BATCH, look_at_batch,
			&entries);
	RS_EACH(seen, entries) {
		follow(search, seen, depth + 1);
		free(seen->path);
	}
	RS_CLEAR(entries);
}

static void follow(struct rs_search *search, const struct sighting *seen,
		   int depth) // NOLINT(misc-no-recursion)
{
	/* A dangling link, or a file that has just gone, hides nothing. */
	if (seen->err && seen->err != ENOENT)
		add(search, seen->path)->failure =
			rs_model_format(search->model, "%s: %s; ask its owner for access",
					seen->path, strerror(seen->err));
	if (!seen->exists || !is_new(search, seen->identity))
		return;
	if (seen->claimant) {
		add_folder(search, seen->path, seen->claimant);
	} else if (S_ISDIR(seen->mode)) {
		search_folder(search, seen->path, depth);
	} else if (!search->finds_only_folders && (!depth || S_ISREG(seen->mode))) {
		struct rs_found *file = add(search, seen->path);
		file->bytes = seen->bytes;
		file->is_named = !depth;
	}
}

/* A file of one of our processes stands for the whole process. */
static int search_argument(struct rs_search *search, const char *path, struct rs_error *error)
{
	struct stat about;

	if (strcmp(path, "-") == 0) {
		if (is_new(search, 0) && !search->finds_only_folders)
			add(search, path)->is_named = true;
		return 0;
	}
	if (stat(path, &about))
		return rs_fail(error, -errno,
			       "%s: %s; give the folder that `ringside run` named, or a trace",
			       path, strerror(errno));
	const char *slash = strrchr(path, '/');
	struct rs_path parent =
		slash ? rs_path_of("%.*s", (int)(slash - path), path) : rs_path_of(".");
	bool is_part = !S_ISDIR(about.st_mode) && rs_importer_native.claims_folder(parent.text);
	struct sighting seen = { is_part ? parent.text : (char *)path };
	look_at(&seen);
	follow(search, &seen, 0);
	return 0;
}

static const struct rs_importer *best_for(struct rs_stream *stream, const char *path)
{
	const struct rs_importer *best = NULL;
	const char *name = rs_file_name(path);
	int best_score = 0;

	rs_stream_fill(stream, RS_HEAD_BYTES);
	struct rs_slice head = { stream->at,
				 RS_MIN((size_t)(stream->end - stream->at), RS_HEAD_BYTES) };
	for (const struct rs_importer *const *importer = rs_importers; *importer; importer++) {
		int score = (*importer)->score && head.length ? (*importer)->score(head) : 0;
		if (!score && (*importer)->knows_name && (*importer)->knows_name(name))
			score = SCORE_OF_A_NAME;
		if (score > best_score) {
			best = *importer;
			best_score = score;
		}
	}
	return best;
}

const char *rs_found_walk(const struct rs_found *archive, rs_member_visitor *visit, void *context)
{
	struct rs_stream *stream =
		archive->piped.count ? rs_stream_over(archive->piped.items, archive->piped.count)
				     : NULL;

	if (!stream && rs_stream_open(archive->path, &stream))
		return "it has gone";
	const char *trouble =
		rs_archive_walk(stream, archive->path, RS_MAX(archive->bytes, archive->piped.count),
				visit, context);
	rs_stream_close(stream);
	return trouble;
}

struct listing {
	struct rs_model *model;
	struct rs_found *archive;
};

/* macOS adds a hidden twin to each file that it packs. */
static void detect_member(void *context, const char *path, struct rs_stream *stream)
{
	struct listing *listing = context;
	struct rs_found *archive = listing->archive;
	struct rs_found member = { rs_model_string(listing->model, path),
				   .archive = archive->path };

	if (strstr(path + strlen(archive->path), "/._"))
		return;
	if (rs_hold_if_ours(path, stream)) {
		member = (struct rs_found){ rs_model_format(listing->model, "%.*s",
							    (int)(rs_file_name(path) - 1 - path),
							    path),
					    &rs_importer_native };
	} else {
		member.importer = best_for(stream, path);
		member.is_named = archive->is_named && member.path == archive->path;
	}
	if (member.importer || member.is_named)
		*RS_PUSH(archive->members) = member;
}

static void list_archive(struct rs_model *model, struct rs_found *found, struct rs_stream *stream)
{
	if (!found->is_named && found->bytes > LARGEST_UNASKED_ARCHIVE) {
		rs_model_warn(model, "archive-unsearched",
			      "%s is over 1 GiB; name it to have it read", found->path);
		return;
	}
	found->is_archive = true;
	if (!found->bytes)
		rs_stream_read_rest(stream, &found->piped);
	const char *trouble =
		rs_found_walk(found, detect_member, &(struct listing){ model, found });
	if (trouble)
		found->failure = rs_model_format(model, "%s: %s; %s", found->path, trouble,
						 rs_archive_version() ? "pack its files again"
								      : RS_ARCHIVE_REMEDY);
}

/* A process's folder is named by each of its files, and may lie unpacked beside its archive. */
static void add_members(struct rs_search *search)
{
	for (size_t i = 0, count = search->found.count; i < count; i++) {
		__typeof__(search->found.items->members) members = search->found.items[i].members;
		RS_EACH(member, members) {
			const char *name = member->archive || !rs_folder_name_of(member->path).pid
						   ? member->path
						   : rs_file_name(member->path);
			if (is_new(search, rs_hash_bytes(name, strlen(name))))
				*RS_PUSH(search->found) = *member;
		}
		RS_CLEAR(search->found.items[i].members);
	}
}

static void detect(void *context, size_t index)
{
	struct rs_search *search = context;
	struct rs_found *found = &search->found.items[index];
	struct rs_stream *stream;

	if (found->importer || found->failure)
		return;
	int err = rs_stream_open(found->path, &stream);
	if (err) {
		found->failure = rs_model_format(search->model, "%s: %s; ask its owner for access",
						 found->path, strerror(-err));
		return;
	}
	if (rs_stream_is_archive(stream)) {
		if (found->is_named || rs_is_named_like_an_archive(found->path))
			list_archive(search->model, found, stream);
		rs_stream_close(stream);
		return;
	}
	found->importer = best_for(stream, found->path);
	if (!found->importer && stream->trouble)
		found->failure = rs_model_format(search->model, "%s: %s; copy it again",
						 found->path, stream->trouble);
	else if (!found->importer && stream->at == stream->end && found->is_named)
		found->failure = rs_model_format(
			search->model,
			"%s: it is empty; its writer may have been killed, or the disk full",
			found->path);
	if (found->importer && !found->bytes && !stream->is_plain_file)
		found->stream = stream;
	else
		rs_stream_close(stream);
}

int rs_search_run(struct rs_search *search, const char *const *paths, size_t count,
		  struct rs_error *error)
{
	for (size_t i = 0; i < count; i++) {
		int err = search_argument(search, paths[i], error);
		if (err)
			return err;
	}
	rs_parallel_for(search->found.count, detect, search);
	add_members(search);
	return 0;
}

void rs_search_fini(struct rs_search *search)
{
	RS_EACH(found, search->found) {
		rs_stream_close(found->stream);
		RS_CLEAR(found->piped);
	}
	rs_release_held_files();
	RS_CLEAR(search->found);
	rs_map_fini(&search->seen);
}
