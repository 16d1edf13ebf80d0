/*
 * Python loads each extension's NCCL privately, and there may be several, so the answer depends on
 * who calls. The libraries that were asked stay loaded, which keeps the answers true.
 */
#include "probes/interposer/preload/real.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "format/layout.h"

enum {
	MOST_CALLERS = 64
};

#define NAME_OF(name) #name,
const char *const rs_interposer_names[] = { RS_INTERPOSER_FUNCTIONS(NAME_OF) };

static struct caller {
	uintptr_t start, end; /* of its code; `end` is set last */
	void *reals[RS_INTERPOSER_FUNCTION_COUNT];
} callers[MOST_CALLERS];
static unsigned caller_count;

struct search {
	uintptr_t address;
	struct dl_phdr_info *object;
	const ElfW(Phdr) * segment;
};

static int match_address(struct dl_phdr_info *object, size_t size, void *context)
{
	struct search *search = context;

	(void)size;
	for (unsigned i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD &&
		    search->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			*search->object = *object;
			search->segment = segment;
			return true;
		}
	}
	return false;
}

const ElfW(Phdr) * rs_interposer_find_object(uintptr_t address, struct dl_phdr_info *object)
{
	struct search search = { address, object };

	dl_iterate_phdr(match_address, &search);
	return search.segment;
}

/* dlsym() never finds our own symbols: see exports.map. */
void *rs_interposer_look_up(enum rs_interposer_function function, const char *object)
{
	void *real = dlsym(RTLD_DEFAULT, rs_interposer_names[function]);
	void *library = !real && *object ? dlopen(object, RTLD_LAZY | RTLD_NOLOAD) : NULL;

	if (library)
		real = dlsym(library, rs_interposer_names[function]);
	dlerror(); /* the job must not find our error */
	return real;
}

struct listing {
	unsigned skipped;
	char path[PATH_MAX]; /* a copy, as the file may be unloaded meanwhile */
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *context)
{
	struct listing *listing = context;

	(void)size;
	if (listing->skipped--)
		return false;
	snprintf(listing->path, sizeof listing->path, "%s", object->dlpi_name);
	return true;
}

/*
 * After a tail call, the return address is not in the file that was linked with NCCL. Each is asked
 * between walks, as dlopen() within one could deadlock.
 */
static void *look_everywhere(enum rs_interposer_function function)
{
	void *real = NULL;

	for (unsigned skipped = 0; !real; skipped++) {
		struct listing listing = { skipped };
		if (!dl_iterate_phdr(copy_path, &listing))
			break;
		real = rs_interposer_look_up(function, listing.path);
	}
	return real;
}

static struct caller *add_caller(uintptr_t start, size_t bytes)
{
	if (RS_LOAD(caller_count) >= MOST_CALLERS)
		return NULL;
	unsigned index = __atomic_fetch_add(&caller_count, 1, __ATOMIC_RELAXED);
	if (index >= MOST_CALLERS)
		return NULL;
	callers[index].start = start;
	RS_RELEASE(callers[index].end, start + bytes); /* pairs with rs_interposer_find_real() */
	return &callers[index];
}

__attribute__((noinline)) static void *learn(enum rs_interposer_function function,
					     uintptr_t address, struct caller *caller)
{
	struct dl_phdr_info object = { .dlpi_name = "" };
	const ElfW(Phdr) *segment = rs_interposer_find_object(address, &object);
	void *real = rs_interposer_look_up(function, object.dlpi_name);

	real = real ? real : look_everywhere(function);
	/* Code that was generated at run time is in no file. */
	if (!caller)
		caller = segment ? add_caller(object.dlpi_addr + segment->p_vaddr, segment->p_memsz)
				 : add_caller(address, 1);
	if (caller)
		RS_STORE(caller->reals[function], real);
	return real;
}

void *rs_interposer_find_real(enum rs_interposer_function function, const void *caller)
{
	uintptr_t address = (uintptr_t)caller;

	for (unsigned i = 0; i < RS_LOAD(caller_count) && i < MOST_CALLERS; i++) {
		if (address >= RS_ACQUIRE(callers[i].end) || address < callers[i].start)
			continue;
		void *real = RS_LOAD(callers[i].reals[function]);
		return real ? real : learn(function, address, &callers[i]);
	}
	return learn(function, address, NULL);
}
