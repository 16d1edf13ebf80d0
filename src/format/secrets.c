#include "format/secrets.h"

#include <stdio.h>
#include <string.h>

#include "format/bytes.h"
#include "format/nccl_variables.h"

#define CONCEALED "(hidden:"

static const struct {
	const char *prefix, *names;
} other_settings[] = {
	{ "TORCH_NCCL_",
	  "ASYNC_ERROR_HANDLING AVOID_RECORD_STREAMS BCAST_UNIQUEID BLOCKING_WAIT "
	  "COORD_CHECK_MILSEC CUDA_EVENT_CACHE DEBUG_INFO_PIPE_FILE DEBUG_INFO_TEMP_FILE "
	  "DESYNC_DEBUG DUMP_ON_TIMEOUT ENABLE_MONITORING ENABLE_TIMING EXTRA_DUMP_ON_EXEC "
	  "HEARTBEAT_TIMEOUT_SEC HIGH_PRIORITY LOG_CPP_STACK_ON_UNCLEAN_SHUTDOWN NAN_CHECK "
	  "NONBLOCKING_TIMEOUT PROPAGATE_ERROR RANKS_PER_ROOT RETHROW_CUDA_ERRORS "
	  "SYMM_MEM_DISABLE_CAPTURE_ALLOC TEARDOWN_ON_TIMEOUT TRACE_BUFFER_SIZE TRACE_CPP_STACK "
	  "USE_COMM_NONBLOCKING USE_TENSOR_REGISTER_ALLOCATOR_HOOK WAIT_TIMEOUT_DUMP_MILSEC " },
	{ "RCCL_",
	  "MSCCL_ENABLE MSCCL_FORCE_ENABLE MSCCLPP_ENABLE MSCCLPP_THRESHOLD ENABLE_INTRANET "
	  "P2P_NET_DISABLE KERNEL_COLL_TRACE_ENABLE LL128_FORCE_ENABLE " },
	{ "MSCCL_", "XML_FILES CONFIG SCHEDULER ALGO_DIR" },
	{ "MSCCLPP_", "DEBUG DEBUG_SUBSYS DEBUG_FILE HCA_DEVICES SOCKET_IFNAME NCCL_LIB_PATH" },
};

static bool is_number(const char *value)
{
	return strlen(value) < 8 && !value[strspn(value, "-0123456789")];
}

/*
 * A name that only matches a prefix, such as GIN_*, may be anyone's, so its value must be a number.
 */
static bool is_listed(const char *names, const char *name, const char *value)
{
	size_t length;

	for (; *names; names += length + (names[length] == ' ')) {
		length = strcspn(names, " ");
		if (names[length - 1] == '*'
			    ? strncmp(name, names, length - 1) == 0 && is_number(value)
			    : strncmp(name, names, length) == 0 && !name[length])
			return true;
	}
	return false;
}

bool rs_setting_is_public(const char *name, const char *value)
{
	/* A URL may hold a password, and the magic number admits a process to NCCL's sockets. */
	if (strstr(value, "://") || strstr(value, CONCEALED) ||
	    strcmp(name, "NCCL_SOCKET_MAGIC") == 0)
		return false;
	for (size_t i = 0; strncmp(name, "NCCL_", 5) == 0 && i < rs_nccl_variable_rows; i++)
		if (is_listed(rs_nccl_variables[i].names, name + 5, value))
			return true;
	for (size_t i = 0; i < sizeof other_settings / sizeof *other_settings; i++) {
		size_t length = strlen(other_settings[i].prefix);
		if (strncmp(name, other_settings[i].prefix, length) == 0 &&
		    is_listed(other_settings[i].names, name + length, value))
			return true;
	}
	return false;
}

struct rs_concealed rs_conceal(const char *value)
{
	struct rs_concealed concealed;

	if (strncmp(value, CONCEALED, strlen(CONCEALED)) == 0 &&
	    strlen(value) == strlen(CONCEALED) + 4)
		snprintf(concealed.text, sizeof concealed.text, "%s", value);
	else
		snprintf(concealed.text, sizeof concealed.text, CONCEALED "%03x)",
			 (unsigned)rs_checksum(value, strlen(value)) >> 20);
	return concealed;
}

void rs_mask_urls(char *text)
{
	while ((text = strstr(text, "://"))) {
		text += strlen("://");
		size_t length = strcspn(text, " \t'\"");
		char *login_end = memrchr(text, '@', length), *query = memchr(text, '?', length);
		if (login_end)
			memset(text, '*', (size_t)(login_end - text));
		if (query)
			memset(query + 1, '*', (size_t)(text + length - query - 1));
	}
}
