#include "format/vocabulary.h"

#include <stddef.h>

#define NAME_IN(names, value) ((value) < sizeof(names) / sizeof(*(names)) ? (names)[value] : NULL)

const char *rs_kind_name(unsigned kind)
{
	static const char *const names[RS_KIND_COUNT] = {
		NULL,         "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
		"all_to_all", "gather",     "scatter",    "barrier",        "send",      "recv",
	};
	return NAME_IN(names, kind);
}

static const struct {
	const char *name;
	unsigned bytes;
} dtypes[RS_DTYPE_COUNT] = {
	{ NULL, 1 },          { "int8", 1 },        { "uint8", 1 },   { "int16", 2 },
	{ "int32", 4 },       { "uint32", 4 },      { "int64", 8 },   { "uint64", 8 },
	{ "float16", 2 },     { "float32", 4 },     { "float64", 8 }, { "bfloat16", 2 },
	{ "float8_e4m3", 1 }, { "float8_e5m2", 1 }, { "bool", 1 },    { "complex64", 8 },
	{ "complex128", 16 },
};

const char *rs_dtype_name(unsigned dtype)
{
	return dtype < RS_DTYPE_COUNT ? dtypes[dtype].name : NULL;
}

const char *rs_dtype_torch_name(unsigned dtype)
{
	static const char *const names[RS_DTYPE_COUNT] = {
		[RS_DTYPE_UNKNOWN] = "Byte",
		[RS_INT8] = "Char",
		[RS_UINT8] = "Byte",
		[RS_INT16] = "Short",
		[RS_INT32] = "Int",
		[RS_UINT32] = "UInt32",
		[RS_INT64] = "Long",
		[RS_UINT64] = "UInt64",
		[RS_FLOAT16] = "Half",
		[RS_FLOAT32] = "Float",
		[RS_FLOAT64] = "Double",
		[RS_BFLOAT16] = "BFloat16",
		[RS_FLOAT8_E4M3] = "Float8_e4m3fn",
		[RS_FLOAT8_E5M2] = "Float8_e5m2",
		[RS_BOOL] = "Bool",
		[RS_COMPLEX64] = "ComplexFloat",
		[RS_COMPLEX128] = "ComplexDouble",
	};
	return NAME_IN(names, dtype);
}

unsigned rs_dtype_bytes(unsigned dtype)
{
	return dtype < RS_DTYPE_COUNT ? dtypes[dtype].bytes : 1;
}

const char *rs_state_name(unsigned state)
{
	static const char *const names[RS_STATE_COUNT] = {
		"called", "queued", "running", "done", "failed", "unverified",
	};
	return NAME_IN(names, state);
}

const char *rs_source_name(unsigned source)
{
	static const char *const names[RS_SOURCE_COUNT] = {
		NULL,           "kernel",       "channels",        "repaired",
		"proxy",        "host",         "approximate",     "events",
		"proxy_end",    "first_thread", "stamp_and_event", "markers",
		"start_marker", "late_wait",
	};
	return NAME_IN(names, source);
}

const char *rs_span_kind_name(unsigned kind)
{
	static const char *const names[RS_SPAN_KIND_COUNT] = {
		"range",  "step",        "data_loader", "gc",   "connect", "net",
		"kernel", "comm_kernel", "copy",        "nvtx", "device",  "wait",
	};
	return NAME_IN(names, kind);
}

const char *rs_wait_name(unsigned wait)
{
	static const char *const names[RS_WAIT_COUNT] = {
		NULL,        "send_gpu_wait",   "send_peer_wait", "send_wait",
		"recv_wait", "recv_flush_wait", "recv_gpu_wait",
	};
	return NAME_IN(names, wait);
}

const char *rs_lost_name(unsigned loss)
{
	static const char *const names[RS_LOST_COUNT] = {
		"overwritten", "no_slot",       "disk_limit",   "damaged",     "spans",
		"names",       "stale_samples", "device_spans", "gpu_records",
	};
	return NAME_IN(names, loss);
}

const char *rs_ending_name(unsigned ending)
{
	static const char *const names[RS_ENDING_COUNT] = {
		NULL, "alive", "exited", "signaled", "vanished",
	};
	return NAME_IN(names, ending);
}

const char *rs_metric_name(unsigned metric)
{
	static const char *const names[RS_METRIC_COUNT] = {
		"cpu_wait_percent",
		"cpu_throttled_percent",
		"storage_wait_percent",
		"memory_used_percent",
		"memory_pressure_percent",
		"storage_pressure_percent",
		"gpu_clock_mhz",
		"gpu_clock_reasons",
		"gpu_temperature_celsius",
		"gpu_xid",
		"gpu_ecc_errors",
		"gpu_link_errors",
		"gpu_lost",
		"port_down",
		"port_rate_gbps",
		"port_downs",
		"port_errors",
		"port_retransmits",
	};
	return NAME_IN(names, metric);
}

const char *rs_thread_role_name(unsigned role)
{
	static const char *const names[RS_THREAD_ROLE_COUNT] = { "other", "main", "native",
								 "worker" };

	return NAME_IN(names, role);
}
