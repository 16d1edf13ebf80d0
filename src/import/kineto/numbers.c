/* Numbers within names. */
#include "import/kineto/trace.h"

int32_t rs_kineto_number_after(const char *text, const char *word)
{
	for (const char *at = text; (at = strcasestr(at, word));) {
		at += strlen(word);
		at += *at && strchr(" -_=:", *at);
		struct rs_slice digits = { at, strspn(at, "0123456789") };
		if (digits.length)
			return rs_kineto_small_number(digits);
	}
	return -1;
}
