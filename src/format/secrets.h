/* secrets.h - which variables' values may be kept. A name does not show that it holds a secret. */
#ifndef RS_FORMAT_SECRETS_H
#define RS_FORMAT_SECRETS_H

#include <stdbool.h>

#define RS_HIDDEN_VALUE "(hidden)"

/* True only for a variable that is known to be a setting of a library's. */
bool rs_setting_is_public(const char *name, const char *value);

struct rs_concealed {
	char text[16];
};

/*
 * What stands for any other value: 12 bits of its hash, enough to tell that ranks differ and too
 * few to find it from. Concealing that again changes nothing.
 */
struct rs_concealed rs_conceal(const char *value);

/* Overwrites the login and the query of each URL in an error's message, as they may hold keys. */
void rs_mask_urls(char *text);

#endif
