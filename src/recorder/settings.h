/* settings.h - the RINGSIDE_ variables. A value that cannot be used is warned of and ignored. */
#ifndef RS_RECORDER_SETTINGS_H
#define RS_RECORDER_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum rs_choice {
	RS_CHOSEN_AUTO,
	RS_CHOSEN_ON,
	RS_CHOSEN_OFF
};

/* NULL when unset or empty. */
const char *rs_setting(const char *variable);
bool rs_setting_is_on(const char *variable);
/* Takes auto, which is the default, on or off. */
enum rs_choice rs_setting_choice(const char *variable);
/* Takes a number of bytes with an optional K, M or G, and clamps it. */
uint64_t rs_setting_bytes(const char *variable, uint64_t otherwise, uint64_t least, uint64_t most);
uint64_t rs_setting_memory_bytes(void);
/* A number from 0 up, or -1. Launchers set these too, so other text is not warned of. */
int32_t rs_setting_count(const char *variable);

#endif
