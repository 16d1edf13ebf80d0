/* search.h - the inputs under some paths, and the format of each. */
#ifndef RS_IMPORT_SEARCH_H
#define RS_IMPORT_SEARCH_H

#include "base/archive.h"
#include "import/importer.h"

struct rs_found {
	const char *path;
	const struct rs_importer *importer; /* NULL for a file of no known format */
	struct rs_stream *stream;           /* kept open, for a pipe */
	const char *failure;                /* why it could not be read */
	uint64_t bytes;
	bool is_named;       /* by the user, rather than found in a folder */
	const char *archive; /* the path of the one that it lies in, or NULL */
	bool is_archive;
	struct rs_text piped;              /* an archive's content, if it cannot be opened again */
	RS_ARRAY(struct rs_found) members; /* until the search has ended */
};

struct rs_search {
	struct rs_model *model;
	bool finds_only_folders;
	RS_ARRAY(struct rs_found) found;
	struct rs_map seen; /* files and folders by inode, and our own processes by name */
};

/* Fails only if a path does not exist. */
int rs_search_run(struct rs_search *search, const char *const *paths, size_t count,
		  struct rs_error *error);
/* Returns why it stopped early, or NULL. */
const char *rs_found_walk(const struct rs_found *archive, rs_member_visitor *visit, void *context);
/* It may then run again. */
void rs_search_fini(struct rs_search *search);

#endif
