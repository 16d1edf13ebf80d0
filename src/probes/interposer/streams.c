#include "probes/interposer/streams.h"

#include "probes/interposer/request.h"
#include "probes/witness/driver.h"

static bool is_capturing(const struct rs_interposer_comm *comm, void *stream)
{
	void *earlier = rs_driver_enter(comm->context);
	int status = 0;

	if (rs_driver.get_capture_status(stream, &status))
		status = 0;
	rs_driver_leave(comm->context, earlier);
	return status;
}

/* A launch that nobody asked about is never ended, as its stream may be gone by now. */
static void drop_deferred_launch(struct rs_interposer_comm *comm)
{
	struct rs_launch *launch = __atomic_exchange_n(&comm->deferred, NULL, __ATOMIC_ACQ_REL);

	if (launch)
		rs_launch_submit(launch);
}

void rs_interposer_begin_launch(struct rs_interposer_comm *comm, void *stream)
{
	struct rs_interposer_share *share = &comm->share;
	struct rs_witness *witness = RS_ACQUIRE(comm->witness);

	if (share->has_begun || !witness)
		return;
	share->has_begun = true;
	drop_deferred_launch(comm);
	share->is_captured = is_capturing(comm, stream);
	if (!share->is_captured)
		share->launch =
			rs_launch_begin(witness, &(struct rs_launch_site){ stream, share->bytes });
}

void rs_interposer_hide_replays(struct rs_interposer_comm *comm)
{
	if (!comm->hides_replays)
		rs_group_note(comm->group, RS_GROUP_MISCOUNTS_REPLAYS, 0);
	comm->hides_replays = true;
}

void rs_interposer_begin_capture(struct rs_interposer_comm *comm, void *stream)
{
	struct rs_witness *witness = RS_ACQUIRE(comm->witness);

	if (witness &&
	    !rs_capture_begin(witness, &(struct rs_launch_site){ stream, comm->share.bytes }))
		rs_interposer_hide_replays(comm);
}

void rs_interposer_end_launch(struct rs_interposer_comm *comm, int result)
{
	struct rs_witness *witness = RS_ACQUIRE(comm->witness);
	struct rs_launch *launch = comm->share.launch;

	if (!witness)
		return;
	if (comm->share.is_captured)
		rs_capture_end(witness, result == RS_INTERPOSER_SUCCESS);
	if (launch && result == RS_INTERPOSER_IN_PROGRESS) {
		RS_RELEASE(comm->deferred, launch);
	} else if (launch) {
		if (result == RS_INTERPOSER_SUCCESS)
			rs_launch_end(launch);
		rs_launch_submit(launch);
	}
}

void rs_interposer_end_deferred_launch(struct rs_interposer_comm *comm, int state)
{
	struct rs_launch *launch =
		state == RS_INTERPOSER_IN_PROGRESS
			? NULL
			: __atomic_exchange_n(&comm->deferred, NULL, __ATOMIC_ACQ_REL);

	if (!launch)
		return;
	if (state == RS_INTERPOSER_SUCCESS && !is_capturing(comm, rs_launch_stream(launch)))
		rs_launch_end(launch);
	rs_launch_submit(launch);
}
