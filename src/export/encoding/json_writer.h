/*
 * json_writer.h - writes JSON as a stream. Each value takes the key it has in the enclosing object:
 * NULL inside an array and at the top. Any bytes may be given as a string or a key, and the result
 * is safe inside an HTML script element.
 */
#ifndef RS_EXPORT_ENCODING_JSON_WRITER_H
#define RS_EXPORT_ENCODING_JSON_WRITER_H

#include "export/encoding/out.h"

/* Set the first two and zero the rest. */
struct rs_json_writer {
	struct rs_out *out;
	unsigned line_depth; /* values down to this depth get a line each */
	unsigned depth;
	bool needs_comma;
};

void rs_json_begin_object(struct rs_json_writer *json, const char *key);
void rs_json_end_object(struct rs_json_writer *json);
void rs_json_begin_array(struct rs_json_writer *json, const char *key);
void rs_json_end_array(struct rs_json_writer *json);

void rs_json_put_null(struct rs_json_writer *json, const char *key);
void rs_json_put_bool(struct rs_json_writer *json, const char *key, bool value);
void rs_json_put_int(struct rs_json_writer *json, const char *key, int64_t value);
void rs_json_put_uint(struct rs_json_writer *json, const char *key, uint64_t value);
/* null unless is_known. */
void rs_json_put_int_if(struct rs_json_writer *json, const char *key, bool is_known, int64_t value);
/* An array, on one line. */
void rs_json_put_numbers(struct rs_json_writer *json, const char *key, const int32_t *numbers,
			 size_t count);
/* null for NAN and the infinities. */
void rs_json_put_double(struct rs_json_writer *json, const char *key, double value);
/* Nanoseconds as microseconds, without rounding. */
void rs_json_put_ns_as_us(struct rs_json_writer *json, const char *key, int64_t ns);
/* null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void rs_json_put_string(struct rs_json_writer *json, const char *key, const char *text);

#endif
