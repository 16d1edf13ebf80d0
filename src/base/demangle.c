#include "base/demangle.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static char *(*runtime_demangle)(const char *symbol, char *into, size_t *size, int *status);

/* Found at run time, so that the reader builds and runs without a C++ library. */
static void find_runtime(void)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

	if (library)
		*(void **)&runtime_demangle = dlsym(library, "__cxa_demangle");
}

/* Gives a symbol's scopes and name alone, for long or cut symbols that the C++ runtime refuses. */
static char *outline(const char *symbol)
{
	const char *at = symbol + 2 + strspn(symbol + 2, "NKL");
	struct rs_text text = { 0 };

	while (isdigit((unsigned char)*at) && (!text.count || symbol[2] == 'N')) {
		char *name;
		size_t length = strtoul(at, &name, 10);
		if (length > strlen(name))
			break;
		rs_text_add(&text, "%s%.*s", text.count ? "::" : "", (int)length, name);
		at = name + length;
	}
	if (!text.count)
		return NULL;
	rs_text_add(&text, "%s", *at == 'I' ? "<...>" : "");
	return rs_text_take(&text);
}

char *rs_demangle(const char *symbol)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int status;

	if (strncmp(symbol, "_Z", 2) != 0)
		return NULL;
	pthread_once(&once, find_runtime);
	char *whole = runtime_demangle ? runtime_demangle(symbol, NULL, NULL, &status) : NULL;
	return whole ? whole : outline(symbol);
}
