/* record.h - one line of an NCCL Inspector log: an operation that has finished. */
#ifndef RS_IMPORT_INSPECTOR_RECORD_H
#define RS_IMPORT_INSPECTOR_RECORD_H

#include "import/json/reader.h"
#include "model/model.h"

struct rs_inspector_record {
	const char *host, *communicator, *name;
	int32_t pid, index, size, peer;
	uint8_t kind, channels;
	/*
	 * Its seq is Inspector's number, from 1: of one function's collectives, or of all messages.
	 * With RS_SOURCE_APPROXIMATE its length is right, and it ends when the line was written.
	 */
	struct rs_op op;
};

/* Reads the next value. False if that is not a whole record. */
bool rs_inspector_read_record(struct rs_json_reader *json, struct rs_model *model,
			      struct rs_inspector_record *record);

#endif
