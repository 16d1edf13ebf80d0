#include "supervisor/hang_check.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/stacks.h"
#include "export/text/diagnosis.h"
#include "export/text/message.h"
#include "import/import.h"
#include "store/files.h"
#include "supervisor/helper.h"
#include "supervisor/progress.h"

#define MS_NS INT64_C(1000000)
/* The wrappers of one job start at different times, on clocks that differ. */
#define SIBLING_SLACK_NS (60000 * MS_NS)

enum {
	POLL_MS = 200,
	CONFIRM_MS = 700,  /* for each process to write another state */
	REST_FOR_WORK = 4, /* a large job is polled less often */
};

/* What every wrapper of the job needs to know. The one that judged leaves it in the folder. */
struct finding {
	uint32_t is_hang, may_kill, is_busy, is_idle;
};

struct watchdog {
	const struct rs_setup *setup;
	struct rs_progress progress;
	struct rs_tails *tails;
	int64_t moved_ms; /* or when it was last judged */
	int64_t progress_ms;
	bool has_spoken;      /* of the present silence */
	bool was_idle;        /* and said so, with no progress seen since */
	struct rs_path claim; /* another wrapper's file, while we wait for its finding */
};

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
	int64_t now_ns = rs_now_ns(CLOCK_REALTIME);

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

/* Why the evidence of a hang is not enough to end the job, or NULL. */
static const char *find_doubt(const struct watchdog *watchdog, const struct rs_model *model,
			      const struct rs_attempt *attempt)
{
	bool has_own = false, has_communicated = false;

	RS_EACH(mark, watchdog->progress.marks)
		has_own |= mark->is_own;
	if (!has_own)
		return "none of these ranks is known to run under this command; pass "
		       "RINGSIDE_WATCHER on to them";
	RS_EACH(rank, model->ranks) {
		if (rank->ending == RS_ENDING_ALIVE && rank->attempt != attempt->number)
			return "several jobs run in its folder; give each its own";
		RS_EACH(op, rank->ops)
			has_communicated |=
				rank->attempt == attempt->number && op->state == RS_DONE;
	}
	if (has_communicated && attempt->count < (size_t)attempt->world_size)
		return "the ranks that have no data here may be at work; use a folder that all "
		       "nodes share";
	return NULL;
}

/* A job that was suspended, or whose states were slow to come, moves again within moments. */
static bool stays_quiet(struct watchdog *watchdog)
{
	poll(NULL, 0, CONFIRM_MS);
	return !rs_progress_poll(&watchdog->progress);
}

static void print_diagnosis(const struct rs_model *model, const struct rs_diagnosis *diagnosis)
{
	struct rs_out *out = rs_out_stderr();
	struct rs_error unheard;

	if (diagnosis->verdict == RS_VERDICT_HEALTHY)
		rs_stacks_write_text(out, &diagnosis->stacks, true);
	else
		rs_diagnosis_write_text(out, model, diagnosis);
	rs_out_close(out, &unheard);
}

static bool is_past_stuck_limit(const struct watchdog *watchdog)
{
	int64_t limit_ms = watchdog->setup->stuck_timeout_ms;

	return limit_ms && rs_now_ms() - watchdog->progress_ms >= limit_ms;
}

static void tell_of_hang(const struct watchdog *watchdog, const struct rs_model *model,
			 const struct rs_diagnosis *diagnosis, struct finding *finding)
{
	struct rs_attempt attempt = rs_model_last_attempt(model);
	const char *doubt = find_doubt(watchdog, model, &attempt);

	print_diagnosis(model, diagnosis);
	finding->may_kill = !doubt;
	if (doubt && watchdog->setup->kills_on_hang)
		rs_message("the job is not ended, as %s", doubt);
}

static void judge_model(struct watchdog *watchdog, const struct rs_model *model,
			struct finding *finding)
{
	int64_t timeout_ns = watchdog->setup->hang_timeout_ms * MS_NS;
	/* A rank's wait is known only up to its last heartbeat, so it looks a little shorter. */
	int64_t patience_ns = timeout_ns / 2;
	struct rs_attempt attempt = rs_model_last_attempt(model);
	struct rs_diagnosis diagnosis;

	finding->is_busy = has_just_called(&attempt, patience_ns);
	if (finding->is_busy || !has_live_rank(&attempt))
		return;
	rs_diagnose(model, patience_ns, &diagnosis);
	bool is_overdue = !diagnosis.has_waiting_rank && is_past_stuck_limit(watchdog);
	finding->is_idle = !diagnosis.has_waiting_rank && !is_overdue;
	finding->is_hang = !finding->is_idle && stays_quiet(watchdog);
	finding->is_busy = !finding->is_idle && !finding->is_hang;
	if (finding->is_hang || (finding->is_idle && !watchdog->was_idle))
		rs_message(
			"no communication has progressed for %s%s",
			rs_human_ns((double)(is_overdue ? watchdog->setup->stuck_timeout_ms * MS_NS
							: timeout_ns))
				.text,
			finding->is_hang ? ":"
					 : ", but no rank waits: all are idle or busy outside it");
	if (finding->is_hang)
		tell_of_hang(watchdog, model, &diagnosis, finding);
	else if (finding->is_idle && !watchdog->was_idle && diagnosis.stacks.count)
		print_diagnosis(model, &diagnosis);
	rs_diagnosis_fini(&diagnosis);
}

static void judge(struct watchdog *watchdog, struct finding *finding)
{
	struct rs_import_options options = { .takes_only_recordings = true,
					     .tails = watchdog->tails };
	RS_ARRAY(const char *) folders = { 0 };
	struct rs_model *model = NULL;
	struct rs_error error;

	RS_EACH(mark, watchdog->progress.marks)
		if (rs_progress_includes(&watchdog->progress, mark) && !access(mark->folder, F_OK))
			*RS_PUSH(folders) = mark->folder;
	if (folders.count && rs_import(folders.items, folders.count, &options, &model, &error))
		rs_message("warning: cannot tell whether the job hangs: %s", error.message);
	else if (model)
		judge_model(watchdog, model, finding);
	rs_model_close(model);
	RS_CLEAR(folders);
}

static void send_signal_byte(enum rs_hang_check_byte byte)
{
	send(STDERR_FILENO, &(char){ (char)byte }, 1, MSG_NOSIGNAL);
}

static void act_on(const struct finding *finding)
{
	if (finding->may_kill)
		send_signal_byte(RS_HANG_CHECK_MAY_KILL);
}

static void start_over(struct watchdog *watchdog)
{
	watchdog->moved_ms = rs_now_ms();
	watchdog->has_spoken = false;
	watchdog->claim.text[0] = '\0';
}

/* A job that was not hung is looked at again, as on a full disk no state would show it moving. */
static void look_again_unless_hung(struct watchdog *watchdog, const struct finding *finding)
{
	watchdog->was_idle |= finding->is_idle != 0;
	if (finding->is_busy)
		watchdog->progress_ms = rs_now_ms();
	if (finding->is_busy || finding->is_idle)
		start_over(watchdog);
}

/* Of the wrappers that share a folder, the first to make the file judges for all. */
static void judge_once(struct watchdog *watchdog)
{
	struct finding finding;
	struct rs_path path =
		rs_path_of("%s/.hang-%016" PRIx64, watchdog->setup->folder,
			   rs_progress_point(&watchdog->progress) + watchdog->was_idle);
	int claim = -1;

	if (watchdog->setup->launch.has_siblings) {
		claim = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (claim < 0 && errno == EEXIST) {
			watchdog->claim = path;
			return;
		}
	}
	memset(&finding, 0, sizeof finding);
	judge(watchdog, &finding);
	if (claim >= 0) {
		/* With the file gone, the others judge for themselves. */
		if (finding.is_busy || (finding.is_idle && watchdog->was_idle) ||
		    rs_file_write_at(claim, &finding, sizeof finding, 0))
			unlink(path.text);
		close(claim);
	}
	look_again_unless_hung(watchdog, &finding);
	act_on(&finding);
}

static void follow_claim(struct watchdog *watchdog)
{
	struct rs_buffer file = { 0 };
	int err = rs_file_read(watchdog->claim.text, &file);

	if (err == -ENOENT) {
		start_over(watchdog);
	} else if (!err && file.length == sizeof(struct finding)) {
		watchdog->claim.text[0] = '\0';
		look_again_unless_hung(watchdog, (const void *)file.bytes);
		act_on((const void *)file.bytes);
	}
	rs_buffer_fini(&file);
}

static void look(struct watchdog *watchdog)
{
	int64_t began_ms = rs_now_ms();

	/* First, as the wrapper that judged may be ending its ranks, which moves the others. */
	if (watchdog->claim.text[0])
		follow_claim(watchdog);
	if (rs_progress_poll(&watchdog->progress)) {
		watchdog->was_idle = false;
		watchdog->progress_ms = began_ms;
		start_over(watchdog);
	} else if (watchdog->progress.marks.count && !watchdog->has_spoken &&
		   began_ms - watchdog->moved_ms >= watchdog->setup->hang_timeout_ms) {
		watchdog->has_spoken = true;
		judge_once(watchdog);
	}
}

/* Sleeps, and takes the folders that `run` announces meanwhile. False once `run` has gone. */
static bool rest(struct watchdog *watchdog, int64_t ms)
{
	char folder[PATH_MAX];
	ssize_t length;

	poll(&(struct pollfd){ .fd = STDERR_FILENO }, 1, (int)ms);
	while ((length = recv(STDERR_FILENO, folder, sizeof folder - 1, MSG_DONTWAIT)) > 0) {
		folder[length] = 0;
		rs_progress_add(&watchdog->progress, folder);
	}
	return length && errno == EAGAIN;
}

void rs_hang_check_run(const struct rs_setup *setup)
{
	struct watchdog watchdog = { setup,
				     { setup, rs_now_ns(CLOCK_REALTIME) },
				     rs_tails_create(RS_HELPER_TAIL_ENTRIES) };

	if (setup->launch.has_siblings)
		watchdog.progress.since_ns -= SIBLING_SLACK_NS;
	for (int64_t rest_ms = POLL_MS; rest(&watchdog, rest_ms);) {
		int64_t began_ms = rs_now_ms();
		bool had_spoken = watchdog.has_spoken;

		look(&watchdog);
		send_signal_byte(RS_HANG_CHECK_ALIVE);
		int64_t work_ms = had_spoken == watchdog.has_spoken ? rs_now_ms() - began_ms : 0;
		rest_ms = RS_MAX(POLL_MS, RS_MIN(work_ms * REST_FOR_WORK, 5 * POLL_MS));
	}
	rs_progress_fini(&watchdog.progress);
	rs_tails_close(watchdog.tails);
}
