/* The options of `run` and `env`. */
#include "cli/cli.h"
#include "supervisor/setup.h"

// clang-format off
#define RECORDING_OPTIONS \
	[RS_CHOICE_OUTPUT] = { "output", 'o', "DIR", \
		     .help = "Record into this folder, created if absent (default: $RINGSIDE_DIR, " \
			     "else a new ringside-* folder here)" }, \
	[RS_CHOICE_NET] = { "net", .help = "Also record each network step's waits, by channel and peer" }, \
	[RS_CHOICE_GPU] = { "gpu", .help = "Also record kernels, copies and NVTX ranges, through CUPTI" }, \
	[RS_CHOICE_GPU_DELAY] = { "gpu-delay", 0, "SECONDS", \
			.help = "Like --gpu, from so long after a process first uses the GPU" }, \
	[RS_CHOICE_GPU_DURATION] = { "gpu-duration", 0, "SECONDS", .help = "Like --gpu, for so long" }, \
	[RS_CHOICE_GPU_STEPS] = { "gpu-steps", 0, "FIRST-LAST", \
			.help = "Like --gpu, during these steps; the first is 0" }, \
	[RS_CHOICE_KERNEL_EVENTS] = { "kernel-events", 0, "MODE", "auto|on|off", \
			    .help = "Whether to ask NCCL for its kernels' stamps; auto, the default, " \
				    "asks where that is safe and cheap" }, \
	[RS_CHOICE_INTERPOSE] = { "interpose", 0, "MODE", "auto|on|off", \
			.help = "Whether to record NCCL's calls by preloading; auto, the default, " \
				"does so for MSCCL, MSCCL++ and NCCL before 2.28" }, \
	[RS_CHOICE_SAMPLES] = { "samples", 0, "MODE", "on|off", \
		      .help = "Whether to sample Python stacks, GPUs, ports and the host (default: on)" }, \
	[RS_CHOICE_MEMORY] = { "memory", 0, "SIZE", \
		     .help = "The size of each process's ring, with K, M or G (default: 8M)" }, \
	[RS_CHOICE_DISK] = { "disk", 0, "SIZE", \
		   .help = "The most that each process keeps on disk; the oldest records go first " \
			   "(default: 256M)" }
// clang-format on

const struct rs_option rs_recording_options[] = { RECORDING_OPTIONS, { 0 } };

const struct rs_option rs_run_options[] = {
	RECORDING_OPTIONS,
	[RS_CHOICE_HANG_TIMEOUT] = { "hang-timeout", 0, "SECONDS",
				     .help = "Print the diagnosis when no communication has "
					     "progressed for "
					     "so long" },
	[RS_CHOICE_KILL_ON_HANG] = { "kill-on-hang",
				     .help = "Then end the job if its ranks wait for one another, "
					     "and exit with status 124" },
	[RS_CHOICE_STUCK_TIMEOUT] = { "stuck-timeout", 0, "SECONDS",
				      .help = "With --kill-on-hang, also end it after so long a "
					      "pause in which no rank waits" },
	{ 0 },
};
