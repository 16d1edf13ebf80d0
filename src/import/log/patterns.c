/* Every wording that is known, by its source. A hearer reads the figures around it. */
#include "import/log/output.h"

const struct rs_log_pattern rs_log_patterns[] = {
	{ " NCCL INFO " },
	{ " NCCL WARN " },
	{ "NCCL version " },
	{ " [nranks=" },

	/* NCCL's and RCCL's warnings after which a communicator is lost. */
	{ "Duplicate GPU detected", rs_hear_nccl_warning, RS_SAID_NO_SETUP },
	{ "socketStartConnect: ", rs_hear_nccl_warning, RS_SAID_NO_SETUP },
	{ "socketPollConnect: ", rs_hear_nccl_warning, RS_SAID_NO_SETUP },
	{ "no socket interface found", rs_hear_nccl_warning, RS_SAID_NO_SETUP },
	{ "Got completion ", rs_hear_nccl_warning, RS_SAID_DEAD_LINK },
	{ "Connection closed by remote peer", rs_hear_nccl_warning, RS_SAID_LOST_PEER },

	/* PyTorch's watchdog, from 1.13 on. */
	{ "Watchdog caught collective operation timeout: ", rs_hear_timeout, RS_SAID_TIMEOUT },
	{ "] Operation timed out after ", rs_hear_nccl2_timeout, RS_SAID_TIMEOUT },
	{ "Timeout at NCCL work: ", rs_hear_timeouts_group, RS_SAID_TIMEOUT },
	{ "detected by watchdog at work: ", rs_hear_timeouts_group, RS_SAID_TIMEOUT },
	{ "at work sequence id: ", rs_hear_timeouts_group, RS_SAID_TIMEOUT },
	{ "Last enqueued NCCL work: ", rs_hear_counts, RS_SAID_COUNTS },
	{ "terminated with exception: ", rs_hear_abort, RS_SAID_ERROR },
	{ "what():  ", rs_hear_abort, RS_SAID_ERROR },
	{ " collective: CollectiveFingerPrint(", rs_hear_fingerprint, RS_SAID_CALL },
	{ "ncclRemoteError: ", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "NCCL communicator was aborted", rs_hear_plain, RS_SAID_LOST_PEER },

	/* Gloo, and the store. */
	{ "Timed out waiting ", rs_hear_gloo_timeout, RS_SAID_TIMEOUT },
	{ "failed to pass monitoredBarrier", rs_hear_plain, RS_SAID_TIMEOUT },
	{ "timed out in monitoredBarrier", rs_hear_plain, RS_SAID_TIMEOUT },
	{ "got error: wait timeout", rs_hear_plain, RS_SAID_TIMEOUT },
	{ "got error: Socket Timeout", rs_hear_plain, RS_SAID_TIMEOUT },
	{ "DistStoreError: wait timeout", rs_hear_plain, RS_SAID_TIMEOUT },
	{ "Application timeout caused pair closure", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "Connection closed by peer [", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "] Read error [", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "] writev [", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "successfully reached monitoredBarrier", rs_hear_plain, RS_SAID_LOST_PEER },
	{ "op.preamble.length <= op.nbytes", rs_hear_fatal, RS_SAID_WRONG_SIZE },
	{ "seconds waiting for clients", rs_hear_plain, RS_SAID_NO_SETUP },
	{ "Timed out initializing process group", rs_hear_plain, RS_SAID_NO_SETUP },
	{ "client socket has timed out after", rs_hear_plain, RS_SAID_NO_SETUP },
	{ "connectFullMesh failed", rs_hear_plain, RS_SAID_NO_SETUP },

	/* Python. */
	{ "Traceback (most recent call last):", rs_hear_traceback },
	{ "During handling of the above exception", rs_hear_chain },
	{ "The above exception was the direct cause", rs_hear_chain },
	{ "Exception ignored ", rs_hear_harmless },
	{ "Exception in thread ", rs_hear_harmless },
	{ "--- Logging error ---", rs_hear_harmless },

	/* The launchers of one node. */
	{ "failed (exitcode: ", rs_hear_failed_worker, RS_SAID_EXIT },
	{ "Sending process ", rs_hear_dismissal, RS_SAID_DISMISSAL },
	{ "Unable to shutdown process ", rs_hear_dismissal, RS_SAID_DISMISSAL },
	{ " death signal, shutting down workers", rs_hear_fatal, RS_SAID_STOP },
	{ "host      : ", rs_hear_summary_host, RS_SAID_EXIT },
	{ "rank      : ", rs_hear_summary_rank, RS_SAID_EXIT },
	{ "exitcode  : ", rs_hear_summary_exit, RS_SAID_EXIT },
	{ " terminated with the following error:", rs_hear_relay, RS_SAID_EXIT },
	{ "ProcessExitedException: process ", rs_hear_spawn_exit, RS_SAID_EXIT },
	{ "Killing subprocess ", rs_hear_deepspeed, RS_SAID_DISMISSAL },
	{ "exits with return code = ", rs_hear_deepspeed, RS_SAID_EXIT },
	{ "x across cluster]", rs_hear_thinning },

	/* Slurm and MPI. */
	{ "srun: error: ", rs_hear_srun, RS_SAID_EXIT },
	{ " CANCELLED AT ", rs_hear_cancel, RS_SAID_STOP },
	{ "=>> PBS: job killed: ", rs_hear_fatal, RS_SAID_STOP },
	{ "Node failure on ", rs_hear_fatal, RS_SAID_NODE_FAILURE },
	{ " oom-kill event", rs_hear_plain, RS_SAID_OUT_OF_MEMORY },
	{ " oom_kill event", rs_hear_plain, RS_SAID_OUT_OF_MEMORY },
	{ "noticed that process rank ", rs_hear_open_mpi, RS_SAID_EXIT },
	{ " died from signal ", rs_hear_pals, RS_SAID_EXIT },
	{ " exited with code ", rs_hear_pals, RS_SAID_EXIT },

	/* The kernel. */
	{ "ut of memory: Killed process ", rs_hear_kernel, RS_SAID_OUT_OF_MEMORY },
	{ "NVRM: Xid (", rs_hear_kernel, RS_SAID_XID },
	{ 0 },
};
