/* vocabulary.h - the enumerations that recordings store. Numbers are part of the format. */
#ifndef RS_FORMAT_VOCABULARY_H
#define RS_FORMAT_VOCABULARY_H

#include <stdbool.h>
#include <stdint.h>

enum rs_kind {
	RS_KIND_UNKNOWN,
	RS_ALL_REDUCE,
	RS_ALL_GATHER,
	RS_REDUCE_SCATTER,
	RS_BROADCAST,
	RS_REDUCE,
	RS_ALL_TO_ALL,
	RS_GATHER,
	RS_SCATTER,
	RS_BARRIER,
	RS_SEND,
	RS_RECV,
	RS_KIND_COUNT
};

enum rs_dtype {
	RS_DTYPE_UNKNOWN,
	RS_INT8,
	RS_UINT8,
	RS_INT16,
	RS_INT32,
	RS_UINT32,
	RS_INT64,
	RS_UINT64,
	RS_FLOAT16,
	RS_FLOAT32,
	RS_FLOAT64,
	RS_BFLOAT16,
	RS_FLOAT8_E4M3,
	RS_FLOAT8_E5M2,
	RS_BOOL,
	RS_COMPLEX64,
	RS_COMPLEX128,
	RS_DTYPE_COUNT
};

/* How far an operation is known to have got. */
enum rs_state {
	RS_CALLED,     /* the call is under way and has launched nothing, as while connecting */
	RS_QUEUED,     /* launched, not started */
	RS_RUNNING,    /* started, not finished */
	RS_DONE,       /* finished; its times may still be unknown */
	RS_FAILED,     /* ended with an error */
	RS_UNVERIFIED, /* issued, and no probe could tell whether it finished */
	RS_STATE_COUNT
};

/* Where an operation's start and end come from. */
enum rs_source {
	RS_SOURCE_NONE,
	RS_SOURCE_KERNEL,      /* the GPU's timer, on every channel */
	RS_SOURCE_CHANNELS,    /* the GPU's timer, on the channels that were not stale */
	RS_SOURCE_REPAIRED,    /* in format 1: stale samples, moved to their own operation */
	RS_SOURCE_PROXY,       /* the network proxy's first and last event */
	RS_SOURCE_HOST,        /* the host's clock, read as the work began and ended */
	RS_SOURCE_APPROXIMATE, /* the host's clock, read some time after */
	RS_SOURCE_EVENTS,      /* CUDA events before and after the launch */
	/* Readers make these two of a split operation. Its start is by the GPU's timer. */
	RS_SOURCE_PROXY_END,    /* the end is the network proxy's last event */
	RS_SOURCE_FIRST_THREAD, /* the end is a lower bound */
	RS_SOURCE_STAMP_EVENT,  /* NCCL's stamp of the start, within those events, and the second */
	RS_SOURCE_MARKERS,      /* marker kernels around the launch in a graph */
	RS_SOURCE_START_MARKER, /* made by readers where the end had none, and is a lower bound */
	RS_SOURCE_LATE_WAIT, /* likewise, of a message that was over before the job waited for it */
	RS_SOURCE_COUNT
};

enum rs_span_kind {
	RS_SPAN_RANGE,
	RS_SPAN_STEP, /* stored as the instant at which a step ends */
	RS_SPAN_DATA_LOADER,
	RS_SPAN_GC,
	RS_SPAN_CONNECT, /* joining a job or making a group */
	RS_SPAN_NET,     /* one wait of one network step */
	RS_SPAN_KERNEL,
	RS_SPAN_COMM_KERNEL,
	RS_SPAN_COPY,
	RS_SPAN_NVTX,
	RS_SPAN_DEVICE, /* marked inside a kernel */
	RS_SPAN_WAIT,   /* a thread waits for an operation that it began earlier */
	RS_SPAN_KIND_COUNT,
	/* Samples are stored as spans, but readers keep them apart. */
	RS_SPAN_STACK = 64,
	RS_SPAN_READING,
	RS_SPAN_ERROR,
};

/* The mean time between two samples of a stack. */
#define RS_SAMPLE_PERIOD_NS 200000000LL

enum rs_thread_role {
	RS_THREAD_OTHER,
	RS_THREAD_MAIN,
	RS_THREAD_NATIVE, /* Python did not start it, as autograd's */
	RS_THREAD_WORKER, /* the main thread of a process that may load its data */
	RS_THREAD_ROLE_COUNT
};

/* Shares are in percent. Counts and the Xid are of the time since the reading before. */
enum rs_metric {
	/* Of a process. */
	RS_METRIC_CPU_WAIT, /* its main thread could run, and had no core */
	RS_METRIC_CPU_THROTTLED,
	RS_METRIC_STORAGE_WAIT,
	RS_METRIC_MEMORY_USED, /* of its cgroup's limit */
	/* Of a node. */
	RS_METRIC_MEMORY_PRESSURE,
	RS_METRIC_STORAGE_PRESSURE,
	/* Of a GPU. */
	RS_METRIC_GPU_CLOCK,         /* MHz */
	RS_METRIC_GPU_CLOCK_REASONS, /* NVML's bits */
	RS_METRIC_GPU_TEMPERATURE,
	RS_METRIC_GPU_XID,
	RS_METRIC_GPU_ECC_ERRORS,
	RS_METRIC_GPU_LINK_ERRORS,
	RS_METRIC_GPU_LOST,
	/* Of a port. */
	RS_METRIC_PORT_DOWN,
	RS_METRIC_PORT_RATE, /* Gb/s */
	RS_METRIC_PORT_DOWNS,
	RS_METRIC_PORT_ERRORS,
	RS_METRIC_PORT_RETRANSMITS,
	RS_METRIC_COUNT
};

static inline bool rs_metric_is_of_gpu(unsigned metric)
{
	return metric >= RS_METRIC_GPU_CLOCK && metric <= RS_METRIC_GPU_LOST;
}

/* The detail of a fetch that found its data loader empty. */
#define RS_LOADER_IS_EXHAUSTED 1

/* The detail of a step that the job did not mark itself. */
#define RS_STEP_BY_OPTIMIZER 1

/* What a network step waits for. */
enum rs_wait {
	RS_WAIT_NONE,
	RS_WAIT_SEND_GPU,  /* the local kernel has not produced the data */
	RS_WAIT_SEND_PEER, /* the receiver is not ready */
	RS_WAIT_SEND_WIRE, /* the data is on its way */
	RS_WAIT_RECV_WIRE, /* nothing has arrived */
	RS_WAIT_RECV_FLUSH,
	RS_WAIT_RECV_GPU, /* the local kernel has not consumed the data */
	RS_WAIT_COUNT
};

enum rs_lost {
	RS_LOST_OPS_OVERWRITTEN, /* the ring wrapped before the writer got to them */
	RS_LOST_OPS_NO_SLOT,     /* every slot held an operation still in flight */
	RS_LOST_OPS_DISK_LIMIT,
	RS_LOST_OPS_DAMAGED, /* counted by readers */
	RS_LOST_SPANS,
	RS_LOST_NAMES,
	RS_LOST_STALE_SAMPLES, /* GPU samples that failed their checks and were not repaired */
	RS_LOST_DEVICE_SPANS,  /* overwritten in a track's ring, or with only one end marked */
	RS_LOST_GPU_RECORDS,   /* kernels and copies that CUPTI dropped or timed impossibly */
	RS_LOST_COUNT
};

enum rs_ending {
	RS_ENDING_UNKNOWN, /* the input does not say */
	RS_ENDING_ALIVE,   /* still running when read */
	RS_ENDING_EXITED,  /* with a status */
	RS_ENDING_SIGNALED,
	RS_ENDING_VANISHED, /* killed, or gone without running its exit handlers */
	RS_ENDING_COUNT
};

/* Each returns the name used in all output, or NULL for an unknown value. */
const char *rs_kind_name(unsigned kind);
const char *rs_dtype_name(unsigned dtype);
const char *rs_state_name(unsigned state);
const char *rs_source_name(unsigned source);
const char *rs_span_kind_name(unsigned kind);
const char *rs_wait_name(unsigned wait);
const char *rs_lost_name(unsigned loss);
const char *rs_ending_name(unsigned ending);
const char *rs_metric_name(unsigned metric);
const char *rs_thread_role_name(unsigned role);

/* As PyTorch's traces and dumps name it; "Byte" for an unknown type. */
const char *rs_dtype_torch_name(unsigned dtype);
/* Takes 1 for an unknown type, as NCCL does not name uint8. */
unsigned rs_dtype_bytes(unsigned dtype);

static inline bool rs_kind_is_p2p(unsigned kind)
{
	return kind == RS_SEND || kind == RS_RECV;
}

/* The other end, or a root. */
static inline bool rs_kind_has_peer(unsigned kind)
{
	return kind == RS_BROADCAST || kind == RS_REDUCE || kind == RS_GATHER ||
	       kind == RS_SCATTER || rs_kind_is_p2p(kind);
}

/* No member leaves such an operation before the last has entered it. */
static inline bool rs_kind_synchronizes(unsigned kind)
{
	return kind == RS_ALL_REDUCE || kind == RS_ALL_GATHER || kind == RS_REDUCE_SCATTER ||
	       kind == RS_BARRIER;
}

/* Libraries count these by one member's share; their size is that share times the members. */
static inline bool rs_kind_counts_shares(unsigned kind)
{
	return kind == RS_ALL_GATHER || kind == RS_REDUCE_SCATTER || kind == RS_ALL_TO_ALL ||
	       kind == RS_GATHER || kind == RS_SCATTER;
}

/* Whether a stored operation of this source has its start and end in the GPU's own time. */
static inline bool rs_source_is_gpu_timer(unsigned source)
{
	return source == RS_SOURCE_KERNEL || source == RS_SOURCE_CHANNELS ||
	       source == RS_SOURCE_REPAIRED || source == RS_SOURCE_EVENTS ||
	       source == RS_SOURCE_STAMP_EVENT || source == RS_SOURCE_MARKERS;
}

static inline bool rs_state_in_flight(unsigned state)
{
	return state <= RS_RUNNING;
}

#endif
