/* importer.h - one input format. To add one, write its folder and add a row to importers.c. */
#ifndef RS_IMPORT_IMPORTER_H
#define RS_IMPORT_IMPORTER_H

#include "base/error.h"
#include "base/stream.h"
#include "model/model.h"

enum {
	RS_HEAD_BYTES = 64 << 10
};

/* A file or folder that is being read. */
struct rs_input {
	const char *path;         /* lent by the model */
	struct rs_stream *stream; /* at the start of the content; NULL for a folder */
	struct rs_model *model;
	void *shared;           /* the importer's own, from begin(), for all of its inputs */
	bool is_alone;          /* no other input is being read, so the other cores are free */
	bool is_named;          /* on the command line, rather than found in a folder */
	size_t count;           /* of the inputs of its format */
	struct rs_tails *tails; /* from the options, as is the next */
	bool is_about_a_hang;
	const struct rs_excerpt *excerpt;
	bool reads_outlines;
};

struct rs_importer {
	const char *id;   /* its folder, and that of its seeds in tests/data/fuzz */
	const char *name; /* in the plural, as in "PyTorch profiler traces" */
	/*
	 * The ranks of a job come from one format: of those present, the one that tells the most.
	 */
	int worth_for_timing, worth_for_hangs;
	/* It is also read beside that one, for finish() to add to the ranks that the model has. */
	bool supplements;

	/* One of these two is set. A claimed folder is not searched further. */
	bool (*claims_folder)(const char *path);
	/* From 0 for another format's to 100 for certain, by the first RS_HEAD_BYTES or all. */
	int (*score)(struct rs_slice head);
	/* Optional. Whether a file of that name is its own, unless surely another format's. */
	bool (*knows_name)(const char *name);

	/* Optional. */
	void *(*begin)(struct rs_model *model);
	/*
	 * Adds ranks to the model or to what is shared, and may run on several threads at once. It
	 * returns -ENOMSG if the input turns out to be of no format that it knows.
	 */
	int (*load)(const struct rs_input *input, struct rs_error *error);
	/* Optional. After all are loaded, with what begin() made, which it frees. */
	void (*finish)(struct rs_model *model, void *shared);
};

/* Ends in NULL. */
extern const struct rs_importer *const rs_importers[];

extern const struct rs_importer rs_importer_native;
extern const struct rs_importer rs_importer_kineto;
extern const struct rs_importer rs_importer_flight_recorder;
extern const struct rs_importer rs_importer_inspector;
extern const struct rs_importer rs_importer_log;
extern const struct rs_importer rs_importer_nsys;

/* A path's last part. */
static inline const char *rs_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
extern const struct rs_importer rs_importer_npkit;

/* Warns that only the part before the stream's place was read, and why. Nothing for NULL. */
void rs_input_warn_of_trouble(const struct rs_input *input, const char *trouble);

#endif
