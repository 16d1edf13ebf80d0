// Listens to PyTorch's records: the user's ranges, and the work on Gloo's threads.
#ifndef RS_BRIDGE_OBSERVER_HPP
#define RS_BRIDGE_OBSERVER_HPP

#include <ATen/record_function.h>

#include <cstring>

#include "ends.hpp"

namespace
{

std::atomic<bool> is_active;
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
	if (!is_active)
		return nullptr;
	auto *tag = dynamic_cast<Tag *>(c10::ThreadLocalDebugInfo::get(tag_slot));
	const char *name = record.name();
	if (!tag && (is_in_call || starts_with(name, "nccl:") || starts_with(name, "gloo:")))
		return nullptr;

	auto observed = std::make_unique<Observed>();
	if (tag) {
		observed->tag = tag;
		observed->tag_owner = c10::ThreadLocalDebugInfo::current();
		tag->has_started = true;
		ringside_op_start(tag->op);
	} else {
		awaited->end_completed();
		const bool is_loader = starts_with(name, "enumerate(DataLoader)");
		observed->range = ringside_range_begin(name, is_loader ? RINGSIDE_RANGE_DATA_LOADER
								       : RINGSIDE_RANGE_PLAIN);
	}
	return observed;
}

void on_record_end(const at::RecordFunction &record, at::ObserverContext *context)
{
	auto *observed = static_cast<Observed *>(context);

	if (!observed)
		return;
	if (!observed->tag) {
		ringside_range_end(observed->range);
	} else if (c10d::Work *message = observed->tag->message) {
		end_message(*observed->tag, message);
	} else if (!observed->tag->is_reduce_scatter || std::strstr(record.name(), "reduce")) {
		// The others are the checks of TORCH_DISTRIBUTED_DEBUG=DETAIL.
		// Gloo's worker ends a failed record from within its handler.
		if (!is_in_call && std::current_exception())
			observed->tag->has_failed = true;
		observed->tag->count_down(1);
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

} // namespace

#endif
