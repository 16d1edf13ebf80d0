/* Which rank is slow, and when. */
#include "job.h"

/* Turn 1 is the rank that a moving delay moves to. */
int32_t straggler_rank(const struct job *job, int32_t turn)
{
	int64_t per_host = job->settings.per_host;

	if (job->settings.straggler != STRAGGLER_LINK)
		return (int32_t)((job_draw(job, 'g', 0, job->size) +
				  turn * (1 + job_draw(job, 'g', 1, job->size - 1))) %
				 job->size);
	/* The last rank of a host sends to the next host in every ring that leaves it. */
	int64_t hosts = job_host(job, job->size - 1) + 1;
	int64_t host = (job_draw(job, 'g', 0, hosts) + turn) % hosts;
	return (int32_t)RS_MIN((host + 1) * per_host, job->size) - 1;
}

bool straggler_strikes(const struct job *job, enum straggler kind, int32_t rank, int32_t step)
{
	const struct settings *settings = &job->settings;

	if (settings->straggler != kind || rank == job->cured)
		return false;
	if (settings->pattern == PATTERN_INTERMITTENT &&
	    job_draw(job, 'I', step / 3, 3) != step % 3)
		return false;
	if (settings->pattern == PATTERN_STAGE)
		return job_group(job, rank, ROLE_PIPELINE).index ==
		       job_group(job, straggler_rank(job, 0), ROLE_PIPELINE).index;
	if (settings->pattern == PATTERN_UNEVEN)
		return job_group(job, rank, ROLE_DATA).index ==
		       (step + job_draw(job, 'U', step / settings->data, settings->data)) %
			       settings->data;
	if (settings->pattern >= PATTERN_ALL)
		return settings->pattern == PATTERN_ALL ||
		       (settings->pattern == PATTERN_LATER ? step >= settings->steps / 2
							   : step % 5 == 4);
	if (settings->pattern == PATTERN_NODE)
		return job_host(job, rank) == job_host(job, straggler_rank(job, 0));
	if (settings->pattern == PATTERN_PAIR && rank == straggler_rank(job, 1))
		return true;
	return rank == straggler_rank(job, settings->pattern == PATTERN_MOVING &&
						   step >= settings->steps / 2);
}

bool straggler_slows_send(const struct job *job, const struct op *op)
{
	if (job->settings.straggler != STRAGGLER_LINK || op->kind == RS_RECV)
		return false;
	return straggler_strikes(job, STRAGGLER_LINK, op->rank, op->step) &&
	       job_host(job, op_receiver(job, op)) != job_host(job, op->rank);
}
