#include "cli/live/follower.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/import.h"

enum {
	REST_FOR_WORK = 3, /* a large job is read less often */
	LONGEST_EXTRA_REST_MS = 10000,
	TICK_MS = 1000,
};

bool rs_follower_init(struct rs_follower *follower, const struct rs_arguments *arguments,
		      const char *every)
{
	char *end = NULL;
	double seconds = every ? strtod(every, &end) : 1;

	if ((end && *end) || !(seconds >= 0.1 && seconds <= 86400)) {
		rs_cli_misuse(arguments->verb, "--every takes seconds, from 0.1 to 86400, not '%s'",
			      every);
		return false;
	}
	*follower = (struct rs_follower){
		.paths = arguments->operands,
		.path_count = arguments->operand_count,
		.period_ms = (int64_t)(seconds * 1000),
		.tails = rs_tails_create(1 << 19),
		.done = -1,
		.signals = -1,
	};
	return true;
}

static void read_next(struct rs_follower *follower)
{
	struct rs_sight *sight = &follower->next;

	*sight = (struct rs_sight){ 0 };
	sight->err = rs_import(follower->paths, follower->path_count,
			       &(struct rs_import_options){ .tails = follower->tails },
			       &sight->model, &sight->error);
	if (sight->err)
		return;
	rs_live_totals_add(&follower->totals, sight->model);
	rs_live_init(&sight->live, sight->model);
}

static void close_sight(struct rs_sight *sight)
{
	rs_live_fini(&sight->live);
	rs_model_close(sight->model);
}

static void take_next(struct rs_follower *follower)
{
	close_sight(&follower->sight);
	follower->sight = follower->next;
}

void rs_follower_look(struct rs_follower *follower)
{
	read_next(follower);
	take_next(follower);
}

void rs_follower_fini(struct rs_follower *follower)
{
	if (follower->is_reading)
		return;
	close_sight(&follower->sight);
	rs_live_totals_fini(&follower->totals);
	rs_tails_close(follower->tails);
	if (follower->done >= 0)
		close(follower->done);
	if (follower->signals >= 0)
		close(follower->signals);
}

static int catch_signals(const int *signals)
{
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (; *signals; signals++)
		if (!sigaction(*signals, NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, *signals);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

bool rs_follower_start(struct rs_follower *follower, const int *signals)
{
	follower->done = eventfd(0, EFD_CLOEXEC);
	follower->signals = catch_signals(signals);
	if (follower->done < 0 || follower->signals < 0)
		rs_message("cannot wait for signals: %s", strerror(errno));
	return follower->done >= 0 && follower->signals >= 0;
}

static void *read_and_tell(void *context)
{
	struct rs_follower *follower = context;

	read_next(follower);
	eventfd_write(follower->done, 1);
	return NULL;
}

static int end_reading(struct rs_follower *follower)
{
	int64_t took_ms = rs_now_ms() - follower->began_ms;

	follower->is_reading = false;
	follower->due_ms = follower->began_ms +
			   RS_MAX(follower->period_ms,
				  took_ms + RS_MIN(took_ms * REST_FOR_WORK, LONGEST_EXTRA_REST_MS));
	take_next(follower);
	return RS_FOLLOWER_SIGHT;
}

static int take_event(struct rs_follower *follower, const struct pollfd *files)
{
	struct signalfd_siginfo info;
	eventfd_t count;

	if (files[0].revents && read(follower->signals, &info, sizeof info) == sizeof info)
		return (int)info.ssi_signo;
	if (!files[1].revents)
		return RS_FOLLOWER_INPUT;
	eventfd_read(follower->done, &count);
	pthread_join(follower->thread, NULL);
	return end_reading(follower);
}

int rs_follower_wait(struct rs_follower *follower, int input)
{
	struct pollfd files[] = { { follower->signals, POLLIN },
				  { follower->done, POLLIN },
				  { input, POLLIN } };

	for (;;) {
		int64_t now_ms = rs_now_ms();

		if (!follower->is_reading && now_ms >= follower->due_ms) {
			follower->began_ms = now_ms;
			follower->is_reading = true;
			if (pthread_create(&follower->thread, NULL, read_and_tell, follower)) {
				read_next(follower);
				return end_reading(follower);
			}
		}
		if (poll(files, RS_COUNT_OF(files),
			 follower->is_reading ? TICK_MS : (int)(follower->due_ms - now_ms)) > 0)
			return take_event(follower, files);
		if (follower->is_reading)
			return RS_FOLLOWER_TICK;
	}
}

char *rs_follower_explain(const struct rs_follower *follower)
{
	const struct rs_sight *sight = &follower->sight;
	struct rs_text text = { 0 };

	if (sight->err == -ENODATA)
		rs_text_add(&text,
			    "%s: nothing has been recorded here yet; ranks appear once they begin "
			    "to communicate under `ringside run -o DIR`",
			    follower->paths[0]);
	else
		rs_text_add(&text, "%s", sight->error.message);
	return rs_text_take(&text);
}
