// How the end of an operation on the host is seen: by its future, its parts or its wait.
#ifndef RS_BRIDGE_ENDS_HPP
#define RS_BRIDGE_ENDS_HPP

#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include <atomic>
#include <list>
#include <mutex>

#include "ringside/ringside.h"

namespace
{

// Gloo carries debug information to the worker that does the work, which joins that to the call.
const auto tag_slot = c10::DebugInfoKind::TEST_INFO_2;

struct Tag : c10::DebugInfoBase {
	ringside_op op = 0;
	ringside_group *group = nullptr;
	bool is_from_anyone = false;
	bool is_reduce_scatter = false;
	// Work with no future ends with its parts, which do not count until that is known.
	static constexpr int NOT_COUNTING = 1 << 20;
	std::atomic<int> unfinished{ NOT_COUNTING };
	std::atomic<bool> has_started{ false }, has_failed{ false }, has_ended{ false };
	std::atomic<c10d::Work *> message{ nullptr }; // owns the observer's record, so outlives it

	void end(ringside_outcome outcome)
	{
		if (!has_ended.exchange(true))
			ringside_op_end(op, outcome);
	}
	void end_by(const c10::ivalue::Future &future)
	{
		end(future.hasError() ? RINGSIDE_FAILED : RINGSIDE_DONE);
	}
	void count_down(int parts)
	{
		if ((unfinished -= parts) <= 0)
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

// A future wakes its waiters before it runs callbacks, and a waiter often takes the worker's core.
// So the job's threads also look, lest an operation seem to outlast the wait for it.
class Awaited
{
public:
	void add(const std::shared_ptr<Tag> &tag,
		 const c10::intrusive_ptr<c10::ivalue::Future> &future)
	{
		if (future->completed())
			return tag->end_by(*future);
		std::unique_lock<std::mutex> guard(lock);
		const auto entry = entries.insert(entries.end(), { tag, future });
		guard.unlock();
		future->addCallback([this, entry](c10::ivalue::Future &) { finish(entry); },
				    /*uses_future=*/false);
	}

	void end_completed()
	{
		const std::lock_guard<std::mutex> guard(lock);
		int looks = OLDEST_FEW;

		for (auto entry = entries.begin(); entry != entries.end() && looks--; ++entry)
			if (entry->future->completed())
				entry->tag->end_by(*entry->future);
	}

private:
	static constexpr int OLDEST_FEW = 32;
	struct Entry {
		std::shared_ptr<Tag> tag;
		c10::intrusive_ptr<c10::ivalue::Future> future;
	};
	std::mutex lock;
	std::list<Entry> entries;

	void finish(std::list<Entry>::iterator entry)
	{
		std::list<Entry> finished; // freed after the lock

		entry->tag->end_by(*entry->future);
		const std::lock_guard<std::mutex> guard(lock);
		finished.splice(finished.end(), entries, entry);
	}
};

Awaited *awaited; // never destroyed, and made anew after a fork, which may have left it locked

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

} // namespace

#endif
