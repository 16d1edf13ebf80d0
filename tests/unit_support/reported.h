/* reported.h - the model that a test sketches and the report on it, with their teardown. */
#ifndef RS_TESTS_REPORTED_H
#define RS_TESTS_REPORTED_H

#include "analysis/report.h"
#include "model/settings.h"
#include "model/steps.h"
#include "unit_support/sketch.h"

static struct rs_model *model;
static struct rs_report report;

static inline void make_report(void)
{
	rs_model_find_steps(model);
	rs_check_recorded_settings(model);
	rs_report_init(&report, model);
}

static inline int release(void **state)
{
	(void)state;
	rs_report_fini(&report);
	rs_model_close(model);
	report = (struct rs_report){ 0 };
	model = NULL;
	return 0;
}

#endif
