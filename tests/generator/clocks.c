/* What each host's clock reads. */
#include "job.h"

#define LAUNCHED_UNIX_NS (1700000000000 * MS)
#define BETWEEN_ATTEMPTS_NS (3600000 * MS)

static int64_t uptime_ns(const struct job *job, int32_t host)
{
	return 100000 * MS + job_draw(job, 'u', host, 100000000 * MS);
}

int64_t clock_epoch_ns(const struct job *job, int32_t host)
{
	return LAUNCHED_UNIX_NS - uptime_ns(job, host) +
	       job_draw(job, 'o', host, job->settings.offset_ms * MS + 1);
}

/* A step moves the recorded times themselves, as with any tool that reads the wall clock. */
int64_t clock_monotonic_ns(const struct job *job, int32_t host, int64_t true_ns)
{
	const struct settings *settings = &job->settings;
	int64_t ns = uptime_ns(job, host) + job->attempt * BETWEEN_ATTEMPTS_NS + true_ns;

	if (settings->drift_ppm)
		ns += (int64_t)((double)true_ns * 1e-9 *
				(double)job_draw(job, 'd', host, settings->drift_ppm * 1000));
	if (true_ns >= job->clock_step_ns && host == job_host(job, job->size - 1))
		ns += settings->clock_step_ms * MS;
	return ns;
}
