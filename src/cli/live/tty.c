#include "cli/live/tty.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/memory.h"
#include "export/encoding/out.h"

static struct termios usual_modes;
static bool has_modes, is_entered;

static void send_codes(const char *codes)
{
	struct rs_out *out = rs_out_stdout();
	struct rs_error unheard;

	rs_out_text(out, codes);
	rs_out_close(out, &unheard);
}

void rs_tty_enter(void)
{
	static bool leaves_at_exit;

	if (!leaves_at_exit)
		leaves_at_exit = !atexit(rs_tty_leave);
	/* In the background this stops us, before we take the shell's modes for the usual ones. */
	tcdrain(STDOUT_FILENO);
	if (!is_entered) {
		has_modes = !tcgetattr(STDIN_FILENO, &usual_modes);
		/*
		 * With no wrapping, a character that is wider than we think spoils only its line.
		 */
		send_codes("\033[?1049h\033[?25l\033[?7l");
	}
	struct termios modes = usual_modes;
	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	if (has_modes)
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	is_entered = true;
}

void rs_tty_leave(void)
{
	if (!is_entered)
		return;
	is_entered = false;
	send_codes("\033[?7h\033[?25h\033[?1049l");
	if (has_modes)
		tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
}

void rs_tty_suspend(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	rs_tty_leave();
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	rs_tty_enter();
}

void rs_tty_size(size_t *columns, size_t *rows)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	*columns = size.ws_col ? size.ws_col : 80;
	*rows = size.ws_row ? size.ws_row : 24;
}

enum rs_key rs_tty_take_key(const char **typed)
{
	static const struct {
		const char *bytes;
		enum rs_key key;
	} keys[] = {
		{ "q", RS_KEY_QUIT },
		{ "Q", RS_KEY_QUIT },
		{ "f", RS_KEY_FOLD },
		{ "k", RS_KEY_UP },
		{ "\033[A", RS_KEY_UP },
		{ "\033OA", RS_KEY_UP },
		{ "j", RS_KEY_DOWN },
		{ "\033[B", RS_KEY_DOWN },
		{ "\033OB", RS_KEY_DOWN },
		{ "b", RS_KEY_PAGE_UP },
		{ "\033[5~", RS_KEY_PAGE_UP },
		{ " ", RS_KEY_PAGE_DOWN },
		{ "\033[6~", RS_KEY_PAGE_DOWN },
		{ "g", RS_KEY_HOME },
		{ "\033[H", RS_KEY_HOME },
		{ "\033OH", RS_KEY_HOME },
		{ "\033[1~", RS_KEY_HOME },
		{ "G", RS_KEY_END },
		{ "\033[F", RS_KEY_END },
		{ "\033OF", RS_KEY_END },
		{ "\033[4~", RS_KEY_END },
	};
	const char *at = *typed;

	for (size_t i = 0; i < RS_COUNT_OF(keys); i++)
		if (strncmp(at, keys[i].bytes, strlen(keys[i].bytes)) == 0) {
			*typed += strlen(keys[i].bytes);
			return keys[i].key;
		}
	/* The letter that ends another key's sequence, as Q does F2's, is no key itself. */
	if (at[0] == '\033' && (at[1] == '[' || at[1] == 'O'))
		at += 2 + strspn(at + 2, "0123456789;");
	*typed = at + (*at != '\0');
	return RS_KEY_OTHER;
}
