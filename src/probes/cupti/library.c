#include "probes/cupti/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "format/cupti_places.h"
#include "recorder/journal.h"
#include "recorder/settings.h"
#include "recorder/warn.h"
#include "store/files.h"

struct rs_cupti rs_cupti;

struct search {
	rs_cupti_callback *callback;
	void *subscriber;
	struct rs_path path; /* of the last library that loaded, or empty */
	uint32_t version;    /* 0 if it lacks a function */
	int result;
};

static bool resolve(void *library)
{
#define RESOLVE(field, name) (*(void **)&rs_cupti.field = dlsym(library, "cupti" name))
	return RESOLVE(version, "GetVersion") && RESOLVE(result_name, "GetResultString") &&
	       RESOLVE(subscribe, "Subscribe") && RESOLVE(unsubscribe, "Unsubscribe") &&
	       RESOLVE(enable_callback, "EnableCallback") &&
	       RESOLVE(set_clock, "ActivityRegisterTimestampCallback") &&
	       RESOLVE(set_attribute, "ActivitySetAttribute") &&
	       RESOLVE(set_buffers, "ActivityRegisterCallbacks") &&
	       RESOLVE(enable, "ActivityEnable") && RESOLVE(disable, "ActivityDisable") &&
	       RESOLVE(flush, "ActivityFlushAll") &&
	       RESOLVE(next_record, "ActivityGetNextRecord") &&
	       RESOLVE(dropped, "ActivityGetNumDroppedRecords");
}

/* True when there is no point in trying another. */
static bool try_library(struct search *search, const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);

	if (!library)
		return false;
	search->path = rs_path_of("%s", path);
	if (!resolve(library) || rs_cupti.version(&search->version))
		search->version = 0;
	if (!rs_cupti_is_known(search->version))
		return false;
	search->result = rs_cupti.subscribe(&search->subscriber, search->callback, NULL);
	return search->result != RS_CUPTI_NOT_INITIALIZED;
}

struct mapped {
	struct rs_path cupti, runtime;
};

static int note_mapped(struct dl_phdr_info *library, size_t size, void *context)
{
	struct mapped *mapped = context;
	const char *name = basename(library->dlpi_name);

	(void)size;
	if (strncmp(name, "libcupti", 8) == 0 && !mapped->cupti.text[0])
		mapped->cupti = rs_path_of("%s", library->dlpi_name);
	if (strncmp(name, "libcudart", 9) == 0 && !mapped->runtime.text[0])
		mapped->runtime =
			rs_path_of("%.*s", (int)(name - library->dlpi_name), library->dlpi_name);
	return 0;
}

/* As wheels and the toolkit lay it out around the CUDA runtime's folder. */
static bool try_near(struct search *search, const char *folder)
{
	static const char *const ways[] = { "libcupti.so.13", "libcupti.so.12",
					    "../../cuda_cupti/lib/libcupti.so.12",
					    "../extras/CUPTI/lib64/libcupti.so" };

	for (size_t i = 0; *folder && i < sizeof ways / sizeof *ways; i++)
		if (try_library(search, rs_path_of("%s%s", folder, ways[i]).text))
			return true;
	return false;
}

static void find(struct search *search, const char *chosen)
{
	static const char *const usual[] = { RS_CUPTI_PLACES };
	struct mapped mapped = { 0 };

	dl_iterate_phdr(note_mapped, &mapped);
	/* A second copy beside the job's own could not see who else uses CUPTI. */
	if (chosen || mapped.cupti.text[0]) {
		try_library(search, chosen ? chosen : mapped.cupti.text);
		return;
	}
	bool is_over = try_near(search, mapped.runtime.text);
	for (size_t i = 0; !is_over && i < sizeof usual / sizeof *usual; i++)
		is_over = try_library(search, usual[i]);
}

bool rs_cupti_succeeds(int result, const char *purpose)
{
	const char *name = "an unknown error";

	if (!result)
		return true;
	rs_cupti.result_name(result, &name);
	if (result == RS_CUPTI_TAKEN)
		rs_warn(RS_TROUBLE_GPU,
			"another profiler or a debugger holds CUPTI, so --gpu steps aside and "
			"records no kernels; run the job without one of them");
	else
		rs_warn(RS_TROUBLE_GPU, "--gpu records no kernels, as CUPTI could not %s (%s); %s",
			purpose, name,
			result == RS_CUPTI_NOT_INITIALIZED
				? "it may be newer than the driver: name an older one in "
				  "RINGSIDE_CUPTI"
				: "check that this GPU and its driver allow tracing");
	return false;
}

void *rs_cupti_subscribe(rs_cupti_callback *callback)
{
	const char *chosen = rs_setting("RINGSIDE_CUPTI");
	struct search search = { .callback = callback };

	find(&search, chosen);
	if (!search.path.text[0]) {
		rs_warn(RS_TROUBLE_GPU,
			"--gpu records no kernels, as %s cannot be loaded; install CUDA's CUPTI "
			"and name its libcupti.so in RINGSIDE_CUPTI",
			chosen ? chosen : "libcupti.so");
	} else if (!rs_cupti_is_known(search.version)) {
		rs_warn(RS_TROUBLE_GPU,
			"--gpu records no kernels, as %s is not the CUPTI of CUDA 12 or 13; name "
			"one that is in RINGSIDE_CUPTI",
			search.path.text);
	} else if (rs_cupti_succeeds(search.result, "start")) {
		rs_journal_fact("version.cupti", "%u", search.version);
		return search.subscriber;
	}
	return NULL;
}
