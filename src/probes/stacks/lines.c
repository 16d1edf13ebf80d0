/* CPython's three encodings of the table from an instruction to its line. */
#include "probes/stacks/interpreter.h"

enum {
	BYTES_LENGTH = 16,
	BYTES_DATA = 32,
	LONGEST_TABLE = 1 << 17,
};

struct table {
	const uint8_t *at, *end;
};

/* 3.9: each pair is a step in bytes of code, and then one in lines. */
static int64_t by_steps(struct table table, int64_t line, int64_t offset)
{
	for (; table.at + 1 < table.end && (offset -= table.at[0]) >= 0; table.at += 2)
		line += (int8_t)table.at[1];
	return line;
}

/* 3.10: each pair is a stretch of code, and the step to its line. */
static int64_t by_stretches(struct table table, int64_t line, int64_t offset)
{
	for (; table.at + 1 < table.end && offset >= 0; table.at += 2) {
		line += (int8_t)table.at[1] == INT8_MIN ? 0 : (int8_t)table.at[1];
		offset -= table.at[0];
	}
	return line;
}

/* Six bits a byte, the lowest first, and the sign in the lowest bit of all. */
static int64_t read_signed(struct table table)
{
	uint32_t value = 0;

	for (unsigned shift = 0; table.at < table.end && shift < 30; shift += 6) {
		value |= (*table.at & 0x3fU) << shift;
		if (!(*table.at++ & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

/* From 3.11: only an entry's first byte has its top bit set, then its form and its length. */
static int64_t by_locations(struct table table, int64_t line, int64_t offset)
{
	enum {
		ONE_LINE = 10,
		NO_COLUMNS = 13,
		NO_LOCATION = 15
	};

	while (table.at < table.end && offset >= 0) {
		int first = *table.at++, form = first >> 3 & 15;
		if (!(first & 0x80))
			continue;
		offset -= 2 * (int64_t)((first & 7) + 1);
		if (form >= ONE_LINE && form != NO_LOCATION)
			line += form >= NO_COLUMNS ? read_signed(table) : form - ONE_LINE;
	}
	return line;
}

uint32_t rs_interpreter_line(const struct rs_interpreter *python, const struct rs_place *place)
{
	static uint8_t bytes[LONGEST_TABLE];
	size_t length = rs_peek_word(python, place->line_table + BYTES_LENGTH);
	int64_t line = place->first_line, index = (int32_t)place->instruction;

	if (length > sizeof bytes ||
	    !rs_peek(python->pid, place->line_table + BYTES_DATA, bytes, length))
		return 0;
	struct table table = { bytes, bytes + length };
	if (python->layout->minor_version == 9)
		line = by_steps(table, line, index);
	else if (python->layout->minor_version == 10)
		line = by_stretches(table, line, 2 * index);
	else
		line = by_locations(table, line,
				    (int32_t)(place->instruction - place->code -
					      (uint64_t)python->layout->bytecode));
	return line > 0 && line < INT32_MAX ? (uint32_t)line : 0;
}
