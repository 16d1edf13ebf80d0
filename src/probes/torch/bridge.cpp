// Sees every c10d operator and every user range of PyTorch. It is compiled against each install,
// on first use, and is told by the Python part which operators there are and what they mean.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <pthread.h>
#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>
#include <torch/library.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "capture.h"
#include "python.h"

namespace
{

// Mirrors Operator in operators.py. An argument's index is -1 where there is none.
struct Meaning {
	int32_t kind, argument_count, group_at, tensors_at, peer_at, is_share, is_blocking;
};

using OpenGroup = ringside_group *(*)(const char *name, const char *backend, int index, int size);

OpenGroup open_group;
std::atomic<bool> is_active;
std::atomic<unsigned> group_generation;

// Gloo carries debug information to the worker that does the work, which joins that to the call.
const auto tag_slot = c10::DebugInfoKind::TEST_INFO_2;

struct Tag : c10::DebugInfoBase {
	ringside_op op = 0;
	ringside_group *group = nullptr;
	bool is_from_anyone = false;
	// For work with no future: its parts, and the call itself until that is known.
	std::atomic<int> unfinished{ 2 };
	std::atomic<bool> has_failed{ false }, has_ended{ false };
	std::atomic<c10d::Work *> message{ nullptr }; // owns the observer's record, so outlives it

	void end(ringside_outcome outcome)
	{
		if (!has_ended.exchange(true))
			ringside_op_end(op, outcome);
	}
	void finish_part()
	{
		if (--unfinished == 0)
			end(has_failed ? RINGSIDE_FAILED : RINGSIDE_DONE);
	}
	~Tag() override
	{
		end(RINGSIDE_UNSEEN);
	}
};

struct WorkInside : c10d::Work {
	// To end its record, Gloo copies and swaps all of PyTorch's thread-local state while the
	// caller waits. Without this callback, the record ends when the work is freed.
	static void drop_record_end(c10d::Work &work)
	{
		std::function<void()> dropped; // freed after the lock, as that may take the GIL
		const std::lock_guard<std::mutex> guard(work.*&WorkInside::mutex_);

		dropped.swap(work.*&WorkInside::recordFunctionEndCallback_);
	}

	// A Work ends its record while it holds its own lock, so its getters would deadlock there.
	static ringside_outcome outcome(const c10d::Work &work)
	{
		if (!(work.*&WorkInside::completed_))
			return RINGSIDE_UNSEEN;
		return work.*&WorkInside::exception_ ? RINGSIDE_FAILED : RINGSIDE_DONE;
	}
};

// Finished receives from anyone. Their senders are asked for before the next call is numbered.
struct Anonymous {
	c10::intrusive_ptr<c10d::Work> work;
	ringside_op op;
	ringside_group *group;
};
std::mutex anonymous_lock;
std::atomic<bool> has_anonymous;
auto &anonymous = *new std::vector<Anonymous>; // never destroyed: exit may come from any thread

void name_senders()
{
	std::vector<Anonymous> finished;
	{
		const std::lock_guard<std::mutex> guard(anonymous_lock);
		finished.swap(anonymous);
		has_anonymous = false;
	}
	for (const Anonymous &receive : finished)
		ringside_op_set_peer(receive.op, receive.group, receive.work->sourceRank());
}

void end_message(Tag &tag, c10d::Work *work)
{
	const ringside_outcome outcome = WorkInside::outcome(*work);

	tag.end(outcome);
	if (outcome != RINGSIDE_DONE || !tag.is_from_anyone)
		return;
	const std::lock_guard<std::mutex> guard(anonymous_lock);
	anonymous.push_back(
		{ c10::intrusive_ptr<c10d::Work>::reclaim_copy(work), tag.op, tag.group });
	has_anonymous = true;
}

struct Observed : at::ObserverContext {
	ringside_range range = 0;
	Tag *tag = nullptr;
	std::shared_ptr<c10::ThreadLocalDebugInfo> tag_owner;
};

thread_local bool is_in_call;

bool starts_with(const char *text, const char *start)
{
	return std::strncmp(text, start, std::strlen(start)) == 0;
}

std::unique_ptr<at::ObserverContext> on_record_start(const at::RecordFunction &record)
{
	if (!is_active.load(std::memory_order_relaxed))
		return nullptr;
	auto *tag = dynamic_cast<Tag *>(c10::ThreadLocalDebugInfo::get(tag_slot));
	const char *name = record.name();
	if (!tag && (is_in_call || starts_with(name, "nccl:") || starts_with(name, "gloo:")))
		return nullptr;

	auto observed = std::make_unique<Observed>();
	if (tag) {
		observed->tag = tag;
		observed->tag_owner = c10::ThreadLocalDebugInfo::current();
		ringside_op_start(tag->op);
	} else {
		const bool is_loader = starts_with(name, "enumerate(DataLoader)");
		observed->range = ringside_range_begin(name, is_loader ? RINGSIDE_RANGE_DATA_LOADER
								       : RINGSIDE_RANGE_PLAIN);
	}
	return observed;
}

void on_record_end(const at::RecordFunction & /*record*/, at::ObserverContext *context)
{
	auto *observed = static_cast<Observed *>(context);

	if (!observed)
		return;
	if (!observed->tag) {
		ringside_range_end(observed->range);
	} else if (c10d::Work *message = observed->tag->message) {
		end_message(*observed->tag, message);
	} else {
		// Gloo's worker ends a failed record from within its handler.
		if (!is_in_call && std::current_exception())
			observed->tag->has_failed = true;
		observed->tag->finish_part();
	}
}

// Whether nobody else, such as torch.profiler, listens to this thread's records.
bool is_only_observer()
{
	if (at::hasThreadLocalCallbacks() ||
	    at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION))
		return false;
	return at::getStepCallbacks(at::RecordScope::USER_SCOPE).callbacks_.size() == 1;
}

int32_t dtype_of(c10::ScalarType type)
{
	switch (type) {
	case c10::kChar:
		return RINGSIDE_INT8;
	case c10::kByte:
		return RINGSIDE_UINT8;
	case c10::kShort:
		return RINGSIDE_INT16;
	case c10::kInt:
		return RINGSIDE_INT32;
	case c10::kLong:
		return RINGSIDE_INT64;
	case c10::kHalf:
		return RINGSIDE_FLOAT16;
	case c10::kFloat:
		return RINGSIDE_FLOAT32;
	case c10::kDouble:
		return RINGSIDE_FLOAT64;
	case c10::kBFloat16:
		return RINGSIDE_BFLOAT16;
	case c10::kFloat8_e4m3fn:
		return RINGSIDE_FLOAT8_E4M3;
	case c10::kFloat8_e5m2:
		return RINGSIDE_FLOAT8_E5M2;
	case c10::kBool:
		return RINGSIDE_BOOL;
	case c10::kComplexFloat:
		return RINGSIDE_COMPLEX64;
	case c10::kComplexDouble:
		return RINGSIDE_COMPLEX128;
	default:
		return 0;
	}
}

struct Payload {
	uint64_t bytes = 0;
	int tensors = 0;
	int32_t dtype = 0;
	c10::Device device = c10::DeviceType::CPU;

	void add(const c10::IValue &value) // NOLINT(misc-no-recursion): lists of lists at most
	{
		if (value.isList()) {
			for (const c10::IValue &item : value.toListRef())
				add(item);
		} else if (value.isTensor() && value.toTensor().defined()) {
			const at::Tensor &tensor = value.toTensor();
			bytes += static_cast<uint64_t>(tensor.numel()) * tensor.element_size();
			if (!tensors++) {
				dtype = dtype_of(tensor.scalar_type());
				device = tensor.device();
			}
		}
	}
};

struct Group {
	std::string name;
	ringside_group *handle;
	int size;
	bool is_nccl, is_gloo;
};

Group describe(c10d::ProcessGroup &group, c10::DeviceType device)
{
	Group described{ group.getGroupName(), nullptr, group.getSize(), false, false };
	const std::string backend = group.getBackend(device)->getBackendName();

	described.is_nccl =
		device == c10::DeviceType::CUDA && backend.find("nccl") != std::string::npos;
	described.is_gloo = backend == "gloo";
	described.handle = open_group(described.name.c_str(), backend.c_str(), group.getRank(),
				      described.size);
	return described;
}

const Group &group_for(c10d::ProcessGroup &group, c10::DeviceType device)
{
	thread_local std::unordered_map<uintptr_t, Group> known;
	thread_local unsigned generation;

	if (generation != group_generation.load(std::memory_order_relaxed)) {
		known.clear();
		generation = group_generation;
	}
	const uintptr_t key =
		reinterpret_cast<uintptr_t>(&group) << 8 | static_cast<uint8_t>(device);
	auto found = known.find(key);
	if (found == known.end() || found->second.name != group.getGroupName())
		found = known.insert_or_assign(key, describe(group, device)).first;
	return found->second;
}

struct Call {
	ringside_op op = 0;
	ringside_group *group = nullptr;
	int parts = 1;
	bool is_delegated = false, is_gloo = false, is_from_anyone = false;
	c10::DeviceIndex device = -1;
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
		const bool is_real = is_active.load(std::memory_order_relaxed) && !is_in_call &&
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
	}

private:
	const Meaning meaning;
	std::atomic<bool> lacks_future{ false }; // asking again would throw again, which is slow

	// Whatever goes wrong here, the operator still runs, and reports bad arguments in its own
	// words.
	Call begin(const c10::IValue *arguments) const noexcept
	try {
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
		rs_python_site(site, sizeof site);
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
			 payload.device.index() };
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

	template <typename Run> static std::shared_ptr<Tag> run_tagged(const Call &call, Run run)
	{
		auto tag = std::make_shared<Tag>();
		const InCall in_call;

		tag->op = call.op;
		tag->group = call.group;
		tag->is_from_anyone = call.is_from_anyone;
		tag->unfinished = call.parts + 1;
		try {
			const c10::DebugInfoGuard guard(tag_slot, tag);
			run();
		} catch (...) {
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
		} else if (meaning.kind == RINGSIDE_SEND || meaning.kind == RINGSIDE_RECV) {
			tag->message = work.get();
		} else if (lacks_future) {
			tag->finish_part();
		} else {
			const auto end = [tag](c10::ivalue::Future &future) {
				tag->end(future.hasError() ? RINGSIDE_FAILED : RINGSIDE_DONE);
			};
			work->getFuture()->addCallback(end, /*uses_future=*/false);
			if (call.is_gloo && !tag->has_ended && is_only_observer())
				WorkInside::drop_record_end(*work);
		}
	} catch (const std::exception &) {
		lacks_future = true;
		tag->finish_part();
	}
};

} // namespace

extern "C" {

// Returns 0 if the operator cannot be watched.
RINGSIDE_API int rs_bridge_watch(const char *name, const Meaning *meaning)
try {
	static auto *library = new torch::Library(
		torch::Library::IMPL, "c10d", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);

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
