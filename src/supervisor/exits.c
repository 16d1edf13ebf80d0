#include "supervisor/exits.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "format/layout.h"
#include "supervisor/oom_kills.h"
#include "supervisor/pidfd.h"

enum {
	STATUS_LIMIT_MS = 1000, /* how long a parent gets to reap, which reveals the status */
	FINALIZER_LIMIT_MS = 1000
};

struct process {
	char *folder;
	pid_t pid; /* 0 when it lives in a namespace that we cannot see */
	int pidfd; /* or -1 */
	bool has_ended;
	int64_t finalize_by_ms;
	struct rs_oom_kills *oom_kills;
	struct rs_exit seen_exit; /* its ending is unknown unless we saw the end happen */
};

struct rs_exits {
	struct rs_finalizer *finalizer;
	struct rs_watchdog *watchdog;
	int socket, epoll;
	char name[48];
	RS_ARRAY(struct process) processes; /* those not yet handed to the finalizer */
};

static int listen_for_recorders(struct rs_exits *exits)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct epoll_event event = { .events = EPOLLIN };
	uint64_t chance = 0;
	int on = 1;

	if (getentropy(&chance, sizeof chance) < 0)
		return -errno;
	int length = snprintf(exits->name, sizeof exits->name, "ringside-%016" PRIx64, chance);
	memcpy(address.sun_path + 1, exits->name, (size_t)length);
	socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
	if (setsockopt(exits->socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) < 0 ||
	    bind(exits->socket, (struct sockaddr *)&address, size) < 0 ||
	    epoll_ctl(exits->epoll, EPOLL_CTL_ADD, exits->socket, &event) < 0)
		return -errno;
	return 0;
}

struct rs_exits *rs_exits_create(void)
{
	struct rs_exits *exits = RS_NEW(struct rs_exits, 1);

	exits->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	exits->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (exits->socket < 0 || exits->epoll < 0 || listen_for_recorders(exits)) {
		rs_exits_close(exits);
		return NULL;
	}
	return exits;
}

void rs_exits_report_to(struct rs_exits *exits, struct rs_finalizer *finalizer,
			struct rs_watchdog *watchdog)
{
	if (!exits)
		return;
	exits->finalizer = finalizer;
	exits->watchdog = watchdog;
}

static void forget(struct process *process)
{
	if (process->pidfd >= 0)
		close(process->pidfd);
	free(process->folder);
	free(process->oom_kills);
}

void rs_exits_close(struct rs_exits *exits)
{
	if (!exits)
		return;
	RS_EACH(process, exits->processes)
		forget(process);
	RS_CLEAR(exits->processes);
	if (exits->socket >= 0)
		close(exits->socket);
	if (exits->epoll >= 0)
		close(exits->epoll);
	free(exits);
}

const char *rs_exits_name(const struct rs_exits *exits)
{
	return exits->name;
}

int rs_exits_fd(const struct rs_exits *exits)
{
	return exits ? exits->epoll : -1;
}

static void watch(struct rs_exits *exits, pid_t pid, const char *folder)
{
	struct process process = { strdup(folder), pid, .pidfd = rs_pidfd_open(pid),
				   .oom_kills = rs_oom_kills_watch(pid) };
	/*
	 * On edges, as a dead process stays readable: once when it dies, again when it is reaped.
	 */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	rs_watchdog_add(exits->watchdog, folder);
	if (process.pidfd >= 0)
		epoll_ctl(exits->epoll, EPOLL_CTL_ADD, process.pidfd, &event);
	if (process.folder)
		*RS_PUSH(exits->processes) = process;
	else
		forget(&process);
}

/* Anyone on the node can write to an abstract socket, so only our own user is believed. */
static bool take_announcement(struct rs_exits *exits)
{
	char folder[PATH_MAX];
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct iovec part = { folder, sizeof folder - 1 };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof control };
	struct ucred sender;

	ssize_t length = recvmsg(exits->socket, &message, 0);
	if (length < 0)
		return false;
	folder[length] = '\0';
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_type != SCM_CREDENTIALS || (message.msg_flags & MSG_TRUNC))
		return true;
	memcpy(&sender, CMSG_DATA(header), sizeof sender);
	if (sender.uid == getuid() && folder[0] == '/')
		watch(exits, sender.pid, folder);
	return true;
}

static void note_end(struct process *process, int64_t now_ns)
{
	process->has_ended = true;
	process->finalize_by_ms = rs_now_ms() + STATUS_LIMIT_MS;
	process->seen_exit = (struct rs_exit){ RS_ENDING_VANISHED, .realtime_ns = now_ns };
}

static void note_status(struct process *process, int wait_status)
{
	bool signaled = WIFSIGNALED(wait_status);

	process->seen_exit.ending = signaled ? RS_ENDING_SIGNALED : RS_ENDING_EXITED;
	process->seen_exit.status = signaled ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
	if (signaled && WTERMSIG(wait_status) == SIGKILL &&
	    rs_oom_kills_just_rose(process->oom_kills))
		process->seen_exit.status |= RS_STATUS_OUT_OF_MEMORY;
	process->finalize_by_ms = 0;
}

static void observe(struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };
	int wait_status = 0;

	rs_oom_kills_update(process->oom_kills);
	if (process->pidfd < 0) {
		/* The moment is lost, so the last heartbeat stands. */
		if (process->pid > 0 && kill(process->pid, 0) < 0 && errno == ESRCH)
			process->has_ended = true;
		return;
	}
	if (!process->has_ended && poll(&ended, 1, 0) > 0)
		note_end(process, rs_now_ns(CLOCK_REALTIME));
	if (process->seen_exit.ending == RS_ENDING_VANISHED &&
	    rs_pidfd_status(process->pidfd, process->pid, &wait_status))
		note_status(process, wait_status);
}

static void observe_all(struct rs_exits *exits)
{
	struct epoll_event events[64];

	/* Events only wake the caller: a node has so few ranks that we look at them all. */
	epoll_wait(exits->epoll, events, RS_COUNT_OF(events), 0);
	for (int taken = 0; taken < 1024 && take_announcement(exits);)
		taken++;
	RS_EACH(process, exits->processes)
		observe(process);
}

static void hand_over(struct rs_exits *exits, bool everything)
{
	int64_t now_ms = rs_now_ms();
	size_t kept = 0;

	RS_EACH(process, exits->processes) {
		bool is_due =
			everything || (process->has_ended && now_ms >= process->finalize_by_ms);
		bool was_seen = process->seen_exit.ending != RS_ENDING_UNKNOWN;

		if (is_due && rs_finalizer_add(exits->finalizer, process->folder,
					       was_seen ? &process->seen_exit : NULL))
			forget(process);
		else
			exits->processes.items[kept++] = *process;
	}
	exits->processes.count = kept;
}

void rs_exits_update(struct rs_exits *exits)
{
	if (!exits)
		return;
	observe_all(exits);
	hand_over(exits, false);
}

void rs_exits_add_living(const struct rs_exits *exits, rs_process_tree *tree)
{
	if (!exits)
		return;
	RS_EACH(process, exits->processes)
		if (!process->has_ended)
			rs_process_tree_add(tree, process->pid);
}

void rs_exits_finish(struct rs_exits *exits, pid_t job, int wait_status)
{
	int64_t deadline_ms = rs_now_ms() + FINALIZER_LIMIT_MS;

	if (!exits)
		return;
	observe_all(exits);
	RS_EACH(process, exits->processes) {
		if (process->pid != job)
			continue;
		if (process->seen_exit.ending == RS_ENDING_UNKNOWN)
			note_end(process, rs_now_ns(CLOCK_REALTIME));
		note_status(process, wait_status);
	}
	for (hand_over(exits, true); exits->processes.count && rs_now_ms() < deadline_ms;
	     hand_over(exits, true))
		poll(NULL, 0, 10);
}
