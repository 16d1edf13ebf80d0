/* tty.h - the terminal, while a full-screen view has it. */
#ifndef RS_CLI_LIVE_TTY_H
#define RS_CLI_LIVE_TTY_H

#include <stddef.h>

enum rs_key {
	RS_KEY_OTHER,
	RS_KEY_QUIT,
	RS_KEY_FOLD,
	RS_KEY_UP,
	RS_KEY_DOWN,
	RS_KEY_PAGE_UP,
	RS_KEY_PAGE_DOWN,
	RS_KEY_HOME,
	RS_KEY_END,
};

/* Takes the alternate screen, and keys unechoed. Both may be called twice; exit() leaves too. */
void rs_tty_enter(void);
void rs_tty_leave(void);
/*
 * Leaves, stops the process as Ctrl-Z asks, and enters again when it goes on. SIGTSTP is blocked.
 */
void rs_tty_suspend(void);
void rs_tty_size(size_t *columns, size_t *rows);
/* Takes one key from the front of what was typed, which is terminated and not empty. */
enum rs_key rs_tty_take_key(const char **typed);

#endif
