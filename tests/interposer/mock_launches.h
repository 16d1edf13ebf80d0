/* mock_launches.h - the mock NCCL's communicators, their launches, and what its plugin is told. */
#ifndef MOCK_LAUNCHES_H
#define MOCK_LAUNCHES_H

#include "fake_nccl.h"
#include "vendor.h"

enum {
	MOST_TASKS = 64
};

struct plan {
	struct comm *comm;
	struct fake_event tasks[MOST_TASKS];
	int count;
	bool is_captured;
};

struct comm {
	struct fake_comm about;
	int device;
	bool is_blocking, is_making;
	int polls_left; /* until what is in progress ends */
	struct stream *stream;
	struct plan plan;
	uint64_t stamps[64]; /* as the GPU and the host count them */
	unsigned gpu_count, host_count;
	struct comm *child, **child_place;
};

int mock_setting(const char *name, int otherwise);
/* From version 2.23 on, if NCCL_PROFILER_PLUGIN names one. */
void mock_start_plugin(struct comm *comm);
void mock_stop_plugin(const struct comm *comm);
void mock_add_task(struct comm *comm, struct fake_event task, int depth);
void mock_launch_tasks(struct comm *comm);
void mock_end_group(void);
/* As NCCL's worker does for a communicator that does not block. */
void mock_on_another_thread(void *(*run)(void *), void *argument);

#endif
