/* The library that is preloaded into every process. It loads the recorder at NCCL's first call. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/layout.h"
#include "probes/interposer/preload/real.h"

#define VISIBLE __attribute__((visibility("default")))

static int only_forward(const struct rs_interposer_request *request)
{
	return request->forward(request);
}

static rs_interposer_handler *load_handler(void)
{
	const char *folder = getenv("RINGSIDE_DIR");
	char path[PATH_MAX];
	Dl_info self;

	if (!folder || !*folder || !dladdr(rs_interposer_names, &self))
		return only_forward;
	const char *slash = strrchr(self.dli_fname, '/');
	void *recorder = NULL;
	/* Each platform's copy of this library is one folder down. */
	for (int up = 0; up < 2 && !recorder; up++) {
		snprintf(path, sizeof path, "%.*s%slibnccl-profiler-ringside.so",
			 slash ? (int)(slash + 1 - self.dli_fname) : 0, self.dli_fname,
			 up ? "../" : "");
		recorder = dlopen(path, RTLD_NOW);
	}
	void *handler = recorder ? dlsym(recorder, RS_INTERPOSER_HANDLER) : NULL;
	if (handler)
		return (rs_interposer_handler *)handler;
	fprintf(stderr,
		"ringside: warning: NCCL's calls are not recorded (%s); keep the files of lib/ "
		"together, as 'make install' does\n",
		dlerror());
	return only_forward;
}

static int refuse(const struct rs_interposer_request *request)
{
	static bool has_warned;

	if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
		fprintf(stderr,
			"ringside: warning: %s was called, but no loaded library has it; if the "
			"job "
			"works without Ringside, give --interpose off\n",
			rs_interposer_names[request->function]);
	return RS_INTERPOSER_INVALID_USAGE;
}

static int handle(struct rs_interposer_request *request, const void *caller)
{
	static rs_interposer_handler *known_handler;
	rs_interposer_handler *handler = RS_ACQUIRE(known_handler);
	int saved_errno = errno;

	if (!handler) {
		handler = load_handler();
		RS_RELEASE(known_handler, handler);
	}
	request->real = rs_interposer_find_real(request->function, caller);
	errno = saved_errno;
	return request->real ? handler(request) : refuse(request);
}

/*
 * Forks give some of these names other parameters. Passing on more words than any of them takes
 * suits them all: the spare ones are registers, or the top of the caller's own frame.
 */
#define WORDS(type)                                                                                \
	type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k,    \
		type l, type m, type n

static int forward_words(const struct rs_interposer_request *request)
{
	void *const *w = request->words;

	return ((int (*)(WORDS(void *)))request->real)(w[0], w[1], w[2], w[3], w[4], w[5], w[6],
						       w[7], w[8], w[9], w[10], w[11], w[12],
						       w[13]);
}

#define INIT_PARAMETERS                                                                            \
	void *comm, void *size, struct rs_interposer_unique_id id, void *rank, void *config

static int forward_init(const struct rs_interposer_request *request)
{
	void *const *w = request->words;

	return ((int (*)(INIT_PARAMETERS))request->real)(
		w[0], w[1], *(const struct rs_interposer_unique_id *)w[2], w[3], w[4]);
}

#define EXPORT(name, parameters, forwarder, ...)                                                   \
	__asm__(".symver rs_interposer_" #name ", " #name "@RINGSIDE");                            \
	VISIBLE int rs_interposer_##name(parameters)                                               \
	{                                                                                          \
		struct rs_interposer_request request = { RS_INTERPOSER_##name,                     \
							 { __VA_ARGS__ },                          \
							 .forward = (forwarder) };                 \
		return handle(&request, __builtin_return_address(0));                              \
	}
#define EXPORT_PLAIN(name) EXPORT(name, WORDS(void *), forward_words, WORDS())

RS_INTERPOSER_PLAIN_FUNCTIONS(EXPORT_PLAIN)
EXPORT(ncclCommInitRank, INIT_PARAMETERS, forward_init, comm, size, &id, rank, config)
EXPORT(ncclCommInitRankConfig, INIT_PARAMETERS, forward_init, comm, size, &id, rank, config)

/* AddressSanitizer ends a program if a library is loaded before it. We override nothing of its. */
VISIBLE const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
