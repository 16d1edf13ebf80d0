/* sketch.h - linked models made by hand, seeded numbers, and captured output. */
#ifndef RS_TESTS_SKETCH_H
#define RS_TESTS_SKETCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "export/encoding/out.h"
#include "model/model.h"

#define SKETCH_EPOCH_NS 1790000000123456789
#define SKETCH_HOSTILE "=1+1,\"q\"\\\n\033[2J</script>\xff\xe2\x80\xae\xc3\xa9\xe2\x80\xac"

/* One group of all the ranks, with room for so many collectives. */
struct rs_model *sketch_model(const char *group, int ranks, uint32_t collectives);
/* A finished operation, whose times count from SKETCH_EPOCH_NS. Lent until the rank's next. */
struct rs_op *sketch_op(struct rs_model *model, int rank, unsigned kind, uint32_t seq,
			uint64_t bytes, int64_t start_ns, int64_t end_ns);
struct rs_span *sketch_span(struct rs_model *model, int rank, unsigned kind, int64_t start_ns,
			    int64_t end_ns);
/* The same sequence in every run. */
int64_t sketch_below(int64_t limit);

struct rs_out *sketch_capture(void);
/* Closes out and lends all that was written, until the next call. */
const char *sketch_captured(struct rs_out *out);

#endif
