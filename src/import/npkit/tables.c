/* What event ids mean. They are not in a dump, and differ between libraries and their versions. */
#include <stdio.h>

#include "import/npkit/dump.h"

/* Spans in the order of their ids. Each takes two: its entry, and then its exit. */
#define NCCL_PRIMITIVES                                                                            \
	"ALL_REDUCE_RING ALL_REDUCE_TREE_UPDOWN ALL_REDUCE_TREE_SPLIT COPY_SEND "                  \
	"DIRECT_COPY_SEND DIRECT_RECV DIRECT_RECV_COPY_SEND DIRECT_RECV_REDUCE_COPY_SEND "         \
	"DIRECT_SEND DIRECT_SEND_FROM_OUTPUT RECV RECV_COPY_SEND RECV_REDUCE_COPY "                \
	"RECV_REDUCE_COPY_SEND RECV_REDUCE_SEND SEND SEND_FROM_OUTPUT PRIM_SIMPLE_WAIT_PEER "      \
	"PRIM_SIMPLE_REDUCE_OR_COPY_MULTI PRIM_LL_WAIT_SEND PRIM_LL_DATA_PROCESS "                 \
	"PRIM_LL128_WAIT_SEND PRIM_LL128_DATA_PROCESS NET_SEND NET_RECV"
#define NCCL_PHASES                                                                                \
	"ALL_REDUCE_RING_SEND ALL_REDUCE_RING_RECV_REDUCE_SEND "                                   \
	"ALL_REDUCE_RING_DIRECT_RECV_REDUCE_COPY_SEND ALL_REDUCE_RING_DIRECT_RECV_COPY_SEND "      \
	"ALL_REDUCE_RING_DIRECT_RECV ALL_REDUCE_TREE_UPDOWN_REDUCE "                               \
	"ALL_REDUCE_TREE_UPDOWN_BROADCAST ALL_REDUCE_TREE_SPLIT_REDUCE_BROADCAST "                 \
	"ALL_REDUCE_TREE_SPLIT_REDUCE ALL_REDUCE_TREE_SPLIT_BROADCAST SEND_RECV_LOCAL_COPY "       \
	"SEND_RECV_SEND SEND_RECV_RECV"
#define MSCCL_ADDITIONS "MSCCL_GENERIC_OP MSCCL_REDUCE"
#define RCCL_ADDITIONS                                                                             \
	"ALL_GATHER_RING ALL_GATHER_RING_SEND ALL_GATHER_RING_RECV_COPY_SEND "                     \
	"ALL_GATHER_RING_DIRECT_RECV NET_TEST MSCCL_GENERIC_OP MSCCL_REDUCE MSCCL_SEND "           \
	"MSCCL_RECV MSCCL_RUN MSCCL_RECV_REDUCE_COPY MSCCL_INIT BROADCAST_RING"
#define EARLY_MSCCL                                                                                \
	"SEND SEND_FROM_OUTPUT DIRECT_SEND DIRECT_SEND_FROM_OUTPUT RECV DIRECT_RECV REDUCE "       \
	"LOCAL_COPY COPY_SEND DIRECT_COPY_SEND RECV_COPY_SEND DIRECT_RECV_COPY_SEND "              \
	"RECV_COPY_DIRECT_SEND RECV_REDUCE_COPY RECV_REDUCE_SEND DIRECT_RECV_REDUCE_SEND "         \
	"RECV_REDUCE_COPY_SEND DIRECT_RECV_REDUCE_COPY_SEND NET_SEND NET_RECV DEP_CHECK"
#define CONNECTIONS                                                                                \
	"CONN_CUDA_IPC_WRITE CONN_CUDA_IPC_UPDATE_AND_SYNC CONN_CUDA_IPC_FLUSH CONN_IB_WRITE "     \
	"CONN_IB_UPDATE_AND_SYNC CONN_IB_FLUSH CONN_ETH_WRITE CONN_ETH_UPDATE_AND_SYNC "           \
	"CONN_ETH_FLUSH CONN_ETH_RECV_META CONN_ETH_RECV_DATA EXECUTOR_INIT"

/* MSCCL++'s executor has the entries of all its operations, and then all their exits. */
#define OPS_15 "BARRIER PUT PUT_PACKET GET COPY COPY_PACKET SIGNAL WAIT FLUSH " OPS_REDUCING
#define OPS_REDUCING                                                                               \
	"REDUCE REDUCE_PACKET REDUCE_SEND REDUCE_SEND_PACKET READ_REDUCE_COPY "                    \
	"READ_REDUCE_COPY_SEND"
#define OPS_MOVING                                                                                 \
	"PUT_WITH_SIGNAL PUT_WITH_SIGNAL_AND_FLUSH GET COPY COPY_PACKET TRANSFORM_TO_PACKET "      \
	"SIGNAL WAIT FLUSH "
#define OPS_LATER                                                                                  \
	" MULTI_LOAD_REDUCE_STORE RELAXED_SIGNAL RELAXED_WAIT PIPELINE SEM_RELEASE SEM_ACQUIRE"
#define OPS_18 "BARRIER PUT PUT_PACKET " OPS_MOVING OPS_REDUCING
#define OPS_20 "NOP BARRIER PUT PUT_PACKET READ_PUT_PACKET " OPS_MOVING OPS_REDUCING
#define OPS_28                                                                                     \
	"NOP BARRIER PUT PUT_PACKET READ_PUT_PACKET " OPS_MOVING                                   \
	"REDUCE REDUCE_PACKET REDUCE_COPY_PACKETS REDUCE_SEND REDUCE_SEND_PACKET "                 \
	"REDUCE_COPY_SEND_PACKETS READ_REDUCE_COPY READ_REDUCE_COPY_SEND" OPS_LATER
#define OPS_30                                                                                     \
	"NOP BARRIER PUT PUT_PACKETS READ_PUT_PACKETS PUT_WITH_SIGNAL "                            \
	"PUT_WITH_SIGNAL_AND_FLUSH GET COPY COPY_PACKETS UNPACK_PACKETS SIGNAL WAIT FLUSH "        \
	"REDUCE REDUCE_PACKETS REDUCE_COPY_PACKETS REDUCE_SEND REDUCE_SEND_PACKETS "               \
	"REDUCE_COPY_SEND_PACKETS READ_REDUCE READ_REDUCE_SEND" OPS_LATER                          \
	" MULTI_STORE MULTI_STORE_PKT"

/* From June 2024 to July 2026. */
static const struct executor {
	const char *spans, *ops;
	unsigned first_entry, first_exit;
} executors[] = {
	{ "EXECUTOR_INIT", OPS_15, 0x5, 0x15 },
	{ "EXECUTOR_INIT", OPS_18, 0x5, 0x17 },
	{ "EXECUTOR_INIT", "NOP " OPS_18, 0x5, 0x18 },
	{ CONNECTIONS, "NOP " OPS_18, 0x1b, 0x2e },
	{ CONNECTIONS " KERNEL_ALLREDUCE", "NOP " OPS_18, 0x1d, 0x30 },
	{ CONNECTIONS " KERNEL_ALLREDUCE", OPS_20, 0x1d, 0x31 },
	{ CONNECTIONS " KERNEL_ALLREDUCE", OPS_20 OPS_LATER, 0x1d, 0x37 },
	{ CONNECTIONS " KERNEL_ALLREDUCE", OPS_28, 0x1d, 0x39 },
	{ CONNECTIONS " KERNEL_ALLREDUCE", OPS_30, 0x1d, 0x3b },
};

static void define_span(struct rs_npkit_table *table, const char *name, unsigned entry,
			unsigned exit)
{
	table->ids[entry] = (struct rs_npkit_meaning){ name, RS_NPKIT_ENTRY };
	table->ids[exit] = (struct rs_npkit_meaning){ name, RS_NPKIT_EXIT, (uint8_t)entry };
}

/* An exit that follows its entry makes pairs; any other, the executor's two runs. */
static void define_spans(struct rs_model *model, struct rs_npkit_table *table, const char *names,
			 unsigned entry, unsigned exit)
{
	unsigned step = exit == entry + 1 ? 2 : 1;

	for (; *names; entry += step, exit += step) {
		int length = (int)strcspn(names, " ");
		define_span(table,
			    rs_model_format(model, "%s%.*s", step == 1 ? "EXECUTOR_" : "", length,
					    names),
			    entry, exit);
		names += length + (names[length] == ' ');
	}
}

static void define_syncs(struct rs_npkit_table *table, unsigned gpu_id)
{
	table->ids[gpu_id].role = RS_NPKIT_SYNC_GPU;
	table->ids[gpu_id + 1].role = RS_NPKIT_SYNC_CPU;
}

bool rs_npkit_builtin_table(struct rs_model *model, size_t number, bool is_amd,
			    struct rs_npkit_table *table)
{
	if (number == 0) {
		define_spans(model, table, NCCL_PRIMITIVES, 0x1, 0x2);
		define_syncs(table, 0x33);
		define_spans(model, table, NCCL_PHASES, 0x35, 0x36);
		define_spans(model, table, is_amd ? RCCL_ADDITIONS : MSCCL_ADDITIONS, 0x50, 0x51);
	} else if (number == 1) {
		define_spans(model, table, EARLY_MSCCL, 0x1, 0x2);
		define_syncs(table, 0x2b);
	} else if (number - 2 < RS_COUNT_OF(executors)) {
		const struct executor *executor = &executors[number - 2];
		define_syncs(table, 0x1);
		define_spans(model, table, executor->spans, 0x3, 0x4);
		define_spans(model, table, executor->ops, executor->first_entry,
			     executor->first_exit);
	} else {
		return false;
	}
	return true;
}

static void define_event(struct rs_model *model, struct rs_npkit_table *table, char *name,
			 size_t id)
{
	char *last_word = strrchr(name, '_');
	enum rs_npkit_role role = strcmp(name, "TIME_SYNC_GPU") == 0   ? RS_NPKIT_SYNC_GPU
				  : strcmp(name, "TIME_SYNC_CPU") == 0 ? RS_NPKIT_SYNC_CPU
				  : last_word && strcmp(last_word, "_ENTRY") == 0 ? RS_NPKIT_ENTRY
										  : RS_NPKIT_EXIT;

	if (last_word && (role == RS_NPKIT_ENTRY || strcmp(last_word, "_EXIT") == 0))
		*last_word = 0;
	table->ids[id] = (struct rs_npkit_meaning){ rs_model_string(model, name), role };
}

/* The header gives only where the operations begin, and their count tells their version. */
static void define_executor(struct rs_model *model, struct rs_npkit_table *table, unsigned entry,
			    unsigned exit)
{
	for (size_t i = 0; i < RS_COUNT_OF(executors); i++)
		if (executors[i].first_entry == entry && executors[i].first_exit == exit) {
			define_spans(model, table, executors[i].ops, entry, exit);
			return;
		}
	for (unsigned op = 0; entry + op < exit && exit + op < RS_NPKIT_IDS; op++)
		if (!op || (!table->ids[entry + op].role && !table->ids[exit + op].role))
			define_span(table, rs_model_format(model, "EXECUTOR_OP_%u", op), entry + op,
				    exit + op);
}

bool rs_npkit_read_header(struct rs_model *model, struct rs_stream *stream,
			  struct rs_npkit_table *table)
{
	char text[256], name[128], number[16];
	struct rs_slice line;
	bool has_spans = false;

	while (rs_stream_line(stream, &line)) {
		snprintf(text, sizeof text, "%.*s", (int)RS_MIN(line.length, sizeof text), line.at);
		unsigned long id =
			sscanf(text, " # define NPKIT_EVENT_%127s %15s", name, number) == 2
				? strtoul(number, NULL, 0)
				: 0;
		if (id && id < RS_NPKIT_IDS)
			define_event(model, table, name, id);
	}
	for (unsigned entry = 0; entry < RS_NPKIT_IDS; entry++) {
		struct rs_npkit_meaning opening = table->ids[entry];
		has_spans |= opening.role == RS_NPKIT_ENTRY;
		for (unsigned exit = 0; opening.role == RS_NPKIT_ENTRY && exit < RS_NPKIT_IDS;
		     exit++) {
			if (table->ids[exit].role != RS_NPKIT_EXIT ||
			    table->ids[exit].name != opening.name)
				continue;
			table->ids[exit].entry = (uint8_t)entry;
			if (strcmp(opening.name, "EXECUTOR_OP_BASE") == 0)
				define_executor(model, table, entry, exit);
		}
	}
	return has_spans;
}
