/* overlap.h - the report's keys for overlap by step and for exposed collectives. */
#ifndef RS_EXPORT_JSON_OVERLAP_H
#define RS_EXPORT_JSON_OVERLAP_H

#include "analysis/overlap.h"
#include "export/encoding/json_writer.h"

void rs_json_put_overlap(struct rs_json_writer *json, const struct rs_overlap *overlap);

#endif
