/* What the catalog is told of a communicator after it was made. */
#include "probes/nccl/comm.h"

RS_RARE void rs_comm_hide_replays(struct rs_comm *comm)
{
	/* A witness may have seen some replays, and that count must not pass for all of them. */
	if (!comm->hides_replays)
		rs_group_note(comm->group,
			      comm->streams.witness ? RS_GROUP_MISCOUNTS_REPLAYS
						    : RS_GROUP_HIDES_REPLAYS,
			      0);
	comm->hides_replays = true;
}

RS_RARE void rs_comm_serve(struct rs_comm *comm, struct rs_live_group *group)
{
	RS_STORE(comm->served_id, RS_LOAD(group->id));
	RS_STORE(comm->served, group);
	rs_group_note(comm->group, RS_GROUP_SERVES, RS_LOAD(group->id));
}
