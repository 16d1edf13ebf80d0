#include "import/log/line.h"

#include <ctype.h>
#include <time.h>

#include "base/decimal.h"
#include "model/model.h"

enum {
	LONGEST_HOST = 255,
	LONGEST_PLACE = 256,
	LONGEST_NUMBER = 9,
};

static struct rs_slice between(const char *start, const char *end)
{
	return (struct rs_slice){ start, (size_t)(end - start) };
}

/* These take from the end of the text. */
static bool take_char(struct rs_slice *text, char wanted)
{
	bool is_there = text->length && text->at[text->length - 1] == wanted;

	text->length -= is_there;
	return is_there;
}

static bool take_number(struct rs_slice *text, int32_t *value)
{
	int digits = 0;

	*value = 0;
	for (int32_t scale = 1; digits < LONGEST_NUMBER && text->length &&
				isdigit((unsigned char)text->at[text->length - 1]);
	     scale *= 10, digits++)
		*value += scale * (text->at[--text->length] - '0');
	return digits;
}

static bool take_device(struct rs_slice *text, int32_t *device)
{
	if (!take_char(text, ']') || !take_number(text, device))
		return false;
	if (take_char(text, '-'))
		*device = -1;
	return take_char(text, '[') && take_char(text, ' ');
}

static bool is_in_host(char letter)
{
	return isalnum((unsigned char)letter) || letter == '-' || letter == '_' || letter == '.';
}

/* Reads backwards from the marker. */
static bool read_header(struct rs_slice text, struct rs_log_message *message)
{
	const char *end = text.at + text.length;
	int32_t thread;

	while (message->is_warning && text.length && text.at[text.length - 1] != ']' &&
	       end - text.at - text.length < LONGEST_PLACE)
		text.length--;
	message->place = between(text.at + text.length + (text.at + text.length < end), end);
	if (!take_device(&text, &message->device) || !take_number(&text, &thread) ||
	    !take_char(&text, ':') || !take_number(&text, &message->pid) || !take_char(&text, ':'))
		return false;
	end = text.at + text.length;
	while (text.length && is_in_host(text.at[text.length - 1]) &&
	       end - text.at - text.length < LONGEST_HOST)
		text.length--;
	message->before = text;
	message->host = between(text.at + text.length, end);
	return true;
}

static bool find_message(struct rs_slice line, struct rs_log_message *message)
{
	const char *end = line.at + line.length, *marker;

	for (const char *at = line.at; (marker = rs_slice_find(between(at, end), " NCCL "));
	     at = marker + 5) {
		struct rs_slice level = between(marker + 6, end);
		message->is_warning = rs_slice_starts(level, "WARN ");
		if ((message->is_warning || rs_slice_starts(level, "INFO ")) &&
		    read_header(between(line.at, marker), message)) {
			message->text = between(level.at + 5, end);
			return true;
		}
	}
	return false;
}

bool rs_log_next_message(struct rs_slice *line, struct rs_log_message *message)
{
	const char *end = line->at + line->length;
	struct rs_log_message next;

	if (!find_message(*line, message))
		return false;
	message->is_cut = find_message(message->text, &next);
	if (message->is_cut)
		message->text = next.before;
	const char *carriage_return = rs_slice_find(message->text, "\r");
	if (carriage_return) {
		message->text = between(message->text.at, carriage_return);
		message->is_cut = false;
	}
	*line = between(message->text.at + message->text.length, end);
	/* Container runtimes keep each line in a JSON string. */
	const char *escaped_end = rs_slice_find(message->text, "\\n\"");
	if (escaped_end)
		message->text = between(message->text.at, escaped_end);
	return true;
}

static bool fits(const char *text, const char *shape)
{
	for (; *shape; shape++, text++)
		if (*shape == '0' ? !isdigit((unsigned char)*text)
				  : *text != *shape && !(*shape == 'T' && *text == ' '))
			return false;
	return true;
}

static int number_at(const char *text, size_t length)
{
	int64_t value = 0;

	rs_decimal_parse((struct rs_slice){ text, length }, 0, &value);
	return (int)value;
}

int64_t rs_log_time_ns(struct rs_slice text)
{
	static const char shape[] = "2000-00-00T00:00:00.0";
	const char *end = text.at + text.length;

	for (size_t last = text.length; last >= strlen(shape); last--) {
		const char *at = text.at + last - strlen(shape), *digit = at + strlen(shape);
		if (!fits(at, shape) || at[1] != '0')
			continue;
		struct tm parts = { .tm_year = number_at(at, 4) - 1900,
				    .tm_mon = number_at(at + 5, 2) - 1,
				    .tm_mday = number_at(at + 8, 2),
				    .tm_hour = number_at(at + 11, 2),
				    .tm_min = number_at(at + 14, 2) };
		int64_t seconds_ns = 0;
		while (digit < end && isdigit((unsigned char)*digit))
			digit++;
		rs_decimal_parse(between(at + 17, digit), 9, &seconds_ns);
		return timegm(&parts) * (int64_t)1000000000 + seconds_ns;
	}
	return RS_NO_TIME;
}

struct rs_slice rs_log_word_after(struct rs_slice text, const char *label)
{
	const char *found = rs_slice_find(text, label), *end = text.at + text.length;
	const char *start = found ? found + strlen(label) : end, *stop = start;

	while (stop < end && (unsigned char)*stop > ' ')
		stop++;
	return between(start, stop);
}

static uint64_t number_in(struct rs_slice word, uint64_t otherwise)
{
	bool is_hex = rs_slice_starts(word, "0x");
	size_t first = is_hex ? 2 : rs_slice_starts(word, "-"), at = first;
	uint64_t value = 0;

	for (; at < word.length; at++) {
		unsigned digit = (unsigned char)word.at[at] - '0',
			 letter = ((unsigned char)word.at[at] | ' ') - 'a';
		if (digit > 9 && (!is_hex || letter > 5))
			break;
		if (__builtin_mul_overflow(value, is_hex ? 16 : 10, &value) ||
		    __builtin_add_overflow(value, digit > 9 ? letter + 10 : digit, &value))
			return UINT64_MAX;
	}
	return at == first ? otherwise : first == 1 ? -value : value;
}

uint64_t rs_log_number_after(struct rs_slice text, const char *label, uint64_t otherwise)
{
	const char *found = rs_slice_find(text, label);

	return found ? number_in(between(found + strlen(label), text.at + text.length), otherwise)
		     : otherwise;
}

bool rs_log_take_number(struct rs_slice *text, const char *ends, int64_t *number)
{
	size_t sign = rs_slice_starts(*text, "-"), length = sign;

	while (length < text->length && isdigit((unsigned char)text->at[length]))
		length++;
	if (length == sign || !strchr(ends, length < text->length ? text->at[length] : '\n') ||
	    !rs_decimal_parse((struct rs_slice){ text->at, length }, 0, number))
		return false;
	*text = between(text->at + length, text->at + text->length);
	return true;
}

int64_t rs_log_field(struct rs_slice text, const char *label, const char *ends, int64_t otherwise)
{
	const char *found = rs_slice_find(text, label);
	struct rs_slice rest = found ? between(found + strlen(label), text.at + text.length)
				     : (struct rs_slice){ "", 0 };

	rs_log_take_number(&rest, ends, &otherwise);
	return otherwise;
}

struct rs_slice rs_log_after_last(struct rs_slice text, const char *label)
{
	struct rs_slice rest = { text.at + text.length, 0 };

	for (const char *found; (found = rs_slice_find(text, label));)
		rest = text = between(found + strlen(label), text.at + text.length);
	return rest;
}
