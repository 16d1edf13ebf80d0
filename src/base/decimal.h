/* decimal.h - numbers in text, read exactly. A double cannot hold an epoch's nanoseconds. */
#ifndef RS_BASE_DECIMAL_H
#define RS_BASE_DECIMAL_H

#include <stdint.h>

#include "base/slice.h"

/*
 * Reads all of the text as a number, with an optional fraction and exponent, and gives it times
 * 10^decimals, rounded. Leaves *value alone and returns false if it is none or is out of range.
 */
bool rs_decimal_parse(struct rs_slice text, int decimals, int64_t *value);

#endif
