#include "base/decimal.h"

enum {
	MOST_EXPONENT = 400
};

struct number {
	const char *at, *end;
	uint64_t digits;
	int64_t power; /* of ten, that the digits are to be multiplied by */
};

static bool take(struct number *number, char byte)
{
	bool is_there = number->at < number->end && *number->at == byte;

	number->at += is_there;
	return is_there;
}

static bool at_digit(const struct number *number)
{
	return number->at < number->end && (unsigned)*number->at - '0' <= 9;
}

/* Digits that do not fit are dropped. Returns whether there were any. */
static bool take_digits(struct number *number, bool is_fraction)
{
	const char *first = number->at;

	for (; at_digit(number); number->at++) {
		bool fits = number->digits < UINT64_MAX / 10;
		if (fits)
			number->digits = number->digits * 10 + (unsigned)(*number->at - '0');
		number->power += (int)!fits - (int)is_fraction;
	}
	return number->at > first;
}

static bool take_exponent(struct number *number)
{
	if (!take(number, 'e') && !take(number, 'E'))
		return true;
	bool is_negative = !take(number, '+') && take(number, '-'), has_digits = at_digit(number);
	int exponent = 0;
	for (; at_digit(number); number->at++)
		if (exponent < MOST_EXPONENT)
			exponent = exponent * 10 + (*number->at - '0');
	number->power += is_negative ? -exponent : exponent;
	return has_digits;
}

bool rs_decimal_parse(struct rs_slice text, int decimals, int64_t *value)
{
	struct number number = { text.at, text.at + text.length, 0, decimals };
	bool is_negative = take(&number, '-'), has_digits = take_digits(&number, false);

	if (take(&number, '.'))
		has_digits |= take_digits(&number, true);
	if (!has_digits || !take_exponent(&number) || number.at != number.end)
		return false;
	for (; number.power > 0 && number.digits; number.power--)
		if (__builtin_mul_overflow(number.digits, 10, &number.digits))
			return false;
	for (; number.power < 0 && number.digits; number.power++)
		number.digits =
			number.digits / 10 + (number.power == -1 && number.digits % 10 >= 5);
	if (number.digits > INT64_MAX)
		return false;
	*value = is_negative ? -(int64_t)number.digits : (int64_t)number.digits;
	return true;
}
