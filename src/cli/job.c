#include "cli/job.h"

#include <string.h>

#include "model/steps.h"

static struct rs_model *load(struct rs_job *job, size_t window)
{
	struct rs_model *model = NULL;
	struct rs_error error;

	if (!job->has_failed && rs_plan_load(&job->plan, window, &model, &error)) {
		rs_cli_end_progress();
		rs_message("%s", error.message);
		job->has_failed = true;
	}
	return model;
}

static bool own_steps(const struct rs_model *model, uint64_t *first, uint64_t *last)
{
	struct rs_attempt attempt = rs_model_main_attempt(model);

	return rs_attempt_own_steps(&attempt, first, last);
}

static bool infers_steps(const struct rs_model *model)
{
	RS_EACH(rank, model->ranks)
		if (rank->steps_are_inferred)
			return true;
	return false;
}

/* Marked steps of one attempt rise from window to window. */
static bool can_seek_steps(const struct rs_job *job)
{
	return job->window.has_steps && !infers_steps(job->model) &&
	       rs_model_last_attempt(job->model).count == job->model->ranks.count &&
	       job->window.attempt < 0;
}

static void seek_step(struct rs_job *job)
{
	uint64_t first, last;

	for (size_t high = job->end; job->first + 1 < high && !job->has_failed;) {
		size_t middle = job->first + (high - job->first) / 2;
		struct rs_model *model = load(job, middle);
		if (model && own_steps(model, &first, &last) && first < job->window.first_step)
			job->first = middle;
		else
			high = middle;
		rs_model_close(model);
	}
}

/*
 * Narrows the windows to a time, with slack: an operation starts later than its call, which decides
 * its window.
 */
static void choose_windows(struct rs_job *job, struct rs_interval time)
{
	const struct rs_plan *plan = &job->plan;

	while (job->first + 1 < job->end &&
	       plan->cuts_ns.items[RS_MIN(plan->windows.items[job->first + 1] + 2,
					  plan->cuts_ns.count - 1)] < time.start_ns)
		job->first++;
	while (job->end - 1 > job->first &&
	       plan->cuts_ns.items[plan->windows.items[job->end - 1] - 1] > time.end_ns)
		job->end--;
}

/* When the first entry that is kept of the chosen attempts was made, or RS_NO_TIME. */
static int64_t first_kept_ns(struct rs_job *job, int64_t began_ns)
{
	struct rs_error error;
	size_t window = 0;

	while (window + 1 < job->end && rs_plan_window_time(&job->plan, window).end_ns <= began_ns)
		window++;
	struct rs_model *head = load(job, window);
	bool has_any =
		head && !rs_window_apply(&(struct rs_window){ .attempt = job->window.attempt },
					 head, &error);
	int64_t ns = has_any ? rs_model_extent(head).start_ns : RS_NO_TIME;
	rs_model_close(head);
	return ns;
}

/* Times count from the start of the chosen attempts, which are all that the tail still has. */
static void choose_time(struct rs_job *job)
{
	const struct rs_window *window = &job->window;
	int64_t began_ns = INT64_MAX;

	RS_EACH(rank, job->model->ranks)
		began_ns = RS_MIN(began_ns, rank->began_ns);
	bool needs_start = (window->from.is_set && !window->from.is_from_end) ||
			   (window->to.is_set && !window->to.is_from_end);
	job->extent = rs_model_extent(job->model);
	job->window.extent = &job->extent;
	rs_extent_cover(&job->extent, needs_start ? first_kept_ns(job, began_ns) : began_ns);
	choose_windows(job, rs_window_time(window, job->extent));
}

/* Numbers inferred steps on from the last window, as a window alone can only estimate them. */
static void number_on(struct rs_job *job, struct rs_model *model)
{
	struct rs_attempt attempt = rs_model_main_attempt(model);
	uint64_t first, last;

	if (!infers_steps(model) || !rs_attempt_own_steps(&attempt, &first, &last))
		return;
	uint64_t shift = attempt.number == job->stepping_attempt ? job->next_step - first : 0;
	RS_EACH(rank, attempt) {
		RS_EACH(step, rank->steps)
			step->number += shift;
		RS_EACH(span, rank->spans)
			span->value += span->kind == RS_SPAN_STEP ? shift : 0;
	}
	job->stepping_attempt = attempt.number;
	job->next_step = last + shift + 1;
}

/* The page shows the last window, so it is kept while the next may turn out to be empty. */
static const struct rs_model *next_window(struct rs_models *models)
{
	struct rs_job *job = (struct rs_job *)models;
	struct rs_error error = { "no operation starts in that window; widen or move it" };
	uint64_t first, last;

	for (; job->next < job->end; job->next++) {
		rs_cli_show_progress((double)(job->next - job->first) /
				     (double)(job->end - job->first));
		if (!rs_window_cuts_time(&job->window) && job->window.attempt < 0) {
			rs_model_close(job->last);
			job->last = NULL;
		}
		struct rs_model *model = load(job, job->next);
		if (!model)
			return NULL;
		number_on(job, model);
		if (can_seek_steps(job) && own_steps(model, &first, &last) &&
		    last > job->window.last_step)
			job->end = job->next + 1;
		if (rs_window_apply(&job->window, model, &error)) {
			rs_model_close(model);
			continue;
		}
		RS_EACH(warning, model->warnings)
			if (strcmp(warning->code, "damaged") == 0 ||
			    strcmp(warning->code, "unreadable") == 0)
				rs_model_warn(job->model, warning->code, "%s", warning->message);
		rs_model_close(job->last);
		job->has_given_any = true;
		job->next++;
		return job->last = model;
	}
	rs_cli_end_progress();
	if (!job->has_given_any && !job->has_failed)
		rs_message("%s: %s", job->name,
			   job->window.has_steps ? "none of those steps was recorded; `ringside "
						   "report` lists those that were"
						 : error.message);
	job->has_failed |= !job->has_given_any;
	return NULL;
}

/* The choice of attempt and ranks is first applied to the tail, so a wrong one fails at once. */
static int plan_windows(struct rs_job *job, struct rs_diagnosis *diagnosis, struct rs_error *error)
{
	struct rs_window whole = { .ranks = job->window.ranks,
				   job->window.rank_count,
				   job->window.attempt };

	rs_plan_init(&job->plan, job->model);
	job->plan.spare_steps = job->window.has_steps;
	job->models.next = next_window;
	job->end = rs_plan_window_count(&job->plan);
	int err = rs_cli_narrow(&whole, job->model, diagnosis, error);
	if (err)
		return err;
	if (job->window.from.is_set || job->window.to.is_set)
		choose_time(job);
	job->model->is_cut = rs_window_cuts_time(&job->window);
	if (can_seek_steps(job))
		seek_step(job);
	job->next = job->first;
	return 0;
}

bool rs_job_init(struct rs_job *job, const struct rs_arguments *arguments,
		 const char *const *values, int32_t attempt, struct rs_diagnosis *diagnosis)
{
	struct rs_error error;

	*job = (struct rs_job){ .name = arguments->operands[0],
				.window.attempt = attempt,
				.stepping_attempt = -1 };
	if (rs_cli_parse_window(arguments->verb, values, &job->window) ||
	    !(job->model = rs_cli_load(arguments, true))) {
		rs_job_fini(job);
		return false;
	}
	struct rs_attempt last = rs_model_last_attempt(job->model);
	if (job->window.attempt == RS_LAST_ATTEMPT)
		job->window.attempt =
			last.count < job->model->ranks.count ? last.number : RS_EVERY_ATTEMPT;
	job->models = *RS_ONE_MODEL(job->model);
	if (job->model->is_tail ? plan_windows(job, diagnosis, &error)
				: rs_cli_narrow(&job->window, job->model, diagnosis, &error)) {
		rs_message("%s: %s", job->name, error.message);
		rs_job_fini(job);
		return false;
	}
	return true;
}

const struct rs_report *rs_job_next_report(struct rs_job *job)
{
	if (job->model->is_tail && !job->summary)
		job->summary = rs_summary_create(job->model);
	if (job->summary) {
		rs_report_fini(&job->report);
		job->report = (struct rs_report){ 0 };
	}
	const struct rs_model *model = job->models.next(&job->models);
	if (!model)
		return NULL;
	rs_report_init(&job->report, model);
	if (!job->summary || rs_summary_add(job->summary, &job->report))
		return &job->report;
	rs_message("%s changed while it was read; try again", job->name);
	job->has_failed = true;
	return NULL;
}

const struct rs_report *rs_job_whole_report(struct rs_job *job, struct rs_model *shown)
{
	return job->summary ? rs_summary_finish(job->summary, shown) : &job->report;
}

void rs_job_fini(struct rs_job *job)
{
	rs_report_fini(&job->report);
	if (job->summary)
		rs_summary_close(job->summary);
	rs_model_close(job->last);
	rs_model_close(job->model);
	rs_plan_fini(&job->plan);
	free((void *)job->window.ranks);
}
