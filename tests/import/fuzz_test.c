/* Each reader's seeds, what the fuzzer has found, and some seeded damage to both. */
#include <glob.h>

#include "fuzz/exercise.h"
#include "store/files.h"
#include "unit_support/sketch.h"

enum {
	DAMAGED_COPIES = 12
};

static size_t replay(const struct rs_importer *importer, const char *path)
{
	struct rs_stream *stream;

	assert_int_equal(rs_stream_open(path, &stream), 0);
	rs_stream_fill(stream, SIZE_MAX);
	size_t length = (size_t)(stream->end - stream->at);
	size_t ranks = fuzz_exercise(importer, stream->at, length);
	char *copy = RS_NEW(char, length);
	for (int i = 0; i < DAMAGED_COPIES && length; i++) {
		memcpy(copy, stream->at, length);
		for (int64_t flips = 1 + sketch_below(4); flips; flips--)
			((unsigned char *)copy)[sketch_below((int64_t)length)] ^=
				1U << sketch_below(8);
		fuzz_exercise(importer, copy,
			      i % 2 ? length : (size_t)sketch_below((int64_t)length));
	}
	free(copy);
	rs_stream_close(stream);
	return ranks;
}

static void every_reader_has_a_seed_that_it_reads(void **state)
{
	(void)state;
	for (const struct rs_importer *const *importer = rs_importers; *importer; importer++) {
		size_t ranks = 0;
		glob_t found;
		assert_int_equal(
			glob(rs_path_of("%s/fuzz/%s/*", RS_TEST_DATA, (*importer)->id).text, 0,
			     NULL, &found),
			0);
		for (size_t i = 0; i < found.gl_pathc; i++)
			ranks += replay(*importer, found.gl_pathv[i]);
		globfree(&found);
		assert_true(ranks > 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		every_reader_has_a_seed_that_it_reads) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
