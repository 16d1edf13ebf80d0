#include "cli/job/sentry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/job/clock.h"
#include "cli/job/family.h"
#include "cli/job/progress.h"
#include "cli/job/stack.h"
#include "export/text/diagnosis.h"
#include "format/machine.h"
#include "format/stored.h"
#include "import/import.h"

#define MS_NS INT64_C(1000000)
/* The wrappers of one job start at different times, on clocks that differ. */
#define SIBLING_SLACK_NS (60000 * MS_NS)

enum {
	POLL_MS = 200,
	REST_FOR_WORK = 4, /* a large job is polled less often */
	MOST_STACKS = 2
};

/* What every wrapper of the job needs to know. The one that judged leaves it in the folder. */
struct finding {
	uint32_t is_hang, is_busy, is_idle, suspect_count;
	struct suspect {
		int32_t rank, pid;
		int64_t pid_space; /* a host's name does not say whose process ids they are */
		char host[HOST_NAME_MAX + 1];
	} suspects[MOST_STACKS];
};

struct sentry {
	const struct rs_setup *setup;
	struct rs_progress progress;
	int64_t moved_ms;
	bool has_spoken;      /* of the present silence */
	bool was_idle;        /* and said so, with no progress seen since */
	struct rs_path claim; /* another wrapper's file, while we wait for its finding */
};

static int64_t pid_space_of(const struct rs_rank *rank)
{
	struct rs_stored stored;
	int64_t space =
		rs_stored_open(&stored, rank->path) ? 0 : rs_stored_number(&stored, "pid_space", 0);

	rs_stored_close(&stored);
	return space;
}

static void note_suspects(const struct rs_attempt *attempt, const struct rs_diagnosis *diagnosis,
			  struct finding *finding)
{
	RS_EACH(culprit, diagnosis->culprits) {
		const struct rs_rank *rank = rs_attempt_rank(attempt, *culprit);

		if (!rank || rank->ending != RS_ENDING_ALIVE || !rank->host ||
		    finding->suspect_count == MOST_STACKS)
			continue;
		struct suspect *suspect = &finding->suspects[finding->suspect_count++];
		suspect->rank = rank->rank;
		suspect->pid = rank->pid;
		suspect->pid_space = pid_space_of(rank);
		snprintf(suspect->host, sizeof suspect->host, "%s", rank->host);
	}
}

static bool has_live_rank(const struct rs_attempt *attempt)
{
	RS_EACH(rank, *attempt)
		if (rank->ending == RS_ENDING_ALIVE)
			return true;
	return false;
}

/* States stand still on a full disk while the job runs on, but the model has read the rings too. */
static bool has_just_called(const struct rs_attempt *attempt, int64_t patience_ns)
{
	int64_t now_ns = rs_job_clock_ns(CLOCK_REALTIME);

	RS_EACH(rank, *attempt) {
		int64_t called_ns = rank->ops.count
					    ? rank->ops.items[rank->ops.count - 1].enqueue_ns
					    : RS_NO_TIME;
		if (rank->ending == RS_ENDING_ALIVE &&
		    called_ns > rank->last_seen_ns - patience_ns &&
		    called_ns > now_ns - patience_ns && rank->last_seen_ns < now_ns + patience_ns)
			return true;
	}
	return false;
}

/* A job that has yet to communicate is `unknown` too, and must not be ended for it. */
static bool is_unexplained_wait(const struct rs_diagnosis *diagnosis)
{
	bool one_waits = diagnosis->blocked.count;

	RS_EACH(evidence, diagnosis->evidence)
		one_waits |= strcmp(evidence->kind, "wait") == 0;
	return diagnosis->verdict == RS_VERDICT_UNKNOWN && one_waits;
}

static void judge_model(const struct sentry *sentry, const struct rs_model *model,
			struct finding *finding)
{
	int64_t timeout_ns = sentry->setup->hang_timeout_ms * MS_NS;
	/* A rank's wait is known only up to its last heartbeat, so it looks a little shorter. */
	int64_t patience_ns = timeout_ns / 2;
	struct rs_attempt attempt = rs_model_last_attempt(model);
	struct rs_diagnosis diagnosis;
	struct rs_error unheard;

	finding->is_busy = has_just_called(&attempt, patience_ns);
	if (finding->is_busy || !has_live_rank(&attempt))
		return;
	rs_diagnose(model, patience_ns, &diagnosis);
	finding->is_hang =
		rs_verdict_is_fault(diagnosis.verdict) || is_unexplained_wait(&diagnosis);
	finding->is_idle = !finding->is_hang;
	if (finding->is_hang || !sentry->was_idle)
		rs_cli_say("no communication has progressed for %s%s",
			   rs_human_ns((double)timeout_ns).text,
			   finding->is_hang
				   ? ":"
				   : ", but no rank waits: all are idle or busy outside it");
	if (finding->is_hang) {
		struct rs_out *out = rs_out_stderr();

		rs_diagnosis_write_text(out, model, &diagnosis);
		rs_out_close(out, &unheard);
		note_suspects(&attempt, &diagnosis, finding);
	}
	rs_diagnosis_fini(&diagnosis);
}

static void judge(const struct sentry *sentry, struct finding *finding)
{
	size_t count = sentry->progress.marks.count;
	const char **folders = RS_NEW(const char *, count);
	struct rs_model *model = NULL;
	struct rs_error error;

	for (size_t i = 0; i < count; i++)
		folders[i] = sentry->progress.marks.items[i].folder;
	if (rs_import_recordings(folders, count, &model, &error))
		rs_cli_say("warning: cannot tell whether the job hangs: %s", error.message);
	else
		judge_model(sentry, model, finding);
	rs_model_close(model);
	free(folders);
}

static void act_on(const struct finding *finding, bool is_own)
{
	for (size_t i = 0; i < RS_MIN(finding->suspect_count, MOST_STACKS); i++) {
		const struct suspect *suspect = &finding->suspects[i];

		if (suspect->pid_space == rs_machine_pid_space() &&
		    rs_process_descends_from(suspect->pid, getppid()))
			rs_stack_print(suspect->rank, suspect->pid);
		else if (is_own)
			rs_cli_say("for rank %d's Python stack, on %s: py-spy dump --pid %d",
				   suspect->rank, suspect->host, suspect->pid);
	}
	if (finding->is_hang)
		send(STDERR_FILENO, "", 1, MSG_NOSIGNAL);
}

static void start_over(struct sentry *sentry)
{
	sentry->moved_ms = rs_job_clock_ms();
	sentry->has_spoken = false;
	sentry->claim.text[0] = '\0';
}

/* A job that was not hung is looked at again, as on a full disk no state would show it moving. */
static void look_again_unless_hung(struct sentry *sentry, const struct finding *finding)
{
	sentry->was_idle |= finding->is_idle != 0;
	if (finding->is_busy || finding->is_idle)
		start_over(sentry);
}

/* Of the wrappers that share a folder, the first to make the file judges for all. */
static void speak(struct sentry *sentry)
{
	struct finding finding;
	struct rs_path path = rs_path_of("%s/.hang-%016" PRIx64, sentry->setup->folder,
					 rs_progress_point(&sentry->progress) + sentry->was_idle);
	int claim = -1;

	if (sentry->setup->launch.has_siblings) {
		claim = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (claim < 0 && errno == EEXIST) {
			sentry->claim = path;
			return;
		}
	}
	memset(&finding, 0, sizeof finding);
	judge(sentry, &finding);
	if (claim >= 0) {
		/* With the file gone, the others judge for themselves. */
		if (finding.is_busy || (finding.is_idle && sentry->was_idle) ||
		    rs_file_write_at(claim, &finding, sizeof finding, 0))
			unlink(path.text);
		close(claim);
	}
	look_again_unless_hung(sentry, &finding);
	act_on(&finding, true);
}

static void follow_claim(struct sentry *sentry)
{
	struct rs_buffer file = { 0 };
	int err = rs_file_read(sentry->claim.text, &file);

	if (err == -ENOENT) {
		start_over(sentry);
	} else if (!err && file.length == sizeof(struct finding)) {
		sentry->claim.text[0] = '\0';
		look_again_unless_hung(sentry, (const void *)file.bytes);
		act_on((const void *)file.bytes, false);
	}
	rs_buffer_fini(&file);
}

static void look(struct sentry *sentry)
{
	int64_t began_ms = rs_job_clock_ms();

	/* First, as the wrapper that judged may be ending its ranks, which moves the others. */
	if (sentry->claim.text[0])
		follow_claim(sentry);
	if (rs_progress_poll(&sentry->progress)) {
		sentry->was_idle = false;
		start_over(sentry);
	} else if (sentry->progress.marks.count && !sentry->has_spoken &&
		   began_ms - sentry->moved_ms >= sentry->setup->hang_timeout_ms) {
		sentry->has_spoken = true;
		speak(sentry);
	}
}

void rs_sentry_watch(const struct rs_setup *setup)
{
	struct sentry sentry = { setup, { setup->folder, rs_job_clock_ns(CLOCK_REALTIME) } };
	struct pollfd parent = { .fd = STDERR_FILENO };

	signal(SIGCHLD, SIG_DFL); /* or py-spy's status is lost */
	if (setup->launch.has_siblings)
		sentry.progress.since_ns -= SIBLING_SLACK_NS;
	for (int64_t rest_ms = POLL_MS; poll(&parent, 1, (int)rest_ms) == 0;) {
		int64_t began_ms = rs_job_clock_ms();
		bool had_spoken = sentry.has_spoken;

		look(&sentry);
		int64_t work_ms =
			had_spoken == sentry.has_spoken ? rs_job_clock_ms() - began_ms : 0;
		rest_ms = RS_MAX(POLL_MS, RS_MIN(work_ms * REST_FOR_WORK, 5 * POLL_MS));
	}
	rs_progress_fini(&sentry.progress);
}

/* The sentry sends text, and a zero byte when it has said all about a hang. */
bool rs_sentry_relay(struct rs_aide *sentry)
{
	char text[RS_AIDE_PACKET_BYTES];
	bool found_hang = false;

	for (ssize_t length;
	     sentry->socket >= 0 &&
	     (length = recv(sentry->socket, text, sizeof text, MSG_DONTWAIT)) > 0;) {
		if (length == 1 && !text[0])
			found_hang = true;
		else
			fwrite(text, 1, (size_t)length, stderr);
	}
	return found_hang;
}
