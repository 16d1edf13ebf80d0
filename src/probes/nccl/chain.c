#include "probes/nccl/chain.h"

#include <stdlib.h>

#include "probes/nccl/dispatch.h"
#include "probes/nccl/next_plugin.h"

enum {
	PAIR_COUNT = 1 << 17
};

/* NCCL names a parent long after its stop, so a pair stays readable until its place is needed. */
struct pair {
	uint32_t ref;
	bool is_kept; /* not stopped yet, or the parent of a graph's replays */
	bool stays;
	rs_handle ours;
	void *theirs;
	uint64_t comm_id; /* of a context */
};

const struct rs_nccl_plugin *rs_next_plugin;

static struct {
	int version;
	int their_mask; /* they may change it at any time */
	struct pair *pairs;
	uint32_t last_ref;
} chain;

static void publish_mask(void)
{
	rs_policy_add_events(rs_next_plugin_events(RS_LOAD(chain.their_mask), chain.version));
}

void rs_chain_load(const struct rs_nccl_greeting *greeting)
{
	static bool has_looked;

	if (!has_looked) {
		const struct rs_nccl_plugin *plugin =
			rs_next_plugin_find(greeting->version, &chain.version);
		chain.pairs = plugin ? calloc(PAIR_COUNT, sizeof *chain.pairs) : NULL;
		RS_RELEASE(rs_next_plugin, chain.pairs ? plugin : NULL);
		has_looked = true;
	}
}

/* Falls back to our handle alone when every pair is in use. */
static rs_handle pair_up(rs_handle ours, void *theirs, bool stays, uint64_t comm_id)
{
	for (int tries = 0; theirs && tries < PAIR_COUNT; tries++) {
		uint32_t ref = __atomic_add_fetch(&chain.last_ref, 1, __ATOMIC_RELAXED);
		struct pair *pair = &chain.pairs[ref % PAIR_COUNT];
		if (__atomic_exchange_n(&pair->is_kept, true, __ATOMIC_ACQUIRE))
			continue;
		RS_STORE(pair->ref, ref - 1);
		RS_RELEASE(pair->ours, ours);
		RS_RELEASE(pair->theirs, theirs);
		RS_RELEASE(pair->comm_id, comm_id);
		RS_RELEASE(pair->stays, stays);
		RS_RELEASE(pair->ref, ref);
		return rs_handle_make(RS_HANDLE_CHAINED, 0, ref);
	}
	return ours;
}

/* Splits any handle. One that is not a pair is ours alone; a stale pair is nobody's. */
static struct pair split(rs_handle handle)
{
	if (rs_handle_type(handle) != RS_HANDLE_CHAINED || !rs_chain_is_active())
		return (struct pair){ .ours = handle };
	const struct pair *pair = &chain.pairs[(uint32_t)handle % PAIR_COUNT];
	struct pair copy = {
		.stays = RS_ACQUIRE(pair->stays),
		.ours = RS_ACQUIRE(pair->ours),
		.theirs = RS_ACQUIRE(pair->theirs),
		.comm_id = RS_ACQUIRE(pair->comm_id),
	};
	return RS_LOAD(pair->ref) == (uint32_t)handle ? copy : (struct pair){ 0 };
}

static void let_go(rs_handle handle)
{
	RS_RELEASE(chain.pairs[(uint32_t)handle % PAIR_COUNT].is_kept, false);
}

rs_handle rs_chain_greet(const struct rs_nccl_greeting *given, rs_handle our_context)
{
	const struct rs_nccl_plugin *next = rs_next_plugin;
	void *theirs = NULL;
	int failed;

	if (chain.version < 4)
		failed = next->init.v1(&theirs, &chain.their_mask);
	else if (chain.version == 4)
		failed = next->init.v4(&theirs, &chain.their_mask, given->name, given->id,
				       given->nodes, given->size, given->rank, given->logger);
	else
		failed = next->init.v5(&theirs, given->id, &chain.their_mask, given->name,
				       given->nodes, given->size, given->rank, given->logger);
	publish_mask();
	/* The next plugin's context may be NULL and still get events, so it has a placeholder. */
	return failed ? our_context
		      : pair_up(our_context, theirs ? theirs : &chain, true, given->id);
}

static void *their_context(const struct pair *context)
{
	return context->theirs == &chain ? NULL : context->theirs;
}

rs_handle rs_chain_finalize(rs_handle handle)
{
	struct pair context = split(handle);

	if (context.theirs) {
		RS_RELEASE(chain.pairs[(uint32_t)handle % PAIR_COUNT].theirs, NULL);
		let_go(handle);
	}
	if (their_context(&context))
		rs_next_plugin->finalize(context.theirs);
	return context.ours;
}

static void *start_theirs(const struct pair *context, const void *event, int version)
{
	_Alignas(8) char copy[RS_NCCL_LARGEST_EVENT_BYTES] = { 0 };
	uint64_t type = rs_nccl_type(event, version);
	void *parent = split(rs_nccl_get(event, version, RS_EVENT_PARENT)).theirs, *handle = NULL;

	if (!(type & (uint64_t)rs_next_plugin_events(RS_LOAD(chain.their_mask), chain.version)))
		return NULL;
	rs_next_plugin_translate(event, version, copy, chain.version);
	if (type == RS_NCCL_COLL || type == RS_NCCL_P2P) {
		enum rs_nccl_field field = type == RS_NCCL_COLL ? RS_COLL_GROUP : RS_P2P_GROUP;
		void *group = split(rs_nccl_get(event, version, field)).theirs;
		rs_nccl_put(copy, chain.version, field, (uintptr_t)group);
		if (version >= 5 && chain.version < 5)
			parent = group;
		if (version >= 4)
			rs_nccl_put(copy, chain.version, RS_COLL_COMM, context->comm_id);
	}
	rs_nccl_put(copy, chain.version, RS_EVENT_PARENT, (uintptr_t)parent);
	rs_next_plugin->start(their_context(context), &handle, copy);
	return handle;
}

rs_handle rs_chain_start(rs_handle context_handle, const void *event, int version)
{
	_Alignas(8) char copy[RS_NCCL_LARGEST_EVENT_BYTES] = { 0 };
	struct pair context = split(context_handle);

	if (!event)
		return 0;
	rs_next_plugin_translate(event, version, copy, version);
	rs_nccl_put(copy, version, RS_EVENT_PARENT,
		    split(rs_nccl_get(event, version, RS_EVENT_PARENT)).ours);
	rs_handle ours = rs_dispatch_start(context.ours, copy, version);
	if (rs_nccl_type(event, version) == RS_NCCL_GROUP)
		publish_mask();
	if (!context.theirs)
		return ours;
	return pair_up(ours, start_theirs(&context, event, version),
		       rs_handle_type(ours) == RS_HANDLE_CAPTURED ||
			       rs_handle_type(ours) == RS_HANDLE_MARKED,
		       0);
}

RS_RARE void rs_chain_stop(rs_handle handle, int version)
{
	struct pair pair = split(handle);

	rs_dispatch_stop(pair.ours, version);
	if (!pair.theirs)
		return;
	rs_next_plugin->stop(pair.theirs);
	if (!pair.stays)
		let_go(handle);
}

RS_RARE void rs_chain_state(rs_handle handle, int state, void *args, int version)
{
	struct pair pair = split(handle);
	uint64_t old_args[2] = { 0 }; /* longer before v4 */

	rs_dispatch_state(pair.ours, state, args, version);
	if (!pair.theirs)
		return;
	if (version >= 4 && chain.version < 4) {
		if (state > RS_NCCL_LAST_STATE_OF_V3)
			return;
		if (args)
			memcpy(old_args, args, sizeof *old_args);
		args = old_args;
	}
	rs_next_plugin->state(pair.theirs, state, args);
}
