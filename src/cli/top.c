/* top.c - `ringside top`. */
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/live/follower.h"
#include "cli/live/tty.h"
#include "export/top/view.h"

enum {
	EVERY
};

enum {
	SLOW_READING_MS = 3000
};

static int write_frame(struct rs_screen *screen, const struct rs_follower *follower,
		       const char *notice, struct rs_top_view *view)
{
	const struct rs_sight *sight = &follower->sight;
	struct rs_error error;

	screen->out = rs_out_stdout();
	rs_top_write(
		screen,
		&(struct rs_top_frame){ follower->paths[0], sight->model, &sight->live, notice },
		view);
	if (screen->rows == SIZE_MAX)
		return rs_cli_finish(screen->out, sight->model);
	return rs_out_close(screen->out, &error) ? RS_EXIT_USAGE : 0;
}

static int print_once(struct rs_follower *follower)
{
	rs_follower_look(follower);
	if (!follower->sight.err)
		return write_frame(&(struct rs_screen){ .columns = SIZE_MAX, .rows = SIZE_MAX },
				   follower, NULL, &(struct rs_top_view){ 0 });
	char *cause = rs_follower_explain(follower);
	rs_message("%s", cause);
	free(cause);
	return RS_EXIT_USAGE;
}

static int draw(const struct rs_follower *follower, struct rs_top_view *view)
{
	int64_t reading_ms = follower->is_reading ? rs_now_ms() - follower->began_ms : 0;
	struct rs_screen screen = { 0 };
	struct rs_text notice = { 0 };
	char *cause = rs_follower_explain(follower);

	if (reading_ms >= SLOW_READING_MS)
		rs_text_add(&notice, "Reading has taken %d s so far.", (int)(reading_ms / 1000));
	else if (follower->sight.err)
		rs_text_add(&notice, "Waiting for the job. %s.", cause);
	else if (!follower->sight.model)
		rs_text_add(&notice, "Reading...");
	rs_tty_size(&screen.columns, &screen.rows);
	int status = write_frame(&screen, follower, notice.items, view);
	RS_CLEAR(notice);
	free(cause);
	return status;
}

static void obey(enum rs_key key, struct rs_top_view *view)
{
	size_t distance = key == RS_KEY_UP || key == RS_KEY_DOWN    ? 1
			  : key == RS_KEY_HOME || key == RS_KEY_END ? INT32_MAX
								    : view->page_rows;

	if (key == RS_KEY_UP || key == RS_KEY_PAGE_UP || key == RS_KEY_HOME)
		view->first_row -= RS_MIN(view->first_row, distance);
	if (key == RS_KEY_DOWN || key == RS_KEY_PAGE_DOWN || key == RS_KEY_END)
		view->first_row += distance;
	if (key == RS_KEY_FOLD) {
		view->is_folded = !view->is_folded;
		view->folding = view->is_folded ? RS_FOLD_ALWAYS : RS_FOLD_NEVER;
		view->first_row = 0;
	}
}

/* False to quit, which a terminal that has gone means too. */
static bool read_keys(struct rs_top_view *view)
{
	char typed[256];
	ssize_t length = read(STDIN_FILENO, typed, sizeof typed - 1);

	if (length <= 0)
		return false;
	typed[length] = '\0';
	for (const char *next = typed; *next;) {
		enum rs_key key = rs_tty_take_key(&next);
		if (key == RS_KEY_QUIT)
			return false;
		obey(key, view);
	}
	return true;
}

static bool handle(int event, struct rs_top_view *view)
{
	if (event == RS_FOLLOWER_INPUT)
		return read_keys(view);
	if (event == SIGTSTP)
		rs_tty_suspend();
	if (event == SIGCONT)
		rs_tty_enter();
	return event != SIGINT && event != SIGTERM && event != SIGHUP && event != SIGQUIT;
}

static int watch(struct rs_follower *follower)
{
	static const int signals[] = { SIGINT,  SIGTERM, SIGHUP,   SIGQUIT,
				       SIGTSTP, SIGCONT, SIGWINCH, 0 };
	int input = isatty(STDIN_FILENO) ? STDIN_FILENO : -1, status;
	struct rs_top_view view = { 0 };

	if (!rs_follower_start(follower, signals))
		return RS_EXIT_USAGE;
	rs_tty_enter();
	do
		status = draw(follower, &view);
	while (!status && handle(rs_follower_wait(follower, input), &view));
	rs_tty_leave();
	return status;
}

static int run(const struct rs_arguments *arguments)
{
	static struct rs_follower follower; /* a reading may outlast this call */
	const char *terminal = getenv("TERM");
	bool has_screen = isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);

	if (!rs_follower_init(&follower, arguments, arguments->values[EVERY]))
		return RS_EXIT_USAGE;
	int status = has_screen ? watch(&follower) : print_once(&follower);
	rs_follower_fini(&follower);
	return status;
}

static const struct rs_option options[] = {
	[EVERY] = { .name = "every",
		    .value = "SECONDS",
		    .help = "Refresh this often (default: 1)" },
	{ 0 },
};

static const struct rs_example examples[] = {
	{ "ringside top run1", "Watch the job that records into run1" },
	{ "ringside top node1 node2 | cat",
	  "Print how the job is now, from the folders of two nodes" },
	{ 0 },
};

const struct rs_verb rs_verb_top = {
	.name = "top",
	.summary = "Watch a running job: each rank's operation, the pace, and who is late",
	.usage = "PATH... [--every SECONDS]",
	.description = "Keys: q quits, f folds like ranks into one row, and arrows, PgUp, PgDn, "
		       "Home and End "
		       "scroll. When the output is not a terminal, it prints once.",
	.options = options,
	.examples = examples,
	.operands = RS_OPERANDS_PATHS,
	.run = run,
};
