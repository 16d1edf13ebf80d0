#include "recorder/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/journal.h"
#include "recorder/table.h"

enum {
	LONGEST_NAME = 2000,
	MOST_NAME_BYTES = 4 << 20,
	CELL_COUNT = 2 * RS_MOST_NAMES,
};

static struct {
	const char *texts[RS_MOST_NAMES];
	uint16_t cells[CELL_COUNT];
	uint32_t last;
	size_t bytes;
} names;

/* The cell that holds the name's number, or the empty one where it belongs. */
static uint16_t *cell_for(const char *text, size_t length, uint16_t *number)
{
	for (uint64_t at = rs_checksum(text, length);; at++) {
		uint16_t *cell = &names.cells[at % CELL_COUNT];
		*number = RS_ACQUIRE(*cell); /* pairs with the release in add() */
		const char *known = names.texts[*number];
		if (!*number || (strncmp(known, text, length) == 0 && !known[length]))
			return cell;
	}
}

static bool write_name(uint32_t number)
{
	return rs_journal_add_locked(&(struct rs_catalog_record){
		.type = RS_CATALOG_NAME, .id = number, .text = names.texts[number] });
}

static uint16_t add(uint16_t *cell, const char *text, size_t length)
{
	uint32_t number = names.last + 1;

	if (number == RS_MOST_NAMES || names.bytes > MOST_NAME_BYTES) {
		rs_count_loss(RS_LOST_NAMES, 1);
		return 0;
	}
	char *copy = strndup(text, length);
	names.texts[number] = copy;
	if (!copy || !write_name(number)) {
		free(copy);
		return 0;
	}
	names.last = number;
	names.bytes += length;
	RS_RELEASE(*cell, (uint16_t)number);
	return (uint16_t)number;
}

static bool takes(struct rs_name_quota *quota, size_t length)
{
	return __atomic_add_fetch(&quota->count, 1, __ATOMIC_RELAXED) <= quota->most &&
	       __atomic_add_fetch(&quota->bytes, length, __ATOMIC_RELAXED) <= quota->most_bytes;
}

uint16_t rs_name_within(struct rs_name_quota *quota, const char *text)
{
	size_t length = text ? strnlen(text, LONGEST_NAME) : 0;
	uint16_t number = 0;

	if (length)
		cell_for(text, length, &number);
	if (number || !length)
		return number;
	if (quota && !takes(quota, length)) {
		rs_count_loss(RS_LOST_NAMES, 1);
		return 0;
	}

	int saved_errno = errno;
	pthread_mutex_lock(&rs_catalog_lock);
	uint16_t *cell = cell_for(text, length, &number);
	if (!number)
		number = add(cell, text, length);
	pthread_mutex_unlock(&rs_catalog_lock);
	errno = saved_errno;
	return number;
}

uint16_t rs_name(const char *text)
{
	return rs_name_within(NULL, text);
}

void rs_names_repeat_locked(void)
{
	for (uint32_t number = 1; number <= names.last; number++)
		write_name(number);
}
