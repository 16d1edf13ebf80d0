#include "probes/cupti/flush.h"

#include "format/layout.h"
#include "probes/cupti/library.h"
#include "recorder/thread.h"

/* A flush takes about a millisecond. */
#define PATIENCE_NS (100 * RS_MS)

/* cuStreamBeginCapture in its versions, and cuStreamEndCapture; each has a per-thread twin. */
static const struct {
	uint32_t id;
	bool begins;
} calls[] = { { 495, true }, { 496, true }, { 539, true },  { 540, true },
	      { 720, true }, { 721, true }, { 497, false }, { 498, false } };

/* cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx, with their twins. */
static const uint32_t launches[] = { 307, 442, 477, 478, 652, 653 };

static void *our_subscriber;
static bool has_kernel;

/* Each side sets its own and then reads the other's, so at least one sees the other. */
static int32_t captures;
static uint32_t is_flushing;

int rs_cupti_watch_captures(void *subscriber)
{
	int result = RS_CUPTI_OK;

	our_subscriber = subscriber;
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
		int failure = rs_cupti.enable_callback(1, subscriber, RS_CUPTI_DRIVER, calls[i].id);
		/* Older versions lack the later calls that begin one. */
		result = failure && !calls[i].begins ? failure : result;
	}
	return result;
}

static void watch_launches(bool is_on)
{
	for (size_t i = 0; i < sizeof launches / sizeof *launches; i++)
		rs_cupti.enable_callback(is_on, our_subscriber, RS_CUPTI_DRIVER, launches[i]);
}

void rs_cupti_await_kernel(void)
{
	watch_launches(true);
}

static void note_launch(uint32_t id, const struct rs_cupti_call *call)
{
	if (!call->has_returned || *call->result ||
	    __atomic_load_n(&captures, __ATOMIC_SEQ_CST) > 0)
		return;
	for (size_t i = 0; i < sizeof launches / sizeof *launches; i++)
		if (launches[i] == id)
			RS_RELEASE(has_kernel, true);
}

static void begin_capture(void)
{
	__atomic_add_fetch(&captures, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&is_flushing, __ATOMIC_SEQ_CST))
		rs_wait_while(&is_flushing, 1, PATIENCE_NS);
}

/* A job may end a capture that it never began. */
static void end_capture(void)
{
	if (__atomic_sub_fetch(&captures, 1, __ATOMIC_SEQ_CST) < 0)
		__atomic_add_fetch(&captures, 1, __ATOMIC_SEQ_CST);
}

void rs_cupti_note_driver_call(uint32_t id, const struct rs_cupti_call *call)
{
	if (!RS_LOAD(has_kernel))
		note_launch(id, call);
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
		if (calls[i].id != id)
			continue;
		if (calls[i].begins && !call->has_returned)
			begin_capture();
		else if (call->has_returned && (!calls[i].begins || *call->result))
			end_capture();
	}
}

void rs_cupti_flush_if_safe(void)
{
	static bool has_flushed;

	if (!RS_ACQUIRE(has_kernel))
		return;
	if (!has_flushed)
		watch_launches(false);
	has_flushed = true;
	__atomic_store_n(&is_flushing, 1, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&captures, __ATOMIC_SEQ_CST) <= 0)
		rs_cupti.flush(0);
	rs_set_and_wake(&is_flushing, 0);
}
