#include "format/nccl_variables.h"

#define FINE RS_VARIABLE_FINE
#define DEBUGGING RS_VARIABLE_DEBUGGING
#define UNDOCUMENTED RS_VARIABLE_UNDOCUMENTED
#define OBSOLETE RS_VARIABLE_OBSOLETE

const struct rs_nccl_variables rs_nccl_variables[] = {
	{ FINE,
	  "SOCKET_IFNAME SOCKET_FAMILY SOCKET_MAGIC SOCKET_RETRY_CNT SOCKET_RETRY_SLEEP_MSEC "
	  "SOCKET_POLL_TIMEOUT_MSEC SOCKET_NTHREADS NSOCKS_PERTHREAD CROSS_NIC IB_HCA IB_TIMEOUT "
	  "IB_RETRY_CNT IB_GID_INDEX IB_ADDR_FAMILY IB_ADDR_RANGE IB_ROCE_VERSION_NUM IB_SL IB_TC "
	  "IB_FIFO_TC IB_RETURN_ASYNC_EVENTS OOB_NET_ENABLE OOB_NET_IFNAME UID_STAGGER_THRESHOLD "
	  "UID_STAGGER_RATE NET NET_PLUGIN TUNER_PLUGIN PROFILER_PLUGIN ENV_PLUGIN "
	  "IGNORE_CPU_AFFINITY CONF_FILE DEBUG DEBUG_FILE DEBUG_SUBSYS DEBUG_TIMESTAMP_FORMAT "
	  "DEBUG_TIMESTAMP_LEVELS COLLNET_ENABLE COLLNET_NODE_THRESHOLD CTA_POLICY NETDEVS_POLICY "
	  "DEBUG_LEVELS RUN_DIAGNOSTICS RUN_RAS_DIAGNOSTICS DIAGNOSTICS_* "
	  "MULTI_RANK_GPU_ENABLE TOPO_FILE TOPO_DUMP_FILE SET_THREAD_NAME",
	  NULL },
	{ FINE, "VERSION HOME ROOT ROOT_DIR INCLUDE_DIR LIB_DIR", NULL },
	{ FINE, "CFT_ENABLE", NULL },
	{ OBSOLETE,
	  "ASYNC_ERROR_HANDLING BLOCKING_WAIT DESYNC_DEBUG ENABLE_TIMING AVOID_RECORD_STREAMS",
	  "is PyTorch's old name for the variable that now starts with TORCH_NCCL_; NCCL never "
	  "read it" },
	{ OBSOLETE, "CHECKS_DISABLE",
	  "once skipped the checks of arguments; NCCL_CHECK_POINTERS now turns the costly ones "
	  "on" },
	{ OBSOLETE, "IB_CUDA_SUPPORT IB_GDR_LEVEL",
	  "once controlled GPUDirect RDMA; NCCL_NET_GDR_LEVEL does that now" },
	{ OBSOLETE, "LL_THRESHOLD",
	  "once set the size up to which the LL protocol was used; NCCL's tuning model or "
	  "NCCL_PROTO decides now" },
	{ OBSOLETE, "SINGLE_RING_THRESHOLD",
	  "once set the size up to which one ring was used; NCCL's tuning model decides now" },
	{ OBSOLETE, "TREE_THRESHOLD",
	  "once set the size up to which trees were used; NCCL's tuning model or NCCL_ALGO decides "
	  "now" },
	{ DEBUGGING, "P2P_DISABLE",
	  "stops direct transfers over NVLink and PCIe, so traffic within a node goes through host "
	  "memory, many times slower" },
	{ DEBUGGING, "P2P_LEVEL",
	  "limits how far apart two GPUs may be for direct transfers; the rest go through host "
	  "memory" },
	{ DEBUGGING, "P2P_DIRECT_DISABLE",
	  "stops GPUs of one process from reading each other's user buffers, which adds a copy" },
	{ DEBUGGING, "SHM_DISABLE",
	  "stops transfers through shared memory, so GPUs with no direct path use the network even "
	  "within a node" },
	{ DEBUGGING, "BUFFSIZE",
	  "sets the buffer between each pair of GPUs; smaller saves memory and costs bandwidth" },
	{ DEBUGGING, "NTHREADS",
	  "sets the threads of each channel's block; too few cannot fill the link" },
	{ DEBUGGING, "MAX_NCHANNELS MAX_CTAS",
	  "caps the channels, which frees the GPU's multiprocessors for compute and costs "
	  "bandwidth" },
	{ DEBUGGING, "MIN_NCHANNELS MIN_CTAS",
	  "forces more channels, which takes the GPU's multiprocessors from compute" },
	{ DEBUGGING, "CHECK_POINTERS CHECK_MODE",
	  "checks the arguments of every call, which adds latency to each" },
	{ DEBUGGING, "LAUNCH_MODE",
	  "chooses how one process launches on several GPUs; GROUP is a deprecated way" },
	{ DEBUGGING, "IB_DISABLE",
	  "turns InfiniBand and RoCE off, so nodes talk over TCP sockets, many times slower" },
	{ DEBUGGING, "IB_AR_THRESHOLD IB_ADAPTIVE_ROUTING IB_OOO_RQ",
	  "changes when InfiniBand may route packets adaptively and out of order" },
	{ DEBUGGING, "IB_QPS_PER_CONNECTION IB_SPLIT_DATA_ON_QPS",
	  "spreads each connection over several queue pairs, which can help routing and adds "
	  "latency" },
	{ DEBUGGING, "IB_PCI_RELAXED_ORDERING",
	  "changes whether PCIe may reorder the network card's writes, which matters for bandwidth "
	  "in virtual machines" },
	{ DEBUGGING, "IB_ECE_ENABLE",
	  "changes whether InfiniBand connections negotiate congestion control and other "
	  "extensions" },
	{ DEBUGGING, "IB_MERGE_NICS NET_MERGE_POLICY",
	  "changes whether the ports of a network card are used as one device" },
	{ DEBUGGING, "MEM_SYNC_DOMAIN",
	  "moves NCCL's kernels to another memory synchronisation domain, so that their fences may "
	  "hold up compute" },
	{ DEBUGGING, "CUMEM_ENABLE CUMEM_HOST_ENABLE",
	  "chooses CUDA's newer allocator; without it NVLS, buffer registration and lazy "
	  "connection do not work" },
	{ DEBUGGING, "NET_GDR_LEVEL NET_GDR_C2C",
	  "limits where the network card may reach GPU memory directly; elsewhere data is staged "
	  "in host memory" },
	{ DEBUGGING, "NET_GDR_READ",
	  "changes whether sends read straight from GPU memory, which is slower on some PCIe "
	  "platforms" },
	{ DEBUGGING, "NET_SHARED_BUFFERS NET_SHARED_COMMS",
	  "changes whether peers share network buffers and connections; unshared, memory grows "
	  "with the peers" },
	{ DEBUGGING, "IGNORE_NET_MISMATCH IGNORE_COLLNET_MISMATCH",
	  "lets a job start although its ranks see different network devices" },
	{ DEBUGGING, "ALGO",
	  "overrides NCCL's choice of algorithm for each size, which is usually slower for some "
	  "sizes" },
	{ DEBUGGING, "PROTO",
	  "overrides NCCL's choice of protocol; forcing LL128 where it is unsupported can corrupt "
	  "data" },
	{ DEBUGGING, "NVB_DISABLE", "stops routing over NVLink through a third GPU" },
	{ DEBUGGING, "PXN_DISABLE P2P_PXN_LEVEL PXN_C2C",
	  "changes whether a GPU may use another GPU's network card, which keeps traffic on one "
	  "rail" },
	{ DEBUGGING, "RUNTIME_CONNECT",
	  "changes whether peers connect on first use; connecting all at the start takes longer "
	  "and more memory" },
	{ DEBUGGING, "GRAPH_REGISTER LOCAL_REGISTER LEGACY_CUDA_REGISTER WIN_ENABLE",
	  "changes whether user buffers are registered for transfers without copies" },
	{ DEBUGGING, "SET_STACK_SIZE",
	  "sizes the GPU's stack for all of NCCL's kernels at the start, which costs memory" },
	{ DEBUGGING, "GRAPH_MIXING_SUPPORT GRAPH_STREAM_ORDERING",
	  "changes how CUDA graphs are ordered with other calls; turned off, mixing them can "
	  "hang" },
	{ DEBUGGING, "DMABUF_ENABLE",
	  "changes whether GPU memory is registered with the network card through dma-buf" },
	{ DEBUGGING, "P2P_NET_CHUNKSIZE",
	  "sets the size of the pieces in which sends cross the network" },
	{ DEBUGGING, "P2P_LL_THRESHOLD ALLOC_P2P_NET_LL_BUFFERS",
	  "changes when sends use the low-latency protocol, which halves their bandwidth" },
	{ DEBUGGING, "COMM_BLOCKING",
	  "overrides whether the program's communicators block, which it may not expect" },
	{ DEBUGGING, "CGA_CLUSTER_SIZE",
	  "sets how many of NCCL's blocks must be scheduled together, which affects overlap with "
	  "compute" },
	{ DEBUGGING, "NVLS_ENABLE",
	  "changes whether NVSwitch does reductions; off, all-reduce within a node is slower" },
	{ DEBUGGING, "MNNVL_ENABLE MNNVL_UUID MNNVL_CLIQUE_ID",
	  "overrides which nodes are taken to share an NVLink domain" },
	{ DEBUGGING, "RAS_ENABLE RAS_ADDR RAS_TIMEOUT_FACTOR",
	  "changes NCCL's own health monitor, which ncclras queries" },
	{ DEBUGGING, "LAUNCH_ORDER_IMPLICIT LAUNCH_RACE_FATAL",
	  "orders kernels of different communicators as the host launched them, which can cost "
	  "overlap" },
	{ DEBUGGING, "IPC_USE_ABSTRACT_SOCKET",
	  "changes whether local processes meet on an abstract socket or on a file" },
	{ DEBUGGING, "SYM_GIN_KERNELS_ENABLE",
	  "changes whether symmetric kernels may drive the network from the GPU" },
	{ UNDOCUMENTED, "P2P_USE_CUDA_MEMCPY",
	  "makes a host thread copy each step between GPUs with cudaMemcpyAsync; kernels still run "
	  "and hold their multiprocessors, direct pointers and buffer registration are lost, and "
	  "it does not enable P2P where there was none" },
	{ UNDOCUMENTED, "SHM_USE_CUDA_MEMCPY SHM_MEMCPY_MODE",
	  "makes a host thread copy each step of shared-memory transfers with cudaMemcpyAsync, in "
	  "the versions that still read it" },
	{ UNDOCUMENTED, "HOSTID",
	  "replaces the host's identity, so ranks with different values talk over the network even "
	  "on one node" },
	{ UNDOCUMENTED, "COMM_ID",
	  "fixes the address at which communicators meet, so their ids repeat across communicators "
	  "and runs" },
	{ UNDOCUMENTED, "ALLGATHERV_ENABLE",
	  "changes whether grouped broadcasts become one all-gather" },
	{ UNDOCUMENTED, "P2P_READ_ENABLE",
	  "changes whether a GPU pulls data from its peer rather than pushing it" },
	{ UNDOCUMENTED, "IGNORE_DISABLED_P2P",
	  "hides the error for NVLinks whose peer access the driver has disabled" },
	{ UNDOCUMENTED, "MIN_NRINGS MAX_NRINGS",
	  "is an old name for the least or most channels, which trade bandwidth against the GPU's "
	  "multiprocessors" },
	{ UNDOCUMENTED,
	  "MIN_P2P_NCHANNELS MAX_P2P_NCHANNELS NCHANNELS_PER_NET_PEER P2P_PER_CHANNEL_NET_BW "
	  "P2P_MAX_PEERS UNPACK_DOUBLE_NCHANNELS",
	  "changes how many channels sends and all-to-alls use, trading bandwidth against the "
	  "GPU's multiprocessors" },
	{ UNDOCUMENTED,
	  "CHUNK_SIZE P2P_NVL_CHUNKSIZE P2P_PCI_CHUNKSIZE NVLS_CHUNKSIZE NVLSTREE_MAX_CHUNKSIZE",
	  "sets the size of the pieces that a transfer is cut into; ranks that disagree can hang" },
	{ UNDOCUMENTED, "LL_BUFFSIZE LL128_BUFFSIZE LL128_NTHREADS LL128_C2C THREAD_THRESHOLDS",
	  "retunes the low-latency protocols; ranks that disagree can hang" },
	{ UNDOCUMENTED, "NVLS_NCHANNELS", "sets the channels for reductions in NVSwitch" },
	{ UNDOCUMENTED, "PAT_ENABLE",
	  "changes whether all-gather and reduce-scatter may use the PAT algorithm" },
	{ UNDOCUMENTED, "GRAPH_FILE",
	  "replaces NCCL's search for rings and trees with a file, which is wrong on any other "
	  "topology" },
	{ UNDOCUMENTED,
	  "GRAPH_DUMP_FILE GRAPH_DUMP_FILE_RANK TOPO_DUMP_FILE_RANK PARAM_DUMP_ALL "
	  "REPORT_CONNECT_PROGRESS WARN_ENABLE_DEBUG_INFO",
	  "only makes NCCL write more about itself" },
	{ UNDOCUMENTED,
	  "GDRCOPY_ENABLE GDRCOPY_FIFO_ENABLE GDRCOPY_FLUSH_ENABLE GDRCOPY_SYNC_ENABLE",
	  "changes whether the host reaches GPU memory through GDRCopy" },
	{ UNDOCUMENTED, "GDR_FLUSH_DISABLE NET_FORCE_FLUSH",
	  "changes the flush after data arrives in GPU memory; without a needed one, kernels read "
	  "old data" },
	{ UNDOCUMENTED, "IB_PKEY IB_PKEY_VALUE", "chooses the InfiniBand partition" },
	{ UNDOCUMENTED, "IB_USE_INLINE",
	  "sends small control messages inline in InfiniBand requests" },
	{ UNDOCUMENTED, "NET_MERGE_LEVEL NET_FORCE_MERGE IB_MERGE_VFS",
	  "changes which network cards are used as one device" },
	{ UNDOCUMENTED, "NET_DISABLE_INTRA",
	  "stops NCCL from using the network within a node even where it is faster" },
	{ UNDOCUMENTED, "NET_OVERHEAD",
	  "changes the network's latency in the tuning model, and so the algorithms chosen" },
	{ UNDOCUMENTED, "COMM_SPLIT_SHARE_RESOURCES COMM_SHRINK_SHARE_RESOURCES",
	  "makes derived communicators share buffers and threads, which saves memory and "
	  "serialises their work" },
	{ UNDOCUMENTED, "PROXY_DUMP_SIGNAL",
	  "makes NCCL print its proxies' state on that signal, in place of the program's handler" },
	{ UNDOCUMENTED, "PROXY_CPUSET",
	  "pins NCCL's proxy threads to cores; shared cores slow the network" },
	{ UNDOCUMENTED, "PROXY_APPEND_BATCH_SIZE PROGRESS_APPENDOP_FREQ",
	  "changes how often the proxy takes up new work" },
	{ UNDOCUMENTED, "NVTX_DISABLE", "removes NCCL's NVTX ranges from profiles" },
	{ UNDOCUMENTED, "WORK_FIFO_BYTES WORK_ARGS_BYTES",
	  "sizes the queue through which kernels get their work" },
	{ UNDOCUMENTED, "SOCKET_INLINE SOCKET_MIN_TASKSIZE SOCKET_RCVBUF SOCKET_SNDBUF",
	  "retunes the TCP transport's buffers and pieces" },
	{ UNDOCUMENTED, "IB_RESILIENCY_* IB_MQP_RETRY_*",
	  "changes how InfiniBand connections retry and fail over" },
	{ UNDOCUMENTED, "GIN_* GDAKI_* RMA_* NUM_RMA_CTX",
	  "tunes networking that kernels or one-sided calls drive, which ordinary collectives do "
	  "not use" },
	{ UNDOCUMENTED, "SYM_* LSA_TEAM_SIZE WIN_STRIDE",
	  "tunes the kernels for symmetric memory" },
	{ UNDOCUMENTED,
	  "CE_* HIER_CE_COLL_* ENQUEUE_REARCH_ENABLE GDRCOPY_USE_INTERNAL_DMABUF "
	  "IB_EVENT_BASED_LB* "
	  "IB_RAIL_POLICY IB_SORT_MERGE_NICS IB_WQE_LATENCY_* NUM_RMA_INT_CTX NVLS_UB_SIZE "
	  "P2P_PER_CHANNEL_REG_NET_BW PROGRESS_COUNTER* "
	  "CONNECT_ROUND_MAX_PEERS DEV_API_JIT DISABLE_MEM_MANAGER ELASTIC_BUFFER_REGISTER "
	  "ENABLE_VERSION_CHECK GRAPH_HELPER_DISABLE GROUP_CUDA_STREAM IBVERBS_LIB IB_DATA_DIRECT "
	  "IB_DEVICE_PCI_ORDER IB_PREPOST_RECEIVE_WORK_REQUESTS IB_QUERY_PORT_SPEED "
	  "IB_RECEIVER_SIDE_MATCHING_SCHEME IB_ROUTABLE_FLID_GID_INDEX IB_SUBNET_AWARE_ROUTING "
	  "IB_SUBNET_PREFIX_LEN IB_WARN_RAIL_LOCAL L1_SHARED_MEMORY_CARVEOUT MLOPART_RDMA_ENABLE "
	  "MNNVL_CROSS_CLIQUE MNNVL_RAIL_PER_HOST MNNVL_SCATTER_NETS_ENABLE MULTI_SEGMENT_REGISTER "
	  "NET_GDR_MLOPART NET_OPTIONAL_RECV_COMPLETION NET_PLUGIN_REF_COUNT NO_CACHE "
	  "NVB_PRECONNECT NVLINK_UTIL_CENTRIC_SCHED_ENABLE P2P_EPOCH_ENABLE "
	  "P2P_SCHEDULE_GROUP_SIZE SET_CPU_STACK_SIZE SHADOW_MEMPOOL_MAX_SIZE SHM_LOCALITY "
	  "SINGLE_PROC_MEM_REG_ENABLE TOPO_SPLIT_MLOPART",
	  "sets an internal parameter, whose meaning may change with any release" },
};

const size_t rs_nccl_variable_rows = sizeof rs_nccl_variables / sizeof *rs_nccl_variables;

const char rs_nccl_usual_settings[] =
	" "
	"ALLGATHERV_ENABLE=1 ALLOC_P2P_NET_LL_BUFFERS=0 BUFFSIZE=4194304 CHECK_POINTERS=0 "
	"CHUNK_SIZE=0 COMM_BLOCKING=1 CONNECT_ROUND_MAX_PEERS=128 DEV_API_JIT=0 "
	"DISABLE_MEM_MANAGER=0 DMABUF_ENABLE=1 ELASTIC_BUFFER_REGISTER=1 ENABLE_VERSION_CHECK=1 "
	"GDRCOPY_ENABLE=0 GDRCOPY_FIFO_ENABLE=1 GDRCOPY_FLUSH_ENABLE=0 GDRCOPY_SYNC_ENABLE=1 "
	"GDR_FLUSH_DISABLE=0 GRAPH_DUMP_FILE_RANK=0 GRAPH_HELPER_DISABLE=0 GRAPH_MIXING_SUPPORT=1 "
	"GRAPH_REGISTER=1 IB_AR_THRESHOLD=8192 IB_DATA_DIRECT=1 IB_DEVICE_PCI_ORDER=1 "
	"IB_DISABLE=0 IB_ECE_ENABLE=1 IB_MERGE_NICS=1 IB_MERGE_VFS=1 IB_OOO_RQ=0 "
	"IB_PCI_RELAXED_ORDERING=2 IB_PKEY=0 IB_QPS_PER_CONNECTION=1 IB_QUERY_PORT_SPEED=1 "
	"IB_ROUTABLE_FLID_GID_INDEX=1 IB_SPLIT_DATA_ON_QPS=0 IB_SUBNET_AWARE_ROUTING=0 "
	"IB_SUBNET_PREFIX_LEN=24 IB_USE_INLINE=0 IB_WARN_RAIL_LOCAL=0 IGNORE_COLLNET_MISMATCH=0 "
	"IGNORE_DISABLED_P2P=0 IGNORE_NET_MISMATCH=1 IPC_USE_ABSTRACT_SOCKET=1 "
	"L1_SHARED_MEMORY_CARVEOUT=0 LAUNCH_MODE=PARALLEL LAUNCH_ORDER_IMPLICIT=0 "
	"LAUNCH_RACE_FATAL=1 LEGACY_CUDA_REGISTER=0 LL128_C2C=1 LOCAL_REGISTER=1 LSA_TEAM_SIZE=0 "
	"MIN_P2P_NCHANNELS=1 MLOPART_RDMA_ENABLE=0 MNNVL_CROSS_CLIQUE=0 MNNVL_ENABLE=2 "
	"MNNVL_RAIL_PER_HOST=0 MNNVL_SCATTER_NETS_ENABLE=1 MULTI_SEGMENT_REGISTER=1 "
	"NET_DISABLE_INTRA=0 NET_FORCE_FLUSH=0 NET_GDR_C2C=1 NET_GDR_MLOPART=0 "
	"NET_OPTIONAL_RECV_COMPLETION=1 NET_SHARED_COMMS=1 NVB_DISABLE=0 NVB_PRECONNECT=1 "
	"NVLS_CHUNKSIZE=131072 NVLS_ENABLE=2 NVTX_DISABLE=0 P2P_DIRECT_DISABLE=0 P2P_DISABLE=0 "
	"P2P_EPOCH_ENABLE=1 P2P_LL_THRESHOLD=16384 P2P_NET_CHUNKSIZE=131072 P2P_PXN_LEVEL=2 "
	"P2P_USE_CUDA_MEMCPY=0 PAT_ENABLE=2 PROGRESS_APPENDOP_FREQ=8 PROXY_APPEND_BATCH_SIZE=16 "
	"PXN_DISABLE=0 RAS_ENABLE=1 RAS_TIMEOUT_FACTOR=1 REPORT_CONNECT_PROGRESS=0 "
	"RUNTIME_CONNECT=1 SET_CPU_STACK_SIZE=1 SET_STACK_SIZE=0 "
	"SHADOW_MEMPOOL_MAX_SIZE=1073741824 SHM_DISABLE=0 SHM_USE_CUDA_MEMCPY=0 "
	"SINGLE_PROC_MEM_REG_ENABLE=0 SYM_GIN_KERNELS_ENABLE=1 TOPO_DUMP_FILE_RANK=0 "
	"TOPO_SPLIT_MLOPART=1 UNPACK_DOUBLE_NCHANNELS=1 WIN_ENABLE=1 "
	/* aws-ofi-nccl puts these in the environment itself. */
	"BUFFSIZE=8388608 NVLS_CHUNKSIZE=524288 NVLSTREE_MAX_CHUNKSIZE=524288 "
	"P2P_NET_CHUNKSIZE=524288 ";
