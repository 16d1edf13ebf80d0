/* recording.h - the files that Ringside's recorder would have left of a simulated rank. */
#ifndef GENERATOR_RECORDING_H
#define GENERATOR_RECORDING_H

#include "format/codec.h"
#include "job.h"

/* Logs the rank's operations and spans, which are all over. Does nothing in a rehearsal. */
void recording_add(struct job *job, struct rank *rank);
/* Adds them as they stand when the process ends, and writes its catalog and state. */
void recording_close(struct job *job, struct rank *rank);

/* In the catalog, a site's name has the site's number, and these follow. */
enum name {
	NAME_RING = 16,
	NAME_SIMPLE,
	NAME_CONNECT,
	NAME_LOADER,
	NAME_GC,
};

/* catalog.c */
void catalog_describe(const struct job *job, const struct rank *rank, struct rs_buffer *out);
int32_t catalog_pid(const struct job *job, int32_t rank);

/* network.c. Times are true ones, and the caller fills in tags and operations. */
enum {
	MOST_NET_SPANS = 16,
	MOST_LINKS = 4
};
size_t network_spans(const struct job *job, const struct op *op, struct rs_span_slot *spans);
/* Of an operation that has started and never ends. */
size_t network_links(const struct job *job, const struct op *op, struct rs_link_slot *links);

#endif
