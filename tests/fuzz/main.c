/* The libFuzzer target for the reader that $FUZZ_FORMAT names. scripts/fuzz builds and runs it. */
#include <sched.h>
#include <stdio.h>

#include "fuzz/exercise.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/*
 * On one core the reader starts no threads, which cost more than the work on an input this small.
 */
int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	cpu_set_t cores;

	(void)argc;
	(void)argv;
	CPU_ZERO(&cores);
	CPU_SET(sched_getcpu(), &cores);
	sched_setaffinity(0, sizeof cores, &cores);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	const char *id = getenv("FUZZ_FORMAT");
	const struct rs_importer *importer = id ? fuzz_importer(id) : NULL;

	if (!importer) {
		fputs("set FUZZ_FORMAT to the name of a folder in tests/data/fuzz\n", stderr);
		_Exit(2);
	}
	fuzz_exercise(importer, (const char *)bytes, length);
	return 0;
}
