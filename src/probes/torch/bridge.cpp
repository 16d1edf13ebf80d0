// Sees every c10d operator and every user range of PyTorch. It is compiled against each install,
// on first use, and is told by the Python part which operators there are and what they mean.
// Its parts are headers, because PyTorch's own take most of the time of each compilation.
#include <ATen/core/dispatch/Dispatcher.h>
#include <pthread.h>
#include <torch/library.h>

#include <optional>

#include "arguments.hpp"
#include "capture.h"
#include "observer.hpp"
#include "python.h"

namespace
{

// Mirrors Operator in operators.py. An argument's index is -1 where there is none.
struct Meaning {
	int32_t kind, argument_count, group_at, tensors_at, peer_at, is_share, is_blocking;
};

struct Call {
	ringside_op op = 0;
	ringside_group *group = nullptr;
	int parts = 1;
	bool is_delegated = false, is_gloo = false, is_from_anyone = false;
	c10::DeviceIndex device = -1;
	bool is_from_c10d = false;
};

struct InCall {
	InCall()
	{
		is_in_call = true;
	}
	~InCall()
	{
		is_in_call = false;
	}
};

class Kernel : public c10::OperatorKernel
{
public:
	explicit Kernel(const Meaning &given) : meaning(given)
	{
	}

	void operator()(const c10::OperatorHandle &op, c10::DispatchKeySet keys,
			torch::jit::Stack *stack)
	{
		const auto below = keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER,
							      c10::DispatchKey::BackendSelect);
		// Tracing passes meta tensors, and sends nothing.
		const bool is_real = is_active && !is_in_call &&
				     !keys.has_backend(c10::BackendComponent::MetaBit);
		const Call call =
			is_real ? begin(&(*stack)[stack->size() - meaning.argument_count]) : Call{};

		if (!call.op) {
			op.redispatchBoxed(below, stack);
		} else if (call.is_delegated) {
			delegate(call, [&] { op.redispatchBoxed(below, stack); });
		} else {
			const auto tag =
				run_tagged(call, [&] { op.redispatchBoxed(below, stack); });
			if (meaning.is_blocking)
				tag->end(RINGSIDE_DONE);
			else
				await(call, tag, stack->back());
		}
		if (call.op && call.is_from_c10d)
			rs_python_call_returned(call.op, is_message(), call.is_delegated);
	}

private:
	const Meaning meaning;
	std::atomic<bool> lacks_future{ false }; // asking again would throw again, which is slow

	bool is_message() const
	{
		return meaning.kind == RINGSIDE_SEND || meaning.kind == RINGSIDE_RECV;
	}

	// Whatever goes wrong here, the operator still runs, and reports bad arguments in its own
	// words.
	Call begin(const c10::IValue *arguments) const noexcept
	try {
		awaited->end_completed();
		if (has_anonymous.load(std::memory_order_relaxed))
			name_senders();
		Payload payload;
		payload.add(arguments[meaning.tensors_at]);
		const Group &group =
			group_for(*arguments[meaning.group_at].toCustomClass<c10d::ProcessGroup>(),
				  payload.device.type());
		if (!group.handle)
			return {};

		char site[512];
		const bool is_from_c10d = rs_python_site(site, sizeof site);
		ringside_op_info info{};
		info.size = sizeof info;
		info.group = group.handle;
		info.site = site;
		info.kind = meaning.kind;
		info.peer = meaning.peer_at < 0
				    ? -1
				    : static_cast<int32_t>(arguments[meaning.peer_at].toInt());
		info.flags = group.is_nccl ? RINGSIDE_OP_DELEGATED : 0;
		if (meaning.kind != RINGSIDE_BARRIER) {
			info.bytes = payload.bytes * (meaning.is_share ? group.size : 1);
			info.dtype = payload.dtype;
		}
		const bool is_split =
			meaning.kind == RINGSIDE_REDUCE_SCATTER && arguments[0].isList();
		return { ringside_op_begin(&info),
			 group.handle,
			 is_split ? static_cast<int>(arguments[0].toListRef().size()) : 1,
			 group.is_nccl,
			 group.is_gloo,
			 meaning.kind == RINGSIDE_RECV && info.peer < 0,
			 payload.device.index(),
			 is_from_c10d };
	} catch (const std::exception &) {
		return {};
	}

	template <typename Run> static void delegate(const Call &call, Run run)
	{
		const InCall in_call;

		try {
			// An observer makes NCCL's Work keep a record, which costs more than all
			// else here.
			std::optional<at::DisableRecordFunctionGuard> unobserved;
			if (is_only_observer())
				unobserved.emplace();
			run();
		} catch (...) {
			ringside_op_issued(call.op, RINGSIDE_FAILED);
			throw;
		}
		ringside_op_issued(call.op, rs_torch_is_capturing(call.device) ? RINGSIDE_CAPTURED
									       : RINGSIDE_DONE);
	}

	template <typename Run> std::shared_ptr<Tag> run_tagged(const Call &call, Run run) const
	{
		auto tag = std::make_shared<Tag>();
		const InCall in_call;

		tag->op = call.op;
		tag->group = call.group;
		tag->is_from_anyone = call.is_from_anyone;
		tag->is_reduce_scatter = meaning.kind == RINGSIDE_REDUCE_SCATTER;
		tag->unfinished += call.parts;
		try {
			const c10::DebugInfoGuard guard(tag_slot, tag);
			run();
		} catch (...) {
			// A collective that is refused for its arguments never reaches the others.
			if (!tag->has_started && !meaning.is_blocking && !is_message() &&
			    !tag->has_ended.exchange(true))
				ringside_op_issued(call.op, RINGSIDE_FAILED);
			tag->end(RINGSIDE_FAILED);
			throw;
		}
		return tag;
	}

	// The future ends before the observer's record does, and is the truer time.
	void await(const Call &call, const std::shared_ptr<Tag> &tag,
		   const c10::IValue &result) noexcept
	try {
		const auto work = result.toCustomClass<c10d::Work>();

		if (!work) {
			tag->end(RINGSIDE_DONE);
		} else if (is_message()) {
			tag->message = work.get();
		} else if (lacks_future) {
			tag->count_down(Tag::NOT_COUNTING);
		} else {
			awaited->add(tag, work->getFuture());
			if (call.is_gloo && !tag->has_ended && is_only_observer())
				WorkInside::drop_record_end(*work);
		}
	} catch (const std::exception &) {
		lacks_future = true;
		tag->count_down(Tag::NOT_COUNTING);
	}
};

} // namespace

extern "C" {

// Returns 0 if the operator cannot be watched.
RINGSIDE_API int rs_bridge_watch(const char *name, const Meaning *meaning)
try {
	static auto *library = new torch::Library(
		torch::Library::IMPL, "c10d", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);

	// It may go over a kernel of the Python probe's, which threads may still be in.
	struct Silence : c10::WarningHandler {
		void process(const c10::Warning &) override
		{
		}
	} silence;
	const c10::WarningUtils::WarningHandlerGuard guard(&silence);

	library->impl(name,
		      torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(*meaning)));
	return 1;
} catch (const std::exception &) {
	return 0;
}

// A forked child, such as a data loader's worker, records nothing until it calls this again.
RINGSIDE_API void rs_bridge_activate(OpenGroup opener)
{
	if (!open_group) {
		at::addGlobalCallback(at::RecordFunctionCallback(on_record_start, on_record_end)
					      .scopes({ at::RecordScope::USER_SCOPE }));
		pthread_atfork(nullptr, nullptr, [] { is_active = false; });
	}
	if (!is_active)
		awaited = new Awaited;
	open_group = opener;
	group_generation++;
	is_active = true;
}

// Before groups are destroyed, and at exit.
RINGSIDE_API void rs_bridge_forget_groups()
try {
	group_generation++;
	if (is_active)
		name_senders();
} catch (const std::exception &) {
	has_anonymous = false;
}
}
