#include "supervisor/finalizer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "import/import.h"
#include "store/files.h"
#include "supervisor/closing_summary.h"

enum {
	FOLDER_LIMIT_MS = 2000,
	SUMMARY_LIMIT_MS = 5000
};

/*
 * One packet to the finalizer, sent without the unused part of its path. The finalizer answers
 * first with an int, the outcome of making the folder; then with the summary's text; last with a
 * zero byte.
 */
struct order {
	bool job_failed; /* with no folder */
	bool has_exit;
	struct rs_exit seen_exit;
	char folder[PATH_MAX];
};

static int make_folder(const char *folder)
{
	struct stat status;
	int err = strlen(folder) < PATH_MAX ? rs_folder_make(folder) : -ENAMETOOLONG;

	if (err)
		return err;
	if (stat(folder, &status) < 0)
		return -errno;
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;
	return access(folder, W_OK | X_OK) < 0 ? -errno : 0;
}

static void serve(const struct rs_setup *setup)
{
	struct rs_closing_summary summary;

	if (!setup->launch.local_task)
		rs_make_orphans_pending(); /* this job's folder may be as stalled as theirs */
	int err = make_folder(setup->folder);
	/* A job that records nothing should leave no litter; its first recorder makes it again. */
	if (setup->folder_is_fresh && !setup->launch.has_siblings)
		rmdir(setup->folder);
	rs_closing_summary_init(&summary, setup);
	send(STDERR_FILENO, &err, sizeof err, MSG_NOSIGNAL);
	if (!setup->launch.local_task)
		rs_import_collect_orphans();

	for (struct order order = { 0 }; recv(STDERR_FILENO, &order, sizeof order, 0) > 0;) {
		if (order.job_failed) {
			summary.job_failed = true;
			continue;
		}
		rs_finalize(order.folder, order.has_exit ? &order.seen_exit : NULL);
		rs_closing_summary_add(&summary, order.folder);
	}
	struct pollfd parent = { .fd = STDERR_FILENO };
	if (poll(&parent, 1, 0) == 0) /* It has only stopped sending, and still listens. */
		rs_closing_summary_print(&summary);
	rs_closing_summary_fini(&summary);
	send(STDERR_FILENO, "", 1, MSG_NOSIGNAL);
}

/* Returns the length of the next packet, -ETIMEDOUT or -EPIPE. */
static int receive(struct rs_finalizer *finalizer, void *packet, size_t size, int64_t deadline_ms)
{
	struct pollfd ready = { .fd = finalizer->helper.socket, .events = POLLIN };
	int64_t left_ms = deadline_ms - rs_now_ms();

	if (poll(&ready, 1, (int)RS_MAX(left_ms, 0)) <= 0)
		return -ETIMEDOUT;
	ssize_t length = recv(finalizer->helper.socket, packet, size, MSG_DONTWAIT);
	finalizer->has_answered = true;
	return length > 0 ? (int)length : -EPIPE;
}

int rs_finalizer_init(struct rs_finalizer *finalizer, const struct rs_setup *setup)
{
	finalizer->has_answered = false;
	int err = rs_helper_init(&finalizer->helper, serve, setup);
	if (err)
		return err;
	int length = receive(finalizer, &err, sizeof err, rs_now_ms() + FOLDER_LIMIT_MS);
	return length < 0 ? length : err;
}

void rs_finalizer_fini(struct rs_finalizer *finalizer)
{
	rs_helper_fini(&finalizer->helper);
}

bool rs_finalizer_add(struct rs_finalizer *finalizer, const char *folder,
		      const struct rs_exit *seen_exit)
{
	struct order order;

	memset(&order, 0, sizeof order);
	order.has_exit = seen_exit;
	if (seen_exit)
		order.seen_exit = *seen_exit;
	snprintf(order.folder, sizeof order.folder, "%s", folder);
	size_t size = offsetof(struct order, folder) + strlen(order.folder) + 1;
	return send(finalizer->helper.socket, &order, size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 ||
	       errno != EAGAIN;
}

int rs_finalizer_summarize(struct rs_finalizer *finalizer, bool job_failed)
{
	char text[RS_HELPER_PACKET_BYTES];
	int length = 0;

	if (job_failed)
		send(finalizer->helper.socket, &job_failed, sizeof job_failed,
		     MSG_DONTWAIT | MSG_NOSIGNAL);
	shutdown(finalizer->helper.socket, SHUT_WR);
	/* A folder that has been silent all through the job gets no more time. */
	if (!finalizer->has_answered)
		length = receive(finalizer, text, sizeof text, 0);
	for (int64_t deadline_ms = rs_now_ms() + SUMMARY_LIMIT_MS; length >= 0;) {
		length = receive(finalizer, text, sizeof text, deadline_ms);
		if (length == 1 && !text[0])
			return 0;
		if (length > 0)
			fwrite(text, 1, (size_t)length, stderr);
	}
	return length;
}
