#include "supervisor/setup.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "export/text/message.h"
#include "format/gpu_window.h"
#include "store/files.h"
#include "store/finalize.h"

#define PLUGIN_FILE "libnccl-profiler-ringside.so"
#define INTERPOSER_FILE "libringside-interposer.so"
#ifndef RS_LIBRARY_FOLDER
#define RS_LIBRARY_FOLDER "lib"
#endif

static const char *set(struct rs_setup *setup, const char *name, const char *value)
{
	struct rs_text copy = { 0 };

	rs_text_add(&copy, "%s", value);
	*RS_PUSH(setup->variables) = (struct rs_variable){ name, copy.items };
	return copy.items;
}

/* A value that is inherited is set again, so that `env` and our advice list all that counts. */
static const char *chosen(const char *option, const char *variable)
{
	const char *value = option ? option : getenv(variable);

	return value && *value ? value : NULL;
}

static void set_chosen(struct rs_setup *setup, const char *variable, const char *option)
{
	const char *value = chosen(option, variable);

	if (value)
		set(setup, variable, value);
}

static bool is_size(const char *text)
{
	static const char units[] = "KMG";
	char *end = NULL;
	unsigned long long number = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	int shift = unit ? 10 * (int)(unit - units + 1) : 0;

	return isdigit((unsigned char)*text) && !end[unit != NULL] && number &&
	       number <= (unsigned long long)INT64_MAX >> shift;
}

static void add_fresh_name(struct rs_text *path, const struct rs_launch *launch)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32] = "";

	if (launch->name[0]) {
		rs_text_add(path, "ringside-%s", launch->name);
		return;
	}
	if (localtime_r(&now, &local))
		strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local);
	rs_text_add(path, "ringside-%s-%d", stamp, getpid());
}

static int set_folder(struct rs_setup *setup, const char *option, struct rs_error *error)
{
	const char *named = chosen(option, "RINGSIDE_DIR");
	struct rs_text path = { 0 };
	char here[PATH_MAX];

	if (!named || *named != '/') {
		if (!getcwd(here, sizeof here))
			return rs_fail(
				error, -ENOENT,
				"the current folder has no path (%s); give -o an absolute one",
				strerror(errno));
		rs_text_add(&path, "%s/", here[1] ? here : "");
	}
	if (named)
		rs_text_add(&path, "%s", named);
	else
		add_fresh_name(&path, &setup->launch);
	setup->folder = set(setup, "RINGSIDE_DIR", path.items);
	setup->folder_is_fresh = !named;
	RS_CLEAR(path);
	return 0;
}

/* The build tree and the installed tree both have the libraries' folder beside bin/. */
int rs_setup_find_library(char *path, size_t size, struct rs_error *error)
{
	char prefix[PATH_MAX];

	if (!realpath("/proc/self/exe", prefix))
		return rs_fail(error, -ENOENT,
			       "cannot find this program through /proc/self/exe: %s",
			       strerror(errno));
	for (int level = 0; level < 2; level++) {
		char *slash = strrchr(prefix, '/');

		if (slash)
			*slash = '\0';
	}
	snprintf(path, size, "%s/" RS_LIBRARY_FOLDER "/" PLUGIN_FILE, prefix);
	if (access(path, R_OK) < 0)
		return rs_fail(error, -ENOENT,
			       "cannot read %s: %s; keep " RS_LIBRARY_FOLDER
			       "/ beside bin/, as installed",
			       path, strerror(errno));
	return 0;
}

int rs_setup_find_interposer(char *path, size_t size, struct rs_error *error)
{
	static const char loss[] = "MSCCL, MSCCL++ and NCCL before 2.28 are not fully recorded";
	int err = rs_setup_find_library(path, size, error);

	if (err)
		return err;
	size_t folder_length = strlen(path) - strlen(PLUGIN_FILE);
	snprintf(path + folder_length, size - folder_length, INTERPOSER_FILE);
	if (strpbrk(path, " :"))
		return rs_fail(error, -ENOENT,
			       "%s, as LD_PRELOAD cannot hold the space or colon in %s; install "
			       "Ringside elsewhere, or give --interpose off",
			       loss, path);
	if (access(path, R_OK) < 0)
		return rs_fail(error, -ENOENT,
			       "%s, as %s cannot be read: %s; keep " RS_LIBRARY_FOLDER
			       "/ whole, as installed",
			       loss, path, strerror(errno));
	return 0;
}

/* NCCL also takes a plugin's short name, and "none". */
static bool is_another_plugin(const char *plugin)
{
	return plugin && strcmp(basename(plugin), PLUGIN_FILE) != 0 &&
	       strcmp(plugin, "ringside") != 0 && strcasecmp(plugin, "none") != 0;
}

/* Puts an entry at the head of a list such as PYTHONPATH, unless it is there already. */
static void set_first(struct rs_setup *setup, const char *variable, const char *entry)
{
	const char *earlier = chosen(NULL, variable);
	size_t length = strlen(entry);
	struct rs_text list = { 0 };

	if (earlier && strncmp(earlier, entry, length) == 0 &&
	    (!earlier[length] || earlier[length] == ':'))
		rs_text_add(&list, "%s", earlier);
	else
		rs_text_add(&list, "%s%s%s", entry, earlier ? ":" : "", earlier ? earlier : "");
	set(setup, variable, list.items);
	RS_CLEAR(list);
}

static void set_python_probe(struct rs_setup *setup, const char *library)
{
	char site[PATH_MAX];

	snprintf(site, sizeof site, "%.*sringside/site",
		 (int)(strlen(library) - strlen(PLUGIN_FILE)), library);
	set_first(setup, "PYTHONPATH", site);
}

static int set_plugin(struct rs_setup *setup, struct rs_error *error)
{
	const char *earlier = chosen(NULL, "NCCL_PROFILER_PLUGIN");
	char path[PATH_MAX];
	int err = rs_setup_find_library(path, sizeof path, error);

	if (err)
		return err;
	set(setup, "NCCL_PROFILER_PLUGIN", path);
	set_python_probe(setup, path);
	set_chosen(setup, "RINGSIDE_NEXT_PLUGIN", is_another_plugin(earlier) ? earlier : NULL);
	return 0;
}

static int check_gpu_window(const char *const *values, struct rs_error *error)
{
	uint64_t first, last;
	int64_t ns;

	for (int option = RS_CHOICE_GPU_DELAY; option <= RS_CHOICE_GPU_DURATION; option++)
		if (values[option] && (!rs_parse_seconds(values[option], &ns) ||
				       (option == RS_CHOICE_GPU_DURATION && !ns)))
			return rs_fail(error, -EINVAL, "--%s takes seconds, such as 2.5, not '%s'",
				       option == RS_CHOICE_GPU_DELAY ? "gpu-delay" : "gpu-duration",
				       values[option]);
	if (values[RS_CHOICE_GPU_STEPS] &&
	    !rs_parse_steps(values[RS_CHOICE_GPU_STEPS], &first, &last))
		return rs_fail(error, -EINVAL,
			       "--gpu-steps takes steps such as 7, 10-12 or 10-, not '%s'",
			       values[RS_CHOICE_GPU_STEPS]);
	return 0;
}

/* Each variable holds one library. Another profiler's stays, and the recording says so. */
static int set_gpu(struct rs_setup *setup, const char *const *values, struct rs_error *error)
{
	static const char *const hooks[] = { "CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH" };
	bool is_asked = values[RS_CHOICE_GPU] || values[RS_CHOICE_GPU_DELAY] ||
			values[RS_CHOICE_GPU_DURATION] || values[RS_CHOICE_GPU_STEPS];
	const char *wanted = chosen(is_asked ? "1" : NULL, "RINGSIDE_GPU");
	char library[PATH_MAX];

	if (!wanted || strcmp(wanted, "0") == 0)
		return 0;
	int err = rs_setup_find_library(library, sizeof library, error);
	for (size_t i = 0; !err && i < RS_COUNT_OF(hooks); i++)
		if (!is_another_plugin(chosen(NULL, hooks[i])))
			set(setup, hooks[i], library);
	set(setup, "RINGSIDE_GPU", wanted);
	set_chosen(setup, "RINGSIDE_GPU_DELAY", values[RS_CHOICE_GPU_DELAY]);
	set_chosen(setup, "RINGSIDE_GPU_DURATION", values[RS_CHOICE_GPU_DURATION]);
	set_chosen(setup, "RINGSIDE_GPU_STEPS", values[RS_CHOICE_GPU_STEPS]);
	set_chosen(setup, "RINGSIDE_CUPTI", NULL);
	return err;
}

bool rs_setup_interposer_is_off(const char *option)
{
	const char *mode = chosen(option, "RINGSIDE_INTERPOSE");

	return mode && (strcasecmp(mode, "off") == 0 || strcmp(mode, "0") == 0);
}

/* A library that cannot be preloaded would make every process of the job complain. */
static void set_interposer(struct rs_setup *setup, const char *option)
{
	struct rs_error error;
	char path[PATH_MAX];

	set_chosen(setup, "RINGSIDE_INTERPOSE", option);
	if (rs_setup_interposer_is_off(option))
		return;
	if (rs_setup_find_interposer(path, sizeof path, &error)) {
		rs_message("warning: %s", error.message);
		return;
	}
	/*
	 * The loader puts each program's platform there, and a 32-bit one finds an empty library.
	 */
	struct rs_path folder = rs_path_of("%.*s", (int)(basename(path) - path), path);
	const char *platform = (const char *)getauxval(AT_PLATFORM);
	if (platform &&
	    !access(rs_path_of("%s%s/" INTERPOSER_FILE, folder.text, platform).text, R_OK))
		snprintf(path, sizeof path, "%s$PLATFORM/" INTERPOSER_FILE, folder.text);
	set_first(setup, "LD_PRELOAD", path);
	setup->interposer = strdup(path);
}

void rs_setup_name_run(struct rs_setup *setup, const char *name)
{
	set_first(setup, RS_WATCHER_VARIABLE, name);
	setup->run_name = name;
}

bool rs_setup_is_this_run(const struct rs_setup *setup, const char *watchers)
{
	return watchers && setup->run_name && strstr(watchers, setup->run_name);
}

/* States are written twice a second, so a shorter silence means nothing. */
static int read_timeout(const char *option, const char *text, int64_t *ms, struct rs_error *error)
{
	char *end = NULL;
	double seconds = text ? strtod(text, &end) : 0;

	if (text && (*end || !(seconds >= 1 && seconds <= 1e9)))
		return rs_fail(error, -EINVAL, "--%s takes seconds, 1 or more, not '%s'", option,
			       text);
	*ms = (int64_t)(seconds * 1000);
	return 0;
}

static int set_timeouts(struct rs_setup *setup, const char *const *values, struct rs_error *error)
{
	setup->kills_on_hang = values[RS_CHOICE_KILL_ON_HANG];
	if (setup->kills_on_hang && !values[RS_CHOICE_HANG_TIMEOUT])
		return rs_fail(error, -EINVAL, "--kill-on-hang needs --hang-timeout SECONDS");
	if (values[RS_CHOICE_STUCK_TIMEOUT] && !setup->kills_on_hang)
		return rs_fail(error, -EINVAL, "--stuck-timeout needs --kill-on-hang");
	int err = read_timeout("hang-timeout", values[RS_CHOICE_HANG_TIMEOUT],
			       &setup->hang_timeout_ms, error);
	return err ? err
		   : read_timeout("stuck-timeout", values[RS_CHOICE_STUCK_TIMEOUT],
				  &setup->stuck_timeout_ms, error);
}

int rs_setup_init(struct rs_setup *setup, const char *const *values, const char *const *command,
		  struct rs_error *error)
{
	*setup = (struct rs_setup){ .launch = rs_launch_detect(command) };
	for (int option = RS_CHOICE_MEMORY; option <= RS_CHOICE_DISK; option++)
		if (values[option] && !is_size(values[option]))
			return rs_fail(error, -EINVAL,
				       "--%s takes a size such as 512K, 64M or 2G, not '%s'",
				       option == RS_CHOICE_MEMORY ? "memory" : "disk",
				       values[option]);

	int err = set_timeouts(setup, values, error);
	if (!err)
		err = check_gpu_window(values, error);
	if (!err)
		err = set_folder(setup, values[RS_CHOICE_OUTPUT], error);
	if (!err)
		err = set_plugin(setup, error);
	if (!err)
		err = set_gpu(setup, values, error);
	set_chosen(setup, "RINGSIDE_NET", values[RS_CHOICE_NET] ? "1" : NULL);
	set_chosen(setup, "RINGSIDE_KERNEL_EVENTS", values[RS_CHOICE_KERNEL_EVENTS]);
	set_chosen(setup, "RINGSIDE_SAMPLES", values[RS_CHOICE_SAMPLES]);
	set_chosen(setup, "RINGSIDE_MEMORY", values[RS_CHOICE_MEMORY]);
	set_chosen(setup, "RINGSIDE_DISK", values[RS_CHOICE_DISK]);
	if (!err)
		set_interposer(setup, values[RS_CHOICE_INTERPOSE]);
	return err;
}

void rs_setup_fini(struct rs_setup *setup)
{
	RS_EACH(variable, setup->variables)
		free(variable->value);
	RS_CLEAR(setup->variables);
	free(setup->interposer);
}

char *rs_shell_quote(const char *text)
{
	struct rs_text word = { 0 };
	bool is_plain = *text;

	for (const char *c = text; *c; c++)
		is_plain = is_plain && (isalnum((unsigned char)*c) || strchr("/._-+,:@", *c));
	const char *quote = is_plain ? "" : "'";
	rs_text_add(&word, "%s", quote);
	for (const char *c = text; *c; c++)
		rs_text_add(&word, *c == '\'' ? "'\\%c'" : "%c", *c);
	rs_text_add(&word, "%s", quote);
	return rs_text_take(&word);
}
