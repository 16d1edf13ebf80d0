#include "supervisor/watchdog.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "export/text/message.h"
#include "supervisor/hang_check.h"

enum {
	LONGEST_LOOK_MS = 10000, /* beyond the timeout; a diagnosis may take a few seconds */
	LONGEST_TICK_MS = 1000,  /* a longer gap means that `run` was suspended too */
};

void rs_watchdog_start(struct rs_watchdog *watchdog, const struct rs_setup *setup)
{
	*watchdog = (struct rs_watchdog){ setup, { .socket = -1 }, .asked_ms = rs_now_ms() };
	if (setup->hang_timeout_ms && rs_helper_init(&watchdog->helper, rs_hang_check_run, setup)) {
		rs_message("warning: --hang-timeout has no effect, as no process could be started");
		rs_watchdog_stop(watchdog);
	}
}

void rs_watchdog_add(struct rs_watchdog *watchdog, const char *folder)
{
	if (watchdog->helper.socket >= 0)
		send(watchdog->helper.socket, folder, strlen(folder), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void note_silence(struct rs_watchdog *watchdog)
{
	int64_t now_ms = rs_now_ms();

	watchdog->silent_ms += RS_MIN(now_ms - watchdog->asked_ms, LONGEST_TICK_MS);
	watchdog->asked_ms = now_ms;
	if (watchdog->has_warned ||
	    watchdog->silent_ms < watchdog->setup->hang_timeout_ms + LONGEST_LOOK_MS)
		return;
	watchdog->has_warned = true;
	rs_message("warning: the watchdog is held up, so no hang is noticed for now; check that %s "
		   "answers",
		   watchdog->setup->folder);
}

bool rs_watchdog_relay(struct rs_watchdog *watchdog)
{
	char text[RS_HELPER_PACKET_BYTES];
	bool may_kill = false;
	ssize_t length;

	if (watchdog->helper.socket < 0)
		return false;
	while ((length = recv(watchdog->helper.socket, text, sizeof text, MSG_DONTWAIT)) > 0) {
		watchdog->silent_ms = 0;
		watchdog->has_warned = false;
		if (length == 1 && (unsigned char)*text <= RS_HANG_CHECK_ALIVE)
			may_kill |= *text == RS_HANG_CHECK_MAY_KILL;
		else
			fwrite(text, 1, (size_t)length, stderr);
	}
	if (length && errno == EAGAIN) {
		note_silence(watchdog);
	} else {
		rs_message("warning: the watchdog has died, so no hang is noticed from now on; "
			   "`ringside diagnose %s` still works",
			   watchdog->setup->folder);
		rs_watchdog_stop(watchdog);
	}
	return may_kill;
}

void rs_watchdog_stop(struct rs_watchdog *watchdog)
{
	rs_helper_fini(&watchdog->helper);
}
