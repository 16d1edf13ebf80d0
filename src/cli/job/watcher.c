#include "cli/job/watcher.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/job/clock.h"
#include "cli/job/pidfd.h"

enum {
	STATUS_LIMIT_MS = 1000, /* how long a parent gets to reap, which reveals the status */
	CLERK_LIMIT_MS = 1000
};

struct process {
	char *folder;
	pid_t pid; /* 0 when it lives in a namespace that we cannot see */
	int pidfd; /* or -1 */
	bool has_ended;
	int64_t seal_by_ms;
	struct rs_witness witness; /* its ending is unknown unless we saw the end happen */
};

struct rs_watcher {
	struct rs_clerk *clerk;
	int socket, epoll;
	char name[48];
	RS_ARRAY(struct process) processes; /* those not yet handed to the clerk */
};

static int listen_for_recorders(struct rs_watcher *watcher)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct epoll_event event = { .events = EPOLLIN };
	uint64_t chance = 0;
	int on = 1;

	if (getentropy(&chance, sizeof chance) < 0)
		return -errno;
	int length = snprintf(watcher->name, sizeof watcher->name, "ringside-%016" PRIx64, chance);
	memcpy(address.sun_path + 1, watcher->name, (size_t)length);
	socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
	if (setsockopt(watcher->socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0 ||
	    bind(watcher->socket, (struct sockaddr *)&address, size) < 0 ||
	    epoll_ctl(watcher->epoll, EPOLL_CTL_ADD, watcher->socket, &event) < 0)
		return -errno;
	return 0;
}

struct rs_watcher *rs_watcher_create(struct rs_clerk *clerk)
{
	struct rs_watcher *watcher = RS_NEW(struct rs_watcher, 1);

	watcher->clerk = clerk;
	watcher->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	watcher->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (watcher->socket < 0 || watcher->epoll < 0 || listen_for_recorders(watcher)) {
		rs_watcher_close(watcher);
		return NULL;
	}
	return watcher;
}

static void forget(struct process *process)
{
	if (process->pidfd >= 0)
		close(process->pidfd);
	free(process->folder);
}

void rs_watcher_close(struct rs_watcher *watcher)
{
	if (!watcher)
		return;
	RS_EACH(process, watcher->processes)
		forget(process);
	RS_CLEAR(watcher->processes);
	if (watcher->socket >= 0)
		close(watcher->socket);
	if (watcher->epoll >= 0)
		close(watcher->epoll);
	free(watcher);
}

const char *rs_watcher_name(const struct rs_watcher *watcher)
{
	return watcher ? watcher->name : "";
}

int rs_watcher_fd(const struct rs_watcher *watcher)
{
	return watcher ? watcher->epoll : -1;
}

static void watch(struct rs_watcher *watcher, pid_t pid, const char *folder)
{
	struct process process = { strdup(folder), pid, .pidfd = rs_pidfd_open(pid) };
	/* On edges, as a dead process stays readable: once when it dies, again when it is reaped.
	 */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	if (process.pidfd >= 0)
		epoll_ctl(watcher->epoll, EPOLL_CTL_ADD, process.pidfd, &event);
	if (process.folder)
		*RS_PUSH(watcher->processes) = process;
	else
		forget(&process);
}

/* Anyone on the node can write to an abstract socket, so only our own user is believed. */
static bool take_announcement(struct rs_watcher *watcher)
{
	char folder[PATH_MAX];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct iovec part = { folder, sizeof folder - 1 };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof control };
	struct ucred sender;

	ssize_t length = recvmsg(watcher->socket, &message, 0);
	if (length < 0)
		return false;
	folder[length] = '\0';
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_type != SCM_CREDENTIALS || (message.msg_flags & MSG_TRUNC))
		return true;
	memcpy(&sender, CMSG_DATA(header), sizeof sender);
	if (sender.uid == getuid() && folder[0] == '/')
		watch(watcher, sender.pid, folder);
	return true;
}

static void note_end(struct process *process, int64_t now_ns)
{
	process->has_ended = true;
	process->seal_by_ms = rs_job_clock_ms() + STATUS_LIMIT_MS;
	process->witness = (struct rs_witness){ RS_ENDING_VANISHED, .realtime_ns = now_ns };
}

static void note_status(struct process *process, int wait_status)
{
	bool signaled = WIFSIGNALED(wait_status);

	process->witness.ending = signaled ? RS_ENDING_SIGNALED : RS_ENDING_EXITED;
	process->witness.status = signaled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
	process->seal_by_ms = 0;
}

static void observe(struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };
	int wait_status = 0;

	if (process->pidfd < 0) {
		/* The moment is lost, so there is no witness, and the last heartbeat stands. */
		if (process->pid > 0 && kill(process->pid, 0) < 0 && errno == ESRCH)
			process->has_ended = true;
		return;
	}
	if (!process->has_ended && poll(&ended, 1, 0) > 0)
		note_end(process, rs_job_clock_ns(CLOCK_REALTIME));
	if (process->witness.ending == RS_ENDING_VANISHED &&
	    rs_pidfd_status(process->pidfd, process->pid, &wait_status))
		note_status(process, wait_status);
}

static void observe_all(struct rs_watcher *watcher)
{
	struct epoll_event events[64];

	/* Events only wake the caller: a node has so few ranks that we look at them all. */
	epoll_wait(watcher->epoll, events, RS_COUNT_OF(events), 0);
	for (int taken = 0; taken < 1024 && take_announcement(watcher);)
		taken++;
	RS_EACH(process, watcher->processes)
		observe(process);
}

static void hand_over(struct rs_watcher *watcher, bool everything)
{
	int64_t now_ms = rs_job_clock_ms();
	size_t kept = 0;

	RS_EACH(process, watcher->processes) {
		bool is_due = everything || (process->has_ended && now_ms >= process->seal_by_ms);
		bool was_seen = process->witness.ending != RS_ENDING_UNKNOWN;

		if (is_due && rs_clerk_seal(watcher->clerk, process->folder,
					    was_seen ? &process->witness : NULL))
			forget(process);
		else
			watcher->processes.items[kept++] = *process;
	}
	watcher->processes.count = kept;
}

void rs_watcher_update(struct rs_watcher *watcher)
{
	if (!watcher)
		return;
	observe_all(watcher);
	hand_over(watcher, false);
}

void rs_watcher_add_living(const struct rs_watcher *watcher, rs_family *family)
{
	if (!watcher)
		return;
	RS_EACH(process, watcher->processes)
		if (!process->has_ended)
			rs_family_add(family, process->pid);
}

void rs_watcher_finish(struct rs_watcher *watcher, pid_t job, int wait_status)
{
	int64_t deadline_ms = rs_job_clock_ms() + CLERK_LIMIT_MS;

	if (!watcher)
		return;
	observe_all(watcher);
	RS_EACH(process, watcher->processes) {
		if (process->pid != job)
			continue;
		if (process->witness.ending == RS_ENDING_UNKNOWN)
			note_end(process, rs_job_clock_ns(CLOCK_REALTIME));
		note_status(process, wait_status);
	}
	for (hand_over(watcher, true); watcher->processes.count && rs_job_clock_ms() < deadline_ms;
	     hand_over(watcher, true))
		poll(NULL, 0, 10);
}
