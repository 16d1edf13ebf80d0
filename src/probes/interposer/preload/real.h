/* real.h - what a caller would have been bound to, had this library not been preloaded. */
#ifndef RS_INTERPOSER_REAL_H
#define RS_INTERPOSER_REAL_H

#include <dlfcn.h>
#include <link.h>

#include "probes/interposer/request.h"

/* The oldest versions, so that a container's older C library does not refuse every program. */
#if defined(__x86_64__)
#define RS_FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define RS_FIRST_GLIBC "GLIBC_2.17"
#endif
#if defined(__GLIBC__) && defined(RS_FIRST_GLIBC)
__asm__(".symver dlopen, dlopen@" RS_FIRST_GLIBC "\n.symver dlsym, dlsym@" RS_FIRST_GLIBC
	"\n.symver dladdr, dladdr@" RS_FIRST_GLIBC "\n.symver dlerror, dlerror@" RS_FIRST_GLIBC);
#endif

extern const char *const rs_interposer_names[RS_INTERPOSER_FUNCTION_COUNT];

/* Any thread. NULL if no loaded library has the function. */
void *rs_interposer_find_real(enum rs_interposer_function function, const void *caller);
/* The same, by the rules of the dynamic linker alone. `object` is a loaded file, or "". */
void *rs_interposer_look_up(enum rs_interposer_function function, const char *object);

/* The loaded file whose code holds that address. Returns that segment, or NULL. */
const ElfW(Phdr) * rs_interposer_find_object(uintptr_t address, struct dl_phdr_info *object);

#endif
