#include "import/torch_names.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"

unsigned rs_kind_of_torch_name(const char *name)
{
	/* A longer word comes before those within it. A SendRecv kernel serves many kinds. */
	static const struct {
		const char *word;
		enum rs_kind kind;
	} words[] = {
		{ "barrier", RS_BARRIER },
		{ "allreduce", RS_ALL_REDUCE },
		{ "allgather", RS_ALL_GATHER },
		{ "reducescatter", RS_REDUCE_SCATTER },
		{ "alltoall", RS_ALL_TO_ALL },
		{ "broadcast", RS_BROADCAST },
		{ "sendrecv", RS_KIND_UNKNOWN },
		{ "reduce", RS_REDUCE },
		{ "gather", RS_GATHER },
		{ "scatter", RS_SCATTER },
		{ "send", RS_SEND },
		{ "recv", RS_RECV },
	};
	char letters[64];
	size_t count = 0;

	for (; name && *name && *name != '(' && count < sizeof letters - 1; name++)
		if (*name != '_')
			letters[count++] = (char)tolower((unsigned char)*name);
	letters[count] = '\0';
	for (size_t i = 0; i < RS_COUNT_OF(words); i++)
		if (strstr(letters, words[i].word))
			return words[i].kind;
	return RS_KIND_UNKNOWN;
}

unsigned rs_dtype_of_torch_name(struct rs_slice name)
{
	/* As a scalar type, and as the C++ type of an argument. */
	static const struct {
		const char *name;
		enum rs_dtype dtype;
	} types[] = {
		{ "Float", RS_FLOAT32 },
		{ "BFloat16", RS_BFLOAT16 },
		{ "Half", RS_FLOAT16 },
		{ "Double", RS_FLOAT64 },
		{ "Long", RS_INT64 },
		{ "long int", RS_INT64 },
		{ "long long", RS_INT64 },
		{ "Int", RS_INT32 },
		{ "Short", RS_INT16 },
		{ "short int", RS_INT16 },
		{ "Char", RS_INT8 },
		{ "signed char", RS_INT8 },
		{ "Byte", RS_UINT8 },
		{ "unsigned char", RS_UINT8 },
		{ "Bool", RS_BOOL },
		{ "UInt32", RS_UINT32 },
		{ "unsigned int", RS_UINT32 },
		{ "UInt64", RS_UINT64 },
		{ "long unsigned int", RS_UINT64 },
		{ "unsigned long", RS_UINT64 },
		{ "Float8_e4m3fn", RS_FLOAT8_E4M3 },
		{ "Float8_e4m3fnuz", RS_FLOAT8_E4M3 },
		{ "Float8_e5m2", RS_FLOAT8_E5M2 },
		{ "Float8_e5m2fnuz", RS_FLOAT8_E5M2 },
		{ "ComplexFloat", RS_COMPLEX64 },
		{ "complex<float>", RS_COMPLEX64 },
		{ "ComplexDouble", RS_COMPLEX128 },
		{ "complex<double>", RS_COMPLEX128 },
	};

	if (rs_slice_starts(name, "c10::"))
		name = (struct rs_slice){ name.at + 5, name.length - 5 };
	for (size_t i = 0; i < RS_COUNT_OF(types); i++)
		if (strlen(types[i].name) == name.length &&
		    strncasecmp(types[i].name, name.at, name.length) == 0)
			return types[i].dtype;
	return RS_DTYPE_UNKNOWN;
}
