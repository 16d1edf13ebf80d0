#include "probes/nccl/names.h"

#include "probes/nccl/split.h"
#include "recorder/names.h"
#include "recorder/table.h"

enum {
	LONGEST_LIST = 16
};

uint64_t rs_word_cache[RS_WORD_CLASS_COUNT][64];

/* In the order of v1's numbers. */
static const struct word {
	const char *text;
	uint8_t value;
} words[RS_WORD_CLASS_COUNT][LONGEST_LIST] = {
	[RS_WORD_FUNC] = { { "Broadcast", RS_BROADCAST },
			   { "Reduce", RS_REDUCE },
			   { "AllGather", RS_ALL_GATHER },
			   { "ReduceScatter", RS_REDUCE_SCATTER },
			   { "AllReduce", RS_ALL_REDUCE },
			   { "SendRecv", RS_KIND_UNKNOWN },
			   { "Send", RS_SEND },
			   { "Recv", RS_RECV },
			   { "AlltoAll", RS_ALL_TO_ALL },
			   { "Gather", RS_GATHER },
			   { "Scatter", RS_SCATTER },
			   { "AllToAll", RS_ALL_TO_ALL } },
	/* NCCL has no name for uint8. */
	[RS_WORD_DTYPE] = { { "ncclInt8", RS_INT8 },
			    { "Unknown", RS_UINT8 },
			    { "ncclInt32", RS_INT32 },
			    { "ncclUint32", RS_UINT32 },
			    { "ncclInt64", RS_INT64 },
			    { "ncclUint64", RS_UINT64 },
			    { "ncclFloat16", RS_FLOAT16 },
			    { "ncclFloat32", RS_FLOAT32 },
			    { "ncclFloat64", RS_FLOAT64 },
			    { "ncclBfloat16", RS_BFLOAT16 },
			    { "ncclFloat8e4m3", RS_FLOAT8_E4M3 },
			    { "ncclFloat8e5m2", RS_FLOAT8_E5M2 },
			    { "ncclUint8", RS_UINT8 } },
	[RS_WORD_ALGORITHM] = { { "TREE" },
				{ "RING" },
				{ "COLLNET_DIRECT" },
				{ "COLLNET_CHAIN" },
				{ "NVLS" },
				{ "NVLS_TREE" },
				{ "PAT" } },
	[RS_WORD_PROTOCOL] = { { "LL" }, { "LL128" }, { "SIMPLE" } },
};

const char *rs_word_of_number(enum rs_word_class word_class, uint64_t number)
{
	return number < LONGEST_LIST ? words[word_class][number].text : NULL;
}

/* An unknown word gets the number of the list's empty last place. */
uint8_t rs_number_of_word(enum rs_word_class word_class, const char *text)
{
	for (unsigned number = 0; text && words[word_class][number].text; number++)
		if (strcmp(words[word_class][number].text, text) == 0)
			return (uint8_t)number;
	return LONGEST_LIST - 1;
}

RS_RARE uint16_t rs_word_learn(enum rs_word_class word_class, const char *text, uint64_t *cached)
{
	uint16_t value = 0;

	if (word_class == RS_WORD_FUNC || word_class == RS_WORD_DTYPE)
		value = words[word_class][rs_number_of_word(word_class, text)].value;
	else if (text && strcmp(text, "Unknown") != 0)
		value = rs_name(text);
	if (word_class == RS_WORD_ALGORITHM && value)
		rs_split_learn_algorithm(text, value);
	RS_STORE(*cached, (uint64_t)(uintptr_t)text << 16 | value);
	return value;
}
