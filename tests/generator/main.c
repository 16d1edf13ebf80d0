/* ringside-generate: simulates a training job with a planted fault or straggler, and records it. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "job.h"
#include "recording.h"

static int32_t pick_unrecorded(struct job *job)
{
	int32_t rank = (int32_t)job_draw(job, 'U', 0, job->size);

	if (job->settings.unrecorded != UNRECORDED_BYSTANDER)
		return job->settings.unrecorded == UNRECORDED_CULPRIT ? job->plan.rank : -1;
	job_run(job);
	for (int32_t tries = job->size; tries && fault_involves(job, rank); tries--)
		rank = (rank + 1) % job->size;
	job_reset(job);
	return rank;
}

/* A third of the way through, so that the middle of the run is clearly after it. */
static int64_t pick_clock_step_ns(struct job *job)
{
	if (!job->settings.clock_step_ms || job->settings.fault >= FAULT_JOINING)
		return NEVER;
	job_run(job);
	job_reset(job);
	return job->first_ns + (job->last_ns - job->first_ns) / 3;
}

static struct job record_attempt(const struct settings *settings, int32_t attempt)
{
	struct job job = {
		.settings = *settings,
		.size = (int32_t)(settings->tensor * settings->pipeline * settings->data),
		.attempt = attempt,
		.cured = -1,
	};

	fault_plan(&job);
	job.unrecorded = pick_unrecorded(&job);
	job.clock_step_ns = pick_clock_step_ns(&job);
	job.is_recorded = true;
	job_run(&job);
	endings_settle(&job);
	for (int32_t rank = 0; rank < job.size; rank++)
		recording_close(&job, &job.ranks[rank]);
	return job;
}

int main(int count, char **arguments)
{
	struct settings settings = settings_parse(count, arguments);

	if (mkdir(settings.folder, 0700) && errno != EEXIST)
		give_up(settings.folder, strerror(errno));
	if (settings.restarted) {
		struct settings earlier = settings;
		earlier.fault = FAULT_DIED_BETWEEN;
		earlier.aftermath = AFTERMATH_LAUNCHER;
		earlier.unrecorded = UNRECORDED_NONE;
		struct job job = record_attempt(&earlier, 0);
		job_reset(&job);
	}
	struct job job =
		record_attempt(&settings, (int32_t)(settings.restarted + settings.attempt));
	truth_print(&job);
	job_reset(&job);
	return 0;
}
