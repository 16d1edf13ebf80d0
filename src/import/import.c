#include "import/import.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/parallel.h"
#include "format/files.h"
#include "format/seal.h"
#include "import/importer.h"

enum {
	DEEPEST_FOLDER = 16,
	SWEEP_PATIENCE_SECONDS = 3,
};

struct input {
	const char *path;
	const char *failure; /* NULL once it has been read */
};

struct search {
	struct rs_model *model;
	RS_ARRAY(struct input) inputs;
	struct rs_map seen; /* folders by inode, and processes by name */
};

static bool is_new(struct search *search, uint64_t key)
{
	return !(*rs_map_at(&search->seen, key))++;
}

static void add_process(struct search *search, const char *path)
{
	char *real = realpath(path, NULL);
	const char *name = real ? strrchr(real, '/') : path;
	/* Our names are unique, so a second of one is a copy. Names that people gave need not be.
	 */
	bool is_ours =
		strlen(name) > 16 && strspn(name + strlen(name) - 13, "0123456789abcdef") == 13;

	if (!is_ours || is_new(search, rs_hash_bytes(name, strlen(name))))
		*RS_PUSH(search->inputs) = (struct input){ rs_model_string(
			search->model, real && is_ours && !strstr(path, name + 1) ? real : path) };
	free(real);
}

static void search_path(struct search *search, const char *path,
			int depth) // NOLINT(misc-no-recursion)
{
	struct stat about;

	if (stat(path, &about) || !S_ISDIR(about.st_mode) || depth > DEEPEST_FOLDER ||
	    !is_new(search, rs_hash_mix(about.st_dev, about.st_ino)))
		return;
	if (rs_native_is_process_folder(path)) {
		add_process(search, path);
		return;
	}
	DIR *folder = opendir(path);
	if (!folder) {
		*RS_PUSH(search->inputs) = (struct input){
			.failure = rs_model_format(
				search->model,
				"%s: %s; a recording is private to the user who made it", path,
				strerror(errno))
		};
		return;
	}
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			search_path(search,
				    rs_path_of("%s%s%s", path,
					       path[strlen(path) - 1] == '/' ? "" : "/",
					       entry->d_name)
					    .text,
				    depth + 1);
	closedir(folder);
}

static void load_input(void *context, size_t index)
{
	struct search *search = context;
	struct input *input = &search->inputs.items[index];
	struct rs_error error;

	if (input->path && rs_native_load(input->path, search->model, &error))
		input->failure = rs_model_string(search->model, error.message);
}

static void *sweep(void *unused)
{
	rs_seal_orphans();
	return unused;
}

/* Another job's folder may hang, and must not take this command with it. */
static void collect_orphans(void)
{
	struct timespec deadline;
	pthread_t thread;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += SWEEP_PATIENCE_SECONDS;
	if (!pthread_create(&thread, NULL, sweep, NULL) &&
	    pthread_timedjoin_np(thread, NULL, &deadline))
		pthread_detach(thread);
}

/* A file of a process stands for the whole process. */
static int search_argument(struct search *search, const char *path, struct rs_error *error)
{
	struct stat about;

	if (stat(path, &about))
		return rs_fail(error, -errno, "%s: %s; give the folder that `ringside run` named",
			       path, strerror(errno));
	const char *slash = strrchr(path, '/');
	struct rs_path parent =
		slash ? rs_path_of("%.*s", (int)(slash - path), path) : rs_path_of(".");
	search_path(search,
		    !S_ISDIR(about.st_mode) && rs_native_is_process_folder(parent.text)
			    ? parent.text
			    : path,
		    0);
	return 0;
}

static int find_inputs(struct search *search, const char *const *paths, size_t count,
		       struct rs_error *error)
{
	for (size_t i = 0; i < count; i++) {
		int err = search_argument(search, paths[i], error);
		if (err)
			return err;
	}
	return 0;
}

static int load_inputs(struct search *search, const char *first_path, struct rs_error *error)
{
	struct rs_model *model = search->model;
	const char *first_failure = NULL;

	rs_parallel_for(search->inputs.count, load_input, search);
	RS_EACH(input, search->inputs)
		if (input->failure) {
			rs_model_warn(model, "unreadable", "%s", input->failure);
			first_failure = first_failure ? first_failure : input->failure;
		}
	if (model->ranks.count)
		return 0;
	if (first_failure)
		return rs_fail(error, -EBADMSG, "%s", first_failure);
	return rs_fail(error, -ENODATA,
		       "%s: no recording here; make one with `ringside run -o DIR -- COMMAND`",
		       first_path);
}

int rs_import(const char *const *paths, size_t count, struct rs_model **out, struct rs_error *error)
{
	struct search search = { .model = rs_model_create() };
	int err = find_inputs(&search, paths, count, error);

	/* Loading goes first: it finds a ring by name even when its folder has been moved. */
	if (!err && search.inputs.count)
		err = load_inputs(&search, paths[0], error);
	collect_orphans();
	if (!err && !search.inputs.count) {
		rs_map_fini(&search.seen);
		err = find_inputs(&search, paths, count, error);
		if (!err)
			err = load_inputs(&search, count ? paths[0] : ".", error);
	}
	RS_CLEAR(search.inputs);
	rs_map_fini(&search.seen);
	if (err) {
		rs_model_close(search.model);
		return err;
	}
	rs_native_share_clocks(search.model);
	rs_model_link(search.model);
	*out = search.model;
	return 0;
}
