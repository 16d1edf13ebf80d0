#include "recorder/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "recorder/warn.h"

const char *rs_setting(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

bool rs_setting_is_on(const char *variable)
{
	const char *value = rs_setting(variable);

	return value && strcmp(value, "0") != 0 && strcasecmp(value, "off") != 0 &&
	       strcasecmp(value, "no") != 0 && strcasecmp(value, "false") != 0;
}

enum rs_choice rs_setting_choice(const char *variable)
{
	const char *choice = rs_setting(variable);

	if (!choice || strcasecmp(choice, "auto") == 0)
		return RS_CHOSEN_AUTO;
	if (strcasecmp(choice, "on") == 0 || strcmp(choice, "1") == 0)
		return RS_CHOSEN_ON;
	if (!rs_setting_is_on(variable))
		return RS_CHOSEN_OFF;
	rs_warn(RS_TROUBLE_SETTING, "%s=%s is ignored; give auto, on or off", variable, choice);
	return RS_CHOSEN_AUTO;
}

uint64_t rs_setting_bytes(const char *variable, uint64_t otherwise, uint64_t least, uint64_t most)
{
	static const char units[] = "KMGT";
	const char *value = rs_setting(variable);
	char *rest;

	if (!value)
		return otherwise;
	double bytes = (double)strtoull(value, &rest, 10);
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit) {
		bytes *= (double)(1ULL << 10 * (unit - units + 1));
		rest++;
	}
	if (!isdigit((unsigned char)*value) || bytes >= 0x1p63 ||
	    (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0)) {
		rs_warn(RS_TROUBLE_SETTING, "%s=%s is ignored; give a size such as 64M", variable,
			value);
		return otherwise;
	}
	if (bytes > (double)most)
		return most;
	return bytes < (double)least ? least : (uint64_t)bytes;
}

uint64_t rs_setting_memory_bytes(void)
{
	return rs_setting_bytes("RINGSIDE_MEMORY", 8 << 20, 64 << 10, 1 << 30);
}

int32_t rs_setting_count(const char *variable)
{
	const char *value = rs_setting(variable);
	char *rest;

	if (!value)
		return -1;
	long count = strtol(value, &rest, 10);
	return *rest || count < 0 || count > INT32_MAX ? -1 : (int32_t)count;
}
