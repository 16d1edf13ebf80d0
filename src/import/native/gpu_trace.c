/* Why a process that was asked for GPU events has none. */
#include <string.h>

#include "import/native/process.h"

static bool has_gpu_work(const struct rs_rank *rank)
{
	RS_EACH(span, rank->spans)
		if (span->kind == RS_SPAN_KERNEL || span->kind == RS_SPAN_COMM_KERNEL ||
		    span->kind == RS_SPAN_COPY)
			return true;
	return false;
}

static const char *reason(const struct rs_process *process)
{
	const char *stage = process->gpu_stage, *injection = process->gpu_injection;

	if (stage && strcmp(stage, "waiting") == 0)
		return "its window never opened; lower --gpu-delay or --gpu-steps, and mind that "
		       "steps are counted only where an optimizer or ringside_step() marks them";
	if (stage)
		return "it finished no kernel while it was traced; widen the window if there is "
		       "one, and check that no other tool uses CUPTI";
	if (!*injection)
		return "CUDA_INJECTION64_PATH did not reach it; pass on all the variables that "
		       "'ringside env --gpu' prints";
	if (!strstr(basename(injection), "ringside"))
		return rs_model_format(process->model,
				       "CUDA_INJECTION64_PATH named another profiler (%s); run the "
				       "job without one of them",
				       injection);
	return "it never started CUDA, or did so before the variables were set; --gpu needs an "
	       "NVIDIA GPU";
}

void rs_process_check_gpu_trace(const struct rs_process *process)
{
	/* A probe that failed has left a warning of its own. */
	if (!process->gpu_injection || has_gpu_work(&process->rank) ||
	    (process->gpu_stage && strcmp(process->gpu_stage, "failed") == 0))
		return;
	rs_model_warn(process->model, "no-gpu-events", "--gpu got no kernels from a process, as %s",
		      reason(process));
}
