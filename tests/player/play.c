/* ringside-play - plays a real job's NCCL callbacks into a profiler plugin, with no GPU. */
#include <getopt.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tape.h"

#define SECOND_NS 1000000000LL
#define HANG_NS (4 * SECOND_NS)      /* how long the recorded jobs were left hanging */
#define HEARTBEAT_NS (SECOND_NS / 4) /* long enough for the recorder to beat */
#define MAX_RANKS 64

static const char usage[] =
	"usage: ringside-play [--virtual] [--one-thread] [--interface N] [--killed RANK] CASE_DIR\n"
	"Plays CASE_DIR/rank*.tape.gz into $NCCL_PROFILER_PLUGIN, one process a rank.\n"
	"  --virtual      take no time: the clocks show the tape's time\n"
	"  --one-thread   make every callback on the same thread\n"
	"  --interface N  the plugin interface to use, 1 to 7 (default 5)\n"
	"  --killed RANK  this rank dies at its last line, before the others";

static struct {
	bool is_virtual, one_thread;
	int interface;
	const char *killed;
	int64_t shift_ns; /* from the tape's time to the clock's */
	int64_t boot_ns;  /* the tape's time at which the virtual monotonic clock was 0 */
} options = { .interface = 5 };

/* What a handle on the tape stands for. */
struct played {
	const struct tape_line *line;
	struct fake_comm comm;
	void *handle;
};

static struct tape tapes[MAX_RANKS];
static const struct tape *playing;
static struct played *played;
static size_t next_line;
static sem_t turns[TAPE_MAX_THREADS]; /* one thread plays at a time, to keep the tape's order */
static _Atomic int64_t virtual_ns;

/* Stands in for libc's, in the plugin too. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
FAKE_EXPORT int clock_gettime(clockid_t clock, struct timespec *now)
{
	int64_t ns = virtual_ns;
	bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
	bool is_cpu =
		clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;

	if (!ns || is_cpu)
		return (int)syscall(SYS_clock_gettime, clock, now);
	ns -= is_wall ? 0 : options.boot_ns;
	*now = (struct timespec){ ns / SECOND_NS, ns % SECOND_NS };
	return 0;
}

static void wait_until(int64_t tape_ns)
{
	if (options.is_virtual)
		virtual_ns = tape_ns;
	else
		fake_sleep_ns(tape_ns + options.shift_ns - fake_now_ns());
}

static uint64_t shift_gpu_time(uint64_t ns)
{
	return ns ? ns + (uint64_t)options.shift_ns : 0;
}

static void play_start(const struct tape_line *line)
{
	struct fake_event event = line->event;

	event.parent = played[line->parent].handle;
	event.group = played[line->group].handle;
	event.gpu_ns = shift_gpu_time(event.gpu_ns);
	event.pid = getpid();
	played[line->id].line = line;
	played[line->id].handle = fake_start(&played[line->context].comm, &event);
}

/* Old interfaces also report a finished step on its transfer. */
static void play_stop(const struct played *event)
{
	fake_stop(event->handle);
	if (!event->line || event->line->event.type != FAKE_PROXY_STEP)
		return;
	const struct played *transfer = &played[event->line->parent];
	if (transfer->line)
		fake_state(transfer->handle,
			   transfer->line->event.sends ? FAKE_SEND_DONE : FAKE_RECV_DONE,
			   (uint64_t)event->line->event.step + 1);
}

static void play_line(const struct tape_line *line)
{
	/* Nobody needs to sit through the seconds that NCCL took to shut down. */
	if (line->verb != TAPE_FINALIZE || options.is_virtual)
		wait_until(line->at_ns);
	switch (line->verb) {
	case TAPE_INIT:
		played[line->context].comm = line->comm;
		fake_init(&played[line->context].comm);
		break;
	case TAPE_START:
		play_start(line);
		break;
	case TAPE_STATE:
		fake_state(played[line->id].handle, line->state,
			   line->state == FAKE_KERNEL_STOP ? shift_gpu_time(line->argument)
							   : line->argument);
		break;
	case TAPE_STOP:
		play_stop(&played[line->id]);
		break;
	case TAPE_FINALIZE:
		fake_finalize(&played[line->context].comm);
		break;
	}
}

/* Whose turn it is. At the end of the tape it is the main thread's. */
static sem_t *next_turn(void)
{
	bool is_over = next_line == playing->count;

	return &turns[is_over || options.one_thread ? 0 : playing->lines[next_line].thread];
}

/* Returns only on the main thread. */
static void *take_turns(void *turn)
{
	for (;;) {
		while (sem_wait(turn))
			continue;
		while (next_line < playing->count && next_turn() == turn)
			play_line(&playing->lines[next_line++]);
		if (next_turn() == turn)
			return NULL;
		sem_post(next_turn());
	}
}

static _Noreturn void die_at(int64_t tape_ns)
{
	wait_until(tape_ns);
	if (options.is_virtual)
		fake_sleep_ns(HEARTBEAT_NS);
	raise(SIGKILL);
	abort();
}

static _Noreturn void play_rank(const struct tape *tape, int64_t job_end_ns)
{
	pthread_t thread;

	setenv("RANK", tape->rank, 1);
	setenv("WORLD_SIZE", tape->world_size, 1);
	setenv("LOCAL_RANK", "0", 1);
	setenv("NCCL_HOSTID", tape->host, 1);
	if (options.is_virtual) {
		setenv("RINGSIDE_CLOCK", "system", 1);
		wait_until(tape->lines->at_ns);
	}
	fake_load(NULL, options.interface);
	playing = tape;
	played = calloc(tape->count + 1, sizeof(*played));
	if (!played)
		fake_fail("out of memory");
	for (int i = 0; i < tape->threads; i++)
		if (sem_init(&turns[i], 0, i == 0) ||
		    (i && pthread_create(&thread, NULL, take_turns, &turns[i])))
			fake_fail("cannot start a thread");
	take_turns(turns);
	if (options.killed && !strcmp(options.killed, tape->rank))
		die_at(tape->lines[tape->count - 1].at_ns);
	if (!tape->finalizes)
		die_at(job_end_ns + HANG_NS);
	exit(0);
}

static const char *parse_options(int argc, char **argv)
{
	static const struct option flags[] = { { "virtual", no_argument, NULL, 'v' },
					       { "one-thread", no_argument, NULL, 'o' },
					       { "interface", required_argument, NULL, 'i' },
					       { "killed", required_argument, NULL, 'k' },
					       { 0 } };

	for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
		if (flag == 'v')
			options.is_virtual = true;
		else if (flag == 'o')
			options.one_thread = true;
		else if (flag == 'i')
			options.interface = (int)strtol(optarg, NULL, 10);
		else if (flag == 'k')
			options.killed = optarg;
		else
			fake_fail("%s", usage);
	}
	if (optind != argc - 1)
		fake_fail("%s", usage);
	return argv[optind];
}

static size_t read_tapes(const char *folder)
{
	char pattern[4096];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/rank*.tape*", folder);
	if (glob(pattern, 0, NULL, &found) || found.gl_pathc > MAX_RANKS)
		fake_fail("expected 1 to %d files named %s", MAX_RANKS, pattern);
	size_t count = found.gl_pathc;
	for (size_t i = 0; i < count; i++)
		tape_read(found.gl_pathv[i], &tapes[i]);
	globfree(&found);
	return count;
}

int main(int argc, char **argv)
{
	size_t ranks = read_tapes(parse_options(argc, argv));
	int64_t first_ns = INT64_MAX, last_ns = 0;
	int worst = 0;

	for (const struct tape *tape = tapes; tape < tapes + ranks; tape++)
		for (const struct tape_line *line = tape->lines; line < tape->lines + tape->count;
		     line++) {
			if (line->verb == TAPE_START && line->at_ns < first_ns)
				first_ns = line->at_ns;
			if (line->at_ns > last_ns)
				last_ns = line->at_ns;
		}
	options.boot_ns = first_ns - 3600 * SECOND_NS;
	options.shift_ns = options.is_virtual ? 0 : fake_now_ns() + SECOND_NS / 2 - first_ns;
	for (size_t i = 0; i < ranks; i++) {
		pid_t child = fork();

		if (child < 0)
			fake_fail("cannot start rank %s", tapes[i].rank);
		if (!child)
			play_rank(&tapes[i], last_ns);
	}
	for (int status; wait(&status) > 0;) {
		int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);

		/* A crash must not hide behind the kill that ends a hung job. */
		if (code && (!worst || worst == 128 + SIGKILL))
			worst = code;
	}
	return worst;
}
