/* exercise.h - one fuzz input through a reader, and then through all that follows it. */
#ifndef RS_TESTS_EXERCISE_H
#define RS_TESTS_EXERCISE_H

#include "import/importer.h"

/* NULL for an unknown id. */
const struct rs_importer *fuzz_importer(const char *id);
/*
 * The bytes are one file, or several, each after a line "==> NAME <==" as `tail -v -n +1` prints
 * them. A name may start with one folder. Returns how many ranks came of them.
 */
size_t fuzz_exercise(const struct rs_importer *importer, const char *bytes, size_t length);

#endif
