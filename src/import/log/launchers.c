/* What launchers, schedulers and the kernel say of the processes' ends. */
#include <signal.h>

#include "base/pool.h"
#include "import/log/output.h"

enum {
	LONGEST_HOST = 255,
	MOST_TASKS_IN_A_LINE = 64,
};

static const char *word_at(struct rs_log_output *output, struct rs_slice text, const char *ends)
{
	size_t length = 0;

	while (length < RS_MIN(text.length, LONGEST_HOST) && !strchr(ends, text.at[length]))
		length++;
	return length ? rs_pool_add(output->model->strings, text.at, length) : NULL;
}

static int32_t status_in(struct rs_slice text, const char *label)
{
	int64_t status = rs_log_field(text, label, " ),\n", 0);

	return status > -128 && status < 256 ? (int32_t)status : 0;
}

static int32_t pid_in(struct rs_slice text, const char *label)
{
	return RS_MAX(rs_log_small(rs_log_field(text, label, " ),\n", 0)), 0);
}

/* "E1229 21:15:40.694000 PID torch/.../api.py:869] "; older versions give no process id. */
static struct rs_draft *agents_draft(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *draft = rs_log_draft(output, hit);
	struct rs_slice head = hit->before;

	output->has_node_launcher = true;
	while (head.length && head.at[head.length - 1] == ' ')
		head.length--;
	while (head.length && head.at[head.length - 1] != ' ')
		head.length--;
	head.length -= head.length > 0;
	draft->agent = RS_MAX(pid_in(rs_log_after_last(head, " "), ""), 1);
	return draft;
}

void rs_hear_failed_worker(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	if (!status_in(hit->rest, "") || !pid_in(hit->rest, "(pid: "))
		return;
	struct rs_draft *exit = agents_draft(output, hit);
	exit->said.status = status_in(hit->rest, "");
	exit->said.pid = pid_in(hit->rest, "(pid: ");
	exit->local_rank = rs_log_small(rs_log_field(hit->rest, "local_rank: ", " ", -1));
}

void rs_hear_dismissal(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	if (pid_in(hit->rest, "") && (rs_slice_find(hit->rest, " closing signal ") ||
				      rs_slice_find(hit->rest, " forcefully ")))
		agents_draft(output, hit)->said.pid = pid_in(hit->rest, "");
}

/* A block of torchrun's table has a line for each figure, and is void until it has the last. */
void rs_hear_summary_host(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	uint64_t last_ending_line = output->last_ending_line;
	struct rs_draft *exit = rs_log_draft(output, hit);

	exit->is_summary = exit->is_void = true;
	exit->said.host = word_at(output, hit->rest, " ");
	output->last_ending_line = last_ending_line;
}

static struct rs_draft *open_block(const struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *exit = rs_log_last_draft(output, &hit->speaker, RS_SAID_EXIT);

	return exit && exit->is_summary && exit->is_void ? exit : NULL;
}

void rs_hear_summary_rank(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *exit = open_block(output, hit);

	if (!exit)
		return;
	/* Two nodes' tables may be mixed line by line. */
	exit->is_summary = exit->said.rank < 0;
	exit->said.rank = rs_log_small(rs_log_field(hit->rest, "", " ", -1));
	exit->local_rank = rs_log_small(rs_log_field(hit->rest, "local_rank: ", ")", -1));
}

void rs_hear_summary_exit(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *exit = open_block(output, hit);

	if (!exit || !pid_in(hit->rest, "(pid: ") || !status_in(hit->rest, ""))
		return;
	exit->is_void = false;
	exit->said.line = output->last_ending_line = output->line;
	exit->said.status = status_in(hit->rest, "");
	exit->said.pid = pid_in(hit->rest, "(pid: ");
	exit->said.text = rs_model_format(output->model, "exitcode  : %d (pid: %d)",
					  exit->said.status, exit->said.pid);
	output->has_node_launcher = true;
}

/* By the name that Python or Slurm gives it. */
static int32_t signal_named_in(struct rs_slice text)
{
	static const struct {
		const char *names[2];
		int number;
	} signals[] = {
		{ { "SIGKILL", "Killed" }, SIGKILL },
		{ { "SIGSEGV", "Segmentation fault" }, SIGSEGV },
		{ { "SIGABRT", "Aborted" }, SIGABRT },
		{ { "SIGBUS", "Bus error" }, SIGBUS },
		{ { "SIGTERM", "Terminated" }, SIGTERM },
		{ { "SIGILL", "Illegal instruction" }, SIGILL },
		{ { "SIGFPE", "Floating point exception" }, SIGFPE },
		{ { "SIGKILL", "Out Of Memory" }, SIGKILL },
	};

	for (size_t i = 0; i < RS_COUNT_OF(signals); i++)
		if (rs_slice_find(text, signals[i].names[0]) ||
		    rs_slice_find(text, signals[i].names[1]))
			return signals[i].number;
	return 0;
}

void rs_hear_spawn_exit(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *exit = rs_log_draft(output, hit);

	exit->said.rank = rs_log_small(rs_log_field(hit->rest, "", " ", -1));
	exit->said.status = signal_named_in(hit->rest) ? -signal_named_in(hit->rest)
						       : status_in(hit->rest, "exit code ");
	output->has_node_launcher = true;
}

/* DeepSpeed's launcher names no rank. */
void rs_hear_deepspeed(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *draft = rs_log_draft(output, hit);

	draft->said.status = hit->pattern->kind == RS_SAID_EXIT ? status_in(hit->rest, "") : 0;
	output->has_node_launcher = true;
}

/* "srun: error: HOSTS: tasks 0-3,6: Killed" */
void rs_hear_srun(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	const char *tasks = rs_slice_find(hit->rest, ": task"),
		   *end = hit->rest.at + hit->rest.length;
	struct rs_slice list = rs_log_word_after(
		(struct rs_slice){ tasks ? tasks + 2 : end, tasks ? (size_t)(end - tasks - 2) : 0 },
		" ");
	struct rs_slice how = { list.at, (size_t)(end - list.at) };
	int32_t status =
		signal_named_in(how) ? -signal_named_in(how) : status_in(how, "exit code ");
	int64_t first, last;

	for (int count = 0;
	     status && count < MOST_TASKS_IN_A_LINE && rs_log_take_number(&list, ",-:", &first);) {
		struct rs_slice rest = { list.at + 1, list.length - 1 };
		last = first;
		if (*list.at == '-' && rs_log_take_number(&rest, ",:", &last))
			rest = (struct rs_slice){ rest.at + 1, rest.length - 1 };
		for (list = rest;
		     rs_log_small(first) >= 0 && first <= last && count < MOST_TASKS_IN_A_LINE;
		     first++, count++) {
			struct rs_draft *exit = rs_log_draft(output, hit);
			exit->task = (int32_t)first;
			exit->said.status = status;
			exit->said.host = word_at(output, hit->rest, ":");
		}
	}
	if (rs_slice_find(how, "Out Of Memory"))
		rs_log_draft(output, hit)->said.kind = RS_SAID_OUT_OF_MEMORY;
}

/* "... process rank 1 with PID 0 on node X exited on signal 9 (Killed)" */
void rs_hear_open_mpi(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *exit = rs_log_draft(output, hit);

	exit->task = rs_log_small(rs_log_field(hit->rest, "", " ", -1));
	exit->said.status = -abs(status_in(hit->rest, "on signal "));
	exit->said.host = word_at(output, rs_log_word_after(hit->rest, "on node "), " ");
}

/* "HOST: rank 3 died from signal 6" */
void rs_hear_pals(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	int32_t task = rs_log_small(rs_log_field(hit->before, ": rank ", "\n", -1));

	if (task < 0 || !status_in(hit->rest, ""))
		return;
	struct rs_draft *exit = rs_log_draft(output, hit);
	exit->task = task;
	exit->said.status = strstr(hit->pattern->text, "signal") ? -abs(status_in(hit->rest, ""))
								 : status_in(hit->rest, "");
	exit->said.host = hit->speaker.node;
}

/*
 * The node in this line only prints it. A step is also cancelled after one of its tasks has failed.
 */
void rs_hear_cancel(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	if (!rs_slice_find(hit->before, "*** "))
		return;
	struct rs_draft *draft = rs_log_draft(output, hit);
	draft->said.kind = rs_slice_find(hit->rest, "NODE FAILURE")   ? RS_SAID_NODE_FAILURE
			   : rs_slice_find(hit->rest, "TASK FAILURE") ? RS_SAID_DISMISSAL
								      : RS_SAID_STOP;
}

void rs_hear_kernel(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	struct rs_draft *draft = rs_log_draft(output, hit);

	draft->said.pid = pid_in(hit->rest, hit->pattern->kind == RS_SAID_XID ? "pid=" : "");
	draft->said.status = status_in(hit->rest, "): ");
}

void rs_hear_thinning(struct rs_log_output *output, const struct rs_log_hit *hit)
{
	(void)hit;
	output->is_thinned = true;
}
