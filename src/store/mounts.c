#include "store/mounts.h"

#include <mntent.h>
#include <string.h>
#include <unistd.h>

#include "store/files.h"

enum {
	MOST_LINKS = 40
};

struct mount {
	size_t length; /* of its mount point */
	bool is_local;
};

static bool is_local_type(const char *type)
{
	static const char *const types[] = { "ext2",  "ext3",     "ext4",   "xfs",
					     "tmpfs", "devtmpfs", "overlay" };

	for (size_t i = 0; i < sizeof types / sizeof *types; i++)
		if (strcmp(type, types[i]) == 0)
			return true;
	return false;
}

/* The innermost mount that the path's text lies in. A later mount hides an earlier one. */
static struct mount mount_of(const char *path)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	struct mount found = { 0 };
	struct mntent entry;
	char line[PATH_MAX];

	while (table && getmntent_r(table, &entry, line, sizeof line)) {
		size_t length = strcmp(entry.mnt_dir, "/") == 0 ? 0 : strlen(entry.mnt_dir);
		if (length >= found.length && strncmp(path, entry.mnt_dir, length) == 0 &&
		    (!path[length] || path[length] == '/'))
			found = (struct mount){ length, is_local_type(entry.mnt_type) };
	}
	if (table)
		endmntent(table);
	return found;
}

/* Replaces the first link, ".", ".." or empty name after `from`. False if there is none. */
static bool simplify(struct rs_path *path, size_t from)
{
	const char *text = path->text;

	for (int start = (int)from, end; text[start]; start = end) {
		end = start + 1 + (int)strcspn(text + start + 1, "/");
		struct rs_path part = rs_path_of("%.*s", end, text), target = { 0 };
		const char *name = part.text + start + 1;
		int kept = start;
		if (strcmp(name, "..") == 0) {
			while (kept && text[--kept] != '/')
				;
		} else if (*name && strcmp(name, ".") != 0) {
			if (readlink(part.text, target.text, sizeof target.text - 1) < 0)
				continue;
			kept = *target.text == '/' ? 0 : start + 1;
		}
		*path = rs_path_of("%.*s%s%s", kept, text, target.text, text + end);
		return true;
	}
	return false;
}

bool rs_is_local(const char *path)
{
	char here[PATH_MAX] = "";

	if (*path != '/' && !getcwd(here, sizeof here))
		return false;
	struct rs_path absolute = rs_path_of("%s%s%s", here, *path == '/' ? "" : "/", path);
	for (int links = 0; links < MOST_LINKS; links++) {
		struct mount mount = mount_of(absolute.text);
		if (!mount.is_local || !simplify(&absolute, mount.length))
			return mount.is_local;
	}
	return false;
}
