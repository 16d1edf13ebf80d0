/*
 * ringside-job - a synthetic NCCL process, scripted by its arguments: STEP or STEP=VALUE, in order.
 * The tables at the end list the steps. The plugin is $NCCL_PROFILER_PLUGIN.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_nccl.h"

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))

enum {
	MAX_COMMS = 20000,
	MAX_THREADS = 256,
	MAX_GROUP = 256
};

static long interface = 5, size = 2, rank, first_id = 0x5700, gpu_ahead_ms;
static long channels = 4, elements = 256, growth, rate, threads = 1, tree, fork_every;
static struct fake_comm comms[MAX_COMMS];
static long comm_count, ops_each;
static _Atomic uint64_t uncounted, *finished = &uncounted;
static char **script; /* the steps still to run */

static struct fake_comm *last_comm(void)
{
	if (!comm_count)
		fake_fail("make a communicator first, with comms=1");
	return &comms[comm_count - 1];
}

static struct fake_event next_call(const struct fake_comm *comm)
{
	struct fake_event call =
		fake_all_reduce((uint64_t)elements + (uint64_t)growth * comm->seq, (int)channels);

	call.algo = tree ? "TREE" : call.algo;
	return call;
}

static void all_reduce(struct fake_comm *comm, bool finishes)
{
	struct fake_event call = next_call(comm);
	void *handle;

	fake_enqueue(comm, &call, 1, &handle);
	fake_run(comm, handle, call.channels, finishes);
	*finished += finishes;
}

static void make_comms(long count)
{
	if (!fake_plugin())
		fake_load(NULL, (int)interface);
	if (count > MAX_COMMS - comm_count)
		fake_fail("at most %d communicators", MAX_COMMS);
	for (; count > 0; count--, comm_count++) {
		comms[comm_count] = (struct fake_comm){ .id = (uint64_t)first_id++,
							.nodes = 1,
							.size = (int)size,
							.rank = (int)rank,
							.gpu_ahead_ns = gpu_ahead_ms * 1000000 };
		fake_init(&comms[comm_count]);
	}
}

static void await_child(pid_t child)
{
	int status;

	if (child < 0 || waitpid(child, &status, 0) != child || status)
		fake_fail("the forked child failed");
}

/* The child tries its parent's communicator, and then one of its own. */
static void fork_amid_work(struct fake_comm *inherited)
{
	struct fake_comm own = { .id = 1, .nodes = 1, .size = 1 };

	for (int i = 0; i < 20; i++) { /* so that other threads fork while this holds locks */
		fake_init(&own);
		fake_finalize(&own);
	}
	pid_t child = fork();
	if (child) {
		await_child(child);
		return;
	}
	alarm(30);
	finished = &uncounted;
	all_reduce(inherited, true);
	fake_init(&own);
	all_reduce(inherited, true);
	all_reduce(&own, true);
	exit(0);
}

/* Thread t goes round the communicators t, t + threads, and so on. */
static void *issue(void *first)
{
	struct fake_comm *comm = first;
	int64_t began_ns = fake_now_ns();

	for (long i = 0; i < ops_each; i++) {
		if (rate)
			fake_sleep_ns(began_ns + i * 1000000000 / rate - fake_now_ns());
		all_reduce(comm, true);
		if (fork_every && i % fork_every == 0)
			fork_amid_work(comm);
		comm = last_comm() - comm < threads ? first : comm + threads;
	}
	return NULL;
}

static void run_ops(long count)
{
	pthread_t workers[MAX_THREADS];
	long started = threads;

	if (started > comm_count || started > MAX_THREADS)
		fake_fail("each thread needs a communicator");
	ops_each = count;
	for (long i = 1; i < started; i++)
		if (pthread_create(&workers[i], NULL, issue, &comms[i]))
			fake_fail("cannot start a thread");
	issue(comms);
	for (long i = 1; i < started; i++)
		pthread_join(workers[i], NULL);
}

static void run_group(long count)
{
	struct fake_event calls[MAX_GROUP] = { 0 };
	void *handles[MAX_GROUP];

	if (count < 1 || count > MAX_GROUP)
		fake_fail("a group has 1 to %d calls", MAX_GROUP);
	for (long i = 0; i < count; i++)
		calls[i] = fake_all_reduce((uint64_t)(elements + i), (int)channels);
	fake_enqueue(last_comm(), calls, (int)count, handles);
	for (long i = 0; i < count; i++)
		fake_run(last_comm(), handles[i], (int)channels, true);
}

static void run_copy_engine(long count)
{
	struct fake_event call = fake_all_reduce((uint64_t)elements, 0);
	void *handle;

	call.type = FAKE_CE_COLL;
	call.func = "AllGather";
	for (; call.seq < (uint64_t)count; call.seq++)
		fake_enqueue(last_comm(), &call, 1, &handle);
}

static void hang(long queued_behind)
{
	all_reduce(last_comm(), false);
	for (long i = 0; i < queued_behind; i++) {
		struct fake_event call = next_call(last_comm());
		void *handle;

		fake_enqueue(last_comm(), &call, 1, &handle);
	}
}

/* The kernel's end is reported at once, and its transfer ends so much later; never if negative. */
static void outlast_kernel(long ms)
{
	struct fake_event call = next_call(last_comm());
	void *handle;

	fake_enqueue(last_comm(), &call, 1, &handle);
	struct fake_event receive = { FAKE_PROXY_OP, handle, .pid = getpid(), .steps = 1,
				      .peer = !rank };
	void *transfer = fake_start(last_comm(), &receive);
	fake_state(transfer, FAKE_IN_PROGRESS, 0);
	fake_run(last_comm(), handle, call.channels, true);
	if (ms < 0)
		return;
	fake_sleep_ns(ms * 1000000);
	fake_stop(transfer);
}

static void finalize(long unused)
{
	(void)unused;
	while (comm_count)
		fake_finalize(&comms[--comm_count]);
}

static void fork_steps(long count)
{
	pid_t child = fork();

	for (long i = 0; i < count; i++)
		if (!script[i])
			fake_fail("fork=%ld needs as many steps after it", count);
	if (!child) {
		script[count] = NULL;
		return;
	}
	await_child(child);
	script += count;
}

static void exec_rest(long unused)
{
	(void)unused;
	script[-1] = program_invocation_name;
	execv("/proc/self/exe", script - 1);
	fake_fail("exec: %s", strerror(errno));
}

static void forget_comms(long unused)
{
	(void)unused;
	comm_count = 0;
}

static void sleep_ms(long ms)
{
	fake_sleep_ns(ms * 1000000);
}

static void exit_with(long status)
{
	exit((int)status);
}

static void raise_signal(long number)
{
	raise((int)number);
}

static void print_mask(long unused)
{
	(void)unused;
	printf("%d\n", fake_mask());
	fflush(stdout);
}

static void pause_for_input(long unused)
{
	(void)unused;
	fake_pause();
}

/* $JOB_COUNTER names a file of 8 bytes that counts finished operations and outlives a kill. */
static void map_counter(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	finished = mmap(NULL, sizeof(*finished), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (finished == MAP_FAILED)
		fake_fail("cannot map %s", path);
	close(fd);
}

static const struct step {
	const char *name;
	long *setting;
	void (*action)(long value);
} steps[] = {
	{ "interface", &interface },
	{ "size", &size },              /* of the next communicators */
	{ "rank", &rank },              /* in them */
	{ "id", &first_id },            /* of the first of them */
	{ "gpu-ahead", &gpu_ahead_ms }, /* their GPU's timer, in ms */
	{ "channels", &channels },      /* of the next operations */
	{ "elements", &elements },      /* float32, in each */
	{ "growth", &growth },          /* more for each earlier one, to tell them apart */
	{ "rate", &rate },              /* a second on each thread; 0 for no limit */
	{ "threads", &threads },
	{ "tree", &tree },             /* rather than a ring */
	{ "fork-every", &fork_every }, /* so many operations, on each thread */
	{ "comms", NULL, make_comms },
	{ "ops", NULL, run_ops },                 /* all-reduces on each thread */
	{ "group", NULL, run_group },             /* so many all-reduces in one group */
	{ "copy-engine", NULL, run_copy_engine }, /* all-gathers */
	{ "late-transfer", NULL, outlast_kernel },
	{ "hang", NULL, hang }, /* with so many queued behind */
	{ "finalize", NULL, finalize },
	{ "forget", NULL, forget_comms },
	{ "fork", NULL, fork_steps }, /* a child runs so many steps instead */
	{ "exec", NULL, exec_rest },
	{ "sleep", NULL, sleep_ms },
	{ "pause", NULL, pause_for_input },
	{ "mask", NULL, print_mask },
	{ "exit", NULL, exit_with },
	{ "signal", NULL, raise_signal },
};

static void run_step(const char *text)
{
	size_t length = strcspn(text, "=");
	long value = text[length] ? strtol(text + length + 1, NULL, 0) : 0;

	for (const struct step *step = steps; step < steps + LENGTH(steps); step++) {
		if (strlen(step->name) != length || strncmp(step->name, text, length) != 0)
			continue;
		if (step->setting)
			*step->setting = value;
		else
			step->action(value);
		return;
	}
	fake_fail("there is no step %s; tests/player/job.c lists them", text);
}

int main(int argc, char **argv)
{
	const char *counter = getenv("JOB_COUNTER");

	if (argc < 2)
		fake_fail("usage: ringside-job STEP[=VALUE]..., such as comms=1 ops=100 finalize");
	if (counter)
		map_counter(counter);
	for (script = argv + 1; *script;)
		run_step(*script++);
	return 0;
}
