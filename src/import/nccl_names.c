#include "import/nccl_names.h"

#include <strings.h>

#include "base/memory.h"

enum rs_kind rs_kind_of_nccl_function(struct rs_slice name)
{
	static const struct {
		const char *name;
		enum rs_kind kind;
	} functions[] = {
		{ "AllReduce", RS_ALL_REDUCE },
		{ "AllGather", RS_ALL_GATHER },
		{ "ReduceScatter", RS_REDUCE_SCATTER },
		{ "Broadcast", RS_BROADCAST },
		{ "Bcast", RS_BROADCAST },
		{ "Reduce", RS_REDUCE },
		{ "Send", RS_SEND },
		{ "Recv", RS_RECV },
		{ "AllToAll", RS_ALL_TO_ALL },
		{ "Gather", RS_GATHER },
		{ "Scatter", RS_SCATTER },
	};

	for (size_t i = 0; i < RS_COUNT_OF(functions); i++)
		if (strlen(functions[i].name) == name.length &&
		    strncasecmp(functions[i].name, name.at, name.length) == 0)
			return functions[i].kind;
	return RS_KIND_UNKNOWN;
}

enum rs_dtype rs_dtype_of_nccl_number(uint64_t number)
{
	static const enum rs_dtype dtypes[] = {
		RS_INT8,    RS_UINT8,   RS_INT32,   RS_UINT32,   RS_INT64,       RS_UINT64,
		RS_FLOAT16, RS_FLOAT32, RS_FLOAT64, RS_BFLOAT16, RS_FLOAT8_E4M3, RS_FLOAT8_E5M2,
	};

	return number < RS_COUNT_OF(dtypes) ? dtypes[number] : RS_DTYPE_UNKNOWN;
}
