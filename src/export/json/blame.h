/* blame.h - the report's keys for findings, stragglers and gains. */
#ifndef RS_EXPORT_JSON_BLAME_H
#define RS_EXPORT_JSON_BLAME_H

#include "analysis/blame.h"
#include "export/encoding/json_writer.h"

void rs_json_put_blame(struct rs_json_writer *json, const struct rs_blame *blame);

#endif
