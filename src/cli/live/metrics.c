#include "cli/live/metrics.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/live/follower.h"
#include "export/prometheus.h"

struct exporter {
	struct rs_follower follower;
	const char *path, *name;
	bool wrote_a_file;
	struct rs_error error;
};

/*
 * The job's name is the path's last part. Only "." and ".." are resolved, as it may not exist yet.
 */
static char *name_of(const char *path)
{
	char real[PATH_MAX];
	struct rs_text name = { 0 };
	size_t end = strlen(path);

	while (end > 1 && path[end - 1] == '/')
		end--;
	if (end && path[end - 1] == '.' && realpath(path, real)) {
		path = real;
		end = strlen(real);
	}
	const char *slash = end > 1 ? memrchr(path, '/', end) : NULL,
		   *start = slash ? slash + 1 : path;
	rs_text_add(&name, "%.*s", (int)(path + end - start), start);
	return rs_text_take(&name);
}

static int write_metrics(struct exporter *exporter)
{
	const struct rs_sight *sight = &exporter->follower.sight;
	struct rs_out *out;

	if (sight->model && rs_cli_is_an_input(exporter->path, sight->model))
		return rs_fail(&exporter->error, -EEXIST,
			       "%s is one of the inputs; give -o another name", exporter->path);
	int err = rs_out_open(exporter->path, &out, &exporter->error);
	if (err)
		return err;
	bool is_file = out->draft;
	/* The node exporter runs as another user, whatever our umask. */
	if (is_file)
		fchmod(out->fd, 0644);
	rs_prometheus_write(
		out, &(struct rs_metrics){ exporter->name, sight->model ? &sight->live : NULL,
					   &exporter->follower.totals, rs_now_ns(CLOCK_REALTIME) });
	err = rs_out_close(out, &exporter->error);
	exporter->wrote_a_file |= is_file && !err;
	return err;
}

static int export_once(struct exporter *exporter)
{
	const struct rs_sight *sight = &exporter->follower.sight;

	rs_follower_look(&exporter->follower);
	if (sight->err) {
		rs_message("%s", sight->error.message);
		return RS_EXIT_USAGE;
	}
	int err = write_metrics(exporter);
	rs_cli_print_warnings(sight->model);
	if (err)
		rs_message("%s", exporter->error.message);
	return err ? RS_EXIT_USAGE : 0;
}

static void tell_of_trouble(const struct exporter *exporter, int write_err)
{
	char *cause = rs_follower_explain(&exporter->follower);

	rs_message("%s; trying again", write_err ? exporter->error.message : cause);
	free(cause);
}

/* Fails only if the file can never be written. Later errors may pass, and are reported once. */
static int keep_up_to_date(struct exporter *exporter)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, 0 };
	struct rs_follower *follower = &exporter->follower;
	int told = 0;

	if (!rs_follower_start(follower, signals))
		return RS_EXIT_USAGE;
	for (int event; (event = rs_follower_wait(follower, -1)) < 0;) {
		if (event != RS_FOLLOWER_SIGHT)
			continue;
		int write_err = write_metrics(exporter),
		    trouble = write_err ? write_err : -follower->sight.err;
		if (write_err && !exporter->wrote_a_file) {
			rs_message("%s", exporter->error.message);
			return RS_EXIT_USAGE;
		}
		if (trouble && trouble != told)
			tell_of_trouble(exporter, write_err);
		told = trouble;
	}
	/* A file left behind would be served as the job's state for good. */
	if (exporter->wrote_a_file)
		unlink(exporter->path);
	return 0;
}

int rs_metrics_export(const struct rs_arguments *arguments, const char *path, const char *name,
		      const char *every)
{
	static struct exporter exporter; /* a reading may outlast this call */

	if (!rs_follower_init(&exporter.follower, arguments, every))
		return RS_EXIT_USAGE;
	char *usual_name = name_of(arguments->operands[0]);
	exporter.path = path;
	exporter.name = name ? name : usual_name;
	signal(SIGXFSZ, SIG_IGN);
	int status = every ? keep_up_to_date(&exporter) : export_once(&exporter);
	rs_follower_fini(&exporter.follower);
	free(usual_name);
	return status;
}
