/* The helper's socket to its rank, which is its standard input. It ends when that closes. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probes/readings/readings.h"

enum {
	PERIOD_MS = 2000
};

void rs_helper_send(enum rs_metric metric, const char *device, uint64_t value)
{
	struct rs_reading_message reading = { value, (uint8_t)metric };

	snprintf(reading.device, sizeof reading.device, "%s", device);
	if (send(STDIN_FILENO, &reading, sizeof reading, MSG_NOSIGNAL) < 0)
		_exit(0);
}

void rs_helper_rest(void)
{
	if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, PERIOD_MS) > 0)
		_exit(0);
}
