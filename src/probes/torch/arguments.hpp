// What an operator's arguments say: the size and type of its tensors, and its group.
#ifndef RS_BRIDGE_ARGUMENTS_HPP
#define RS_BRIDGE_ARGUMENTS_HPP

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include <atomic>
#include <unordered_map>

#include "ringside/ringside.h"

namespace
{

using OpenGroup = ringside_group *(*)(const char *name, const char *backend, int index, int size);

OpenGroup open_group;
std::atomic<unsigned> group_generation;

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

} // namespace

#endif
