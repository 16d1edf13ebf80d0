/*
 * parts.h - the sections of the page's data. Each has a bound on its size, whatever the job's.
 * Times count nanoseconds from the origin, because a script's numbers have only 53 bits.
 */
#ifndef RS_EXPORT_HTML_PARTS_H
#define RS_EXPORT_HTML_PARTS_H

#include "export/encoding/json_writer.h"
#include "export/html/html.h"

/* Neighbouring ranks that share a row. One that a finding names has a band to itself. */
struct rs_band {
	const uint32_t *places; /* in the attempt */
	size_t count;
	uint32_t latest;  /* the place that stands for the band in the timeline */
	const char *mark; /* "culprit", "slow" or NULL */
};

struct rs_page {
	const struct rs_report *report;
	const struct rs_diagnosis *diagnosis;
	struct rs_attempt attempt;
	const struct rs_lateness *lateness;
	RS_ARRAY(uint32_t) shown; /* the places of the ranks inside the window */
	RS_ARRAY(struct rs_band) bands;
	struct rs_interval time; /* from the origin; RS_NO_TIME twice if nothing has a time */
	struct rs_json_writer json;
};

/* The page's files joined by the build, with RS_PAGE_DATA where the data goes. */
extern const unsigned char rs_page_template[];
#define RS_PAGE_DATA "{{data}}"

/* Text from an input: cut to about most_bytes, with invisible characters spelled out. */
void rs_page_put_text(struct rs_json_writer *json, const char *key, const char *text,
		      size_t most_bytes);
#define RS_NAME_BYTES 300
#define RS_SENTENCE_BYTES 2000

static inline uint64_t rs_page_ns(const struct rs_page *page, int64_t ns)
{
	return rs_elapsed_ns(page->time.start_ns, RS_MIN(ns, page->time.end_ns));
}

void rs_page_make_bands(struct rs_page *page);
void rs_page_put_bands(struct rs_page *page);
void rs_page_put_findings(struct rs_page *page);
void rs_page_put_evidence(struct rs_page *page, const char *key,
			  const struct rs_evidence *evidence);
void rs_page_put_flames(struct rs_page *page);
void rs_page_put_losses(struct rs_page *page);
void rs_page_put_waits(struct rs_page *page);
void rs_page_put_heat(struct rs_page *page);
void rs_page_put_timeline(struct rs_page *page);
void rs_page_put_bandwidth(struct rs_page *page);
void rs_page_put_overlap(struct rs_page *page);

#endif
