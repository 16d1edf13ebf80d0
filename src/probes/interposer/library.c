#include "probes/interposer/library.h"

#include <dlfcn.h>
#include <string.h>

#include "probes/nccl/policy.h"
#include "recorder/identity.h"
#include "recorder/journal.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"
#include "recorder/warn.h"

#define FIRST_WITH_PLUGINS 22300
#define FIRST_TO_NAME_STREAMS 22800
#define INTERPOSER_FILE "libringside-interposer.so"

/* The function may be another interposer's, which lacks the rest of the interface. */
static void *symbol_in(void *handle, const char *name)
{
	void *symbol = handle ? dlsym(handle, name) : NULL;

	return symbol ? symbol : dlsym(RTLD_DEFAULT, name);
}

static struct rs_interposer_library describe(const void *function)
{
	Dl_info about = { 0 };
	void *handle =
		dladdr(function, &about) ? dlopen(about.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	int (*get_version)(int *) = (int (*)(int *))symbol_in(handle, "ncclGetVersion");
	struct rs_interposer_library library = {
		.get_size = (int (*)(void *, int *))symbol_in(handle, "ncclCommCount"),
		.get_rank = (int (*)(void *, int *))symbol_in(handle, "ncclCommUserRank"),
		.get_device = (int (*)(void *, int *))symbol_in(handle, "ncclCommCuDevice"),
		/* AMD's RCCL has MSCCL's functions too, and reports through the plugin. */
		.is_msccl = (symbol_in(handle, "mscclRunAlgo") ||
			     symbol_in(handle, "ncclCustomCollective")) &&
			    !symbol_in(handle, "hipGetDevice"),
		.is_rccl = symbol_in(handle, "hipGetDevice"),
	};

	if (get_version && get_version(&library.version))
		library.version = 0;
	/* It may stand in under NCCL's name, and gives its own version, far below any of NCCL's. */
	library.is_mscclpp = (about.dli_fname && strstr(basename(about.dli_fname), "mscclpp")) ||
			     (library.version > 0 && library.version < 2000);
	if (library.is_mscclpp)
		library.get_device = NULL; /* it answers with the rank */
	if (handle)
		dlclose(handle);
	dlerror();
	return library;
}

static bool needs_interposer(const struct rs_interposer_library *library)
{
	return library->is_msccl || library->is_mscclpp ||
	       (library->version && library->version < FIRST_WITH_PLUGINS);
}

/* The PyTorch probe or the plugin may load us in a job whose script has set LD_PRELOAD anew. */
__attribute__((constructor)) static void check_preload(void)
{
	const char *preload = rs_setting("LD_PRELOAD");
	Dl_info theirs, ours;

	if (!preload || !strstr(preload, "ccl") || !rs_setting("RINGSIDE_DIR"))
		return;
	const void *function = dlsym(RTLD_DEFAULT, "ncclCommInitRank");
	if (!function || !dladdr(function, &theirs) || !dladdr(&rs_nccl_policy, &ours))
		return;
	const char *their_place = strstr(preload, basename(theirs.dli_fname));
	const char *our_place = strstr(preload, INTERPOSER_FILE);
	struct rs_interposer_library library = describe(function);
	if (their_place && (!our_place || our_place > their_place) && needs_interposer(&library) &&
	    rs_setting_choice("RINGSIDE_INTERPOSE") != RS_CHOSEN_OFF)
		rs_warn(RS_TROUBLE_SETTING,
			"calls of %s are missed or left untimed, as the interposer is not "
			"preloaded before it; "
			"set LD_PRELOAD=%.*s" INTERPOSER_FILE ":%s",
			theirs.dli_fname, (int)(basename(ours.dli_fname) - ours.dli_fname),
			ours.dli_fname, preload);
}

bool rs_interposer_library_open(struct rs_interposer_library *library, const void *function)
{
	enum rs_choice choice = rs_setting_choice("RINGSIDE_INTERPOSE");

	if (choice == RS_CHOSEN_OFF)
		return false;
	*library = describe(function);
	/* MSCCL's and MSCCL++'s algorithms bypass the plugin, even where their NCCL loads it. */
	bool replaces_plugin = choice == RS_CHOSEN_ON || library->is_msccl || library->is_mscclpp;
	/*
	 * An old NCCL names no stream to the plugin, which so has no witness and only adds detail.
	 */
	bool is_old =
		library->version && library->version < FIRST_TO_NAME_STREAMS && !library->is_rccl;
	library->may_use_plugin = !replaces_plugin && !is_old;
	if (replaces_plugin)
		RS_STORE(rs_nccl_policy.is_replaced, true);
	return !rs_interposer_library_is_ceded(library) && rs_recorder_start();
}

bool rs_interposer_library_is_ceded(const struct rs_interposer_library *library)
{
	return library->may_use_plugin && RS_LOAD(rs_nccl_policy.has_started);
}

void rs_interposer_library_introduce(const struct rs_interposer_library *library)
{
	static unsigned introduced;
	unsigned recording = rs_recorder_forks() + 1;
	/* Before 2.9, NCCL's minor number had one digit less. */
	int version = library->version,
	    major = version < 10000 && !library->is_mscclpp ? 1000 : 10000;

	if (__atomic_exchange_n(&introduced, recording, __ATOMIC_RELAXED) == recording)
		return;
	if (version)
		rs_journal_fact(library->is_mscclpp ? "version.mscclpp" : "version.nccl",
				"%d.%d.%d", version / major, version % major / 100, version % 100);
	rs_identity_record_settings();
}
