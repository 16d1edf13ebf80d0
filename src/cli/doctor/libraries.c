/* The libraries and programs that a job would find, PyTorch's own copies first. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/doctor/checks.h"
#include "format/cupti_places.h"
#include "model/settings.h"
#include "store/files.h"
#include "supervisor/setup.h"

/* Importing torch takes seconds and may touch the GPU, so this only looks at its files. */
static const char python_script[] =
	"import glob, importlib.util, os, runpy, sys\n"
	"spec = importlib.util.find_spec('torch')\n"
	"home = os.path.dirname(spec.origin) if spec and spec.origin else ''\n"
	"def first(*patterns):\n"
	"    folders = [os.path.dirname(home), os.path.join(sys.prefix, 'lib')] if home else []\n"
	"    found = [f for d in folders for p in patterns for f in glob.glob(os.path.join(d, "
	"p))]\n"
	"    return found[0] if found else ''\n"
	"print(sys.executable)\n"
	"print(runpy.run_path(home + '/version.py')['__version__'] if home else '')\n"
	"print(first('nvidia/*/lib/libnccl.so.2', 'torch/lib/lib[nr]ccl.so*', 'libnccl.so.2'))\n"
	"print(first('nvidia/*/lib/libcupti.so.1*', 'torch/lib/libcupti*.so*', "
	"'libcupti.so.1*'))\n";

enum python_line {
	INTERPRETER,
	TORCH_VERSION,
	NCCL_PATH,
	CUPTI_PATH
};

static void ask_python(const char *script)
{
	execlp("python3", "python3", "-B", "-c", script, (char *)NULL);
}

/* A line of the text by its number, or NULL if it is missing or empty. */
static const char *line_of(struct rs_checkup *checkup, const char *text, int number)
{
	for (; text && number; number--)
		text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
	return text && *text && *text != '\n'
		       ? rs_model_format(checkup->notes, "%.*s", (int)strcspn(text, "\n"), text)
		       : NULL;
}

/* Prints the library's version number and its path. */
static void ask_library(const char *name)
{
	void *library = dlopen(name, RTLD_LAZY);
	struct link_map *about = NULL;
	int version = 0;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &about))
		return;
	void *symbol = dlsym(library, strstr(basename(name), "cupti") ? "cuptiGetVersion"
								      : "ncclGetVersion");
	if (symbol)
		((int (*)(int *))symbol)(&version);
	printf("%d\n%s\n", version, about->l_name);
}

static const char *find_library(struct rs_checkup *checkup, const char *const *names, size_t count,
				long *version)
{
	for (size_t i = 0; i < count; i++) {
		const char *answer = names[i] ? rs_ask_child(checkup, ask_library, names[i]) : NULL;
		if (answer) {
			*version = strtol(answer, NULL, 10);
			return line_of(checkup, answer, 1);
		}
	}
	return NULL;
}

static const char *preloaded_nccl(struct rs_checkup *checkup)
{
	size_t length;

	for (const char *entry = getenv("LD_PRELOAD"); entry && *entry;
	     entry += length + (entry[length] != 0)) {
		length = strcspn(entry, ": ");
		const char *path = rs_model_format(checkup->notes, "%.*s", (int)length, entry);
		if (strncmp(basename(path), "libnccl.so", 10) == 0 ||
		    strncmp(basename(path), "libmscclpp_nccl.so", 18) == 0)
			return path;
	}
	return NULL;
}

static void check_nccl(struct rs_checkup *checkup, const char *of_torch)
{
	const char *names[] = { preloaded_nccl(checkup), of_torch, "libnccl.so.2", "librccl.so.1" };
	long number = 0;
	const char *path = find_library(checkup, names, RS_COUNT_OF(names), &number);

	if (!path || number <= 0) {
		rs_checkup_add(checkup, "NCCL", "no-nccl",
			       "libnccl.so.2 is not found; Gloo is recorded all the same, and so "
			       "is an NCCL that the job brings itself; "
			       "to check that one, add its folder to LD_LIBRARY_PATH");
		return;
	}
	if (strstr(basename(path), "mscclpp")) {
		rs_checkup_add(checkup, "NCCL", NULL,
			       "MSCCL++ (%s) stands in for it, and is recorded by the interposer",
			       path);
		return;
	}
	/* Before 2.9 the minor number had one digit less. */
	long major = number < 10000 ? 1000 : 10000;
	const char *version = rs_model_format(checkup->notes, "%ld.%ld.%ld", number / major,
					      number % major / 100, number % 100);
	int interface = rs_nccl_interface_of(version);
	if (interface)
		rs_checkup_add(checkup, "NCCL", NULL,
			       "%s (%s) is recorded through profiler interface v%d", version, path,
			       interface);
	else
		rs_checkup_add(
			checkup, "NCCL", NULL,
			"%s (%s) is recorded by the interposer, unless it is linked statically",
			version, path);
	rs_check_nccl_version(checkup->notes, version);
}

static void check_cupti(struct rs_checkup *checkup, const char *of_torch)
{
	const char *chosen = getenv("RINGSIDE_CUPTI");
	const char *names[] = { chosen && *chosen ? chosen : of_torch, RS_CUPTI_PLACES };
	const char *rival = getenv("CUDA_INJECTION64_PATH");
	long version = 0;
	bool is_chosen = chosen && *chosen;
	const char *path =
		find_library(checkup, names, is_chosen ? 1 : RS_COUNT_OF(names), &version);

	if (!path)
		rs_checkup_add(checkup, "CUPTI", "no-cupti",
			       "%s cannot be loaded, so --gpu will record no kernels; install "
			       "CUDA's CUPTI and name its libcupti.so in RINGSIDE_CUPTI",
			       is_chosen ? chosen : "libcupti.so");
	else if (!rs_cupti_is_known((uint64_t)version))
		rs_checkup_add(
			checkup, "CUPTI", "no-cupti",
			"%s is not the CUPTI of CUDA 12 or 13, so --gpu will record no kernels; "
			"name one that is in RINGSIDE_CUPTI",
			path);
	else if (rival && *rival && !strstr(basename(rival), "ringside"))
		rs_checkup_add(checkup, "CUPTI", "cupti-taken",
			       "CUDA_INJECTION64_PATH names another profiler (%s), and only one "
			       "can have CUPTI; unset it to use --gpu",
			       rival);
	else
		rs_checkup_add(checkup, "CUPTI", NULL,
			       "%s lets --gpu record kernels, copies and NVTX ranges", path);
	if (access("/dev/nvidiactl", F_OK) && access("/dev/kfd", F_OK) && access("/dev/dxg", F_OK))
		rs_checkup_add(checkup, "GPU", NULL,
			       "none here; recordings are read, and Gloo is recorded, without one");
}

static const char *find_program(struct rs_checkup *checkup, const char *name)
{
	size_t length;

	if (strchr(name, '/'))
		return access(name, X_OK) ? NULL : name;
	for (const char *folder = getenv("PATH"); folder && *folder;
	     folder += length + (folder[length] == ':')) {
		length = strcspn(folder, ":");
		struct rs_path path = rs_path_of("%.*s/%s", (int)length, folder, name);
		if (!access(path.text, X_OK))
			return rs_model_string(checkup->notes, path.text);
	}
	return NULL;
}

static void check_compiler(struct rs_checkup *checkup)
{
	static const char *const usual[] = { "c++", "g++", "clang++" };
	const char *chosen = getenv("CXX"), *found = NULL;

	if (chosen && *chosen)
		found = find_program(checkup, rs_model_format(checkup->notes, "%.*s",
							      (int)strcspn(chosen, " "), chosen));
	for (size_t i = 0; !(chosen && *chosen) && !found && i < RS_COUNT_OF(usual); i++)
		found = find_program(checkup, usual[i]);
	if (found)
		rs_checkup_add(checkup, "compiler", NULL,
			       "%s builds the PyTorch bridge, once, in about half a minute", found);
	else
		rs_checkup_add(checkup, "compiler", "no-compiler",
			       "no C++ compiler is in CXX or on PATH, so unless the bridge is "
			       "cached, Gloo's times will be approximate; install g++");
}

static void check_torch(struct rs_checkup *checkup, const char *interpreter, const char *version)
{
	const char *choice = getenv("RINGSIDE_TORCH");

	if (!version)
		rs_checkup_add(checkup, "PyTorch", "no-pytorch",
			       "%s has no torch; steps, call sites, group names and Gloo come from "
			       "it, so run this in the job's own environment",
			       interpreter ? interpreter : "python3 is missing or");
	else if (choice && (strcmp(choice, "off") == 0 || strcmp(choice, "0") == 0))
		rs_checkup_add(checkup, "PyTorch", "pytorch-off",
			       "RINGSIDE_TORCH=%s turns off steps, call sites, group names and "
			       "Gloo; unset it",
			       choice);
	else if (strverscmp(version, "2.5") < 0 || strverscmp(version, "2.17") >= 0)
		rs_checkup_add(checkup, "PyTorch", "pytorch-unknown",
			       "PyTorch %s in %s is outside 2.5 to 2.16, and is recorded only if "
			       "it passes a trial",
			       version, interpreter);
	else
		rs_checkup_add(checkup, "PyTorch", NULL,
			       "%s in %s is recorded, with steps, call sites and group names",
			       version, interpreter);
}

static void check_recorder(struct rs_checkup *checkup)
{
	struct rs_error error;
	char path[PATH_MAX];

	if (rs_setup_find_library(path, sizeof path, &error))
		rs_checkup_add(checkup, "recorder", "no-recorder", "%s", error.message);
	else if (!rs_ask_child(checkup, ask_library, path))
		rs_checkup_add(checkup, "recorder", "no-recorder",
			       "%s cannot be loaded; build it on this machine, or on one with an "
			       "older C library",
			       path);
	else
		rs_checkup_add(checkup, "recorder", NULL, "%s", path);
}

static void check_interposer(struct rs_checkup *checkup)
{
	struct rs_error error;
	char path[PATH_MAX];

	if (rs_setup_find_library(path, sizeof path, &error))
		return;
	if (rs_setup_interposer_is_off(NULL))
		rs_checkup_add(checkup, "interposer", "no-interposer",
			       "RINGSIDE_INTERPOSE turns it off, so MSCCL, MSCCL++ and NCCL before "
			       "2.23 are not recorded; unset that");
	else if (rs_setup_find_interposer(path, sizeof path, &error))
		rs_checkup_add(checkup, "interposer", "no-interposer", "%s", error.message);
	else
		rs_checkup_add(checkup, "interposer", NULL, "%s", path);
}

void rs_check_libraries(struct rs_checkup *checkup)
{
	const char *python = rs_ask_child(checkup, ask_python, python_script);

	check_recorder(checkup);
	check_interposer(checkup);
	check_nccl(checkup, line_of(checkup, python, NCCL_PATH));
	check_cupti(checkup, line_of(checkup, python, CUPTI_PATH));
	check_torch(checkup, line_of(checkup, python, INTERPRETER),
		    line_of(checkup, python, TORCH_VERSION));
	check_compiler(checkup);
}
