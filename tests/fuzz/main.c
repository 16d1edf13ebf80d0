/* The libFuzzer target for the reader that $FUZZ_FORMAT names. scripts/fuzz builds and runs it. */
#include <stdio.h>

#include "fuzz/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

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
