/* The messages that are about a whole process. */
#include "import/log/process.h"

#include <ctype.h>

#include "base/pool.h"

enum {
	MOST_FACTS = 1024,
	MOST_NOTES = 256,
	LONGEST_TEXT = 600,
};

static const char *kept(const struct rs_log_process *process, struct rs_slice text)
{
	return rs_pool_add(process->model->strings, text.at, RS_MIN(text.length, LONGEST_TEXT));
}

#define ADD_FACT(facts, fact)                                                                      \
	do {                                                                                       \
		size_t at = 0;                                                                     \
		while (at < (facts).count && (facts).items[at].key != (fact).key)                  \
			at++;                                                                      \
		if (at == (facts).count && at < MOST_FACTS)                                        \
			*RS_PUSH(facts) = (fact);                                                  \
	} while (0)

void rs_log_add_facts(struct rs_rank *rank, const struct rs_rank *from)
{
	rank->settings_are_partial |= !rank->settings.count;
	RS_EACH(fact, from->settings)
		ADD_FACT(rank->settings, *fact);
	RS_EACH(fact, from->versions)
		ADD_FACT(rank->versions, *fact);
	rank->network = rank->network ? rank->network : from->network;
	rank->channels = RS_MAX(rank->channels, from->channels);
}

static void add_version(struct rs_log_process *process, const char *library, const char *version)
{
	struct rs_fact fact = { rs_model_string(process->model, library), version };

	if (isdigit((unsigned char)*version))
		ADD_FACT(process->common.versions, fact);
}

/* "NCCL_IB_DISABLE set by environment to 1.": only numbers get the full stop. */
static void hear_setting(struct rs_log_process *process, struct rs_slice text)
{
	struct rs_slice value = rs_log_word_after(text, " set by environment to ");
	struct rs_slice name = rs_log_word_after(text, "");
	size_t digits = rs_slice_starts(value, "-");

	if (!value.length)
		value = rs_log_word_after(text, " set to ");
	while (digits < value.length && isdigit((unsigned char)value.at[digits]))
		digits++;
	if (digits + 1 == value.length && value.at[digits] == '.')
		value.length--;
	struct rs_fact fact = { kept(process, name), kept(process, value) };
	if (value.length && value.at < name.at + name.length + sizeof " set by environment to ")
		ADD_FACT(process->common.settings, fact);
}

static uint64_t hash_without_numbers(struct rs_slice text)
{
	uint64_t hash = 0;
	bool is_in_number = false;

	for (size_t i = 0; i < RS_MIN(text.length, LONGEST_TEXT); i++) {
		unsigned char letter = (unsigned char)text.at[i];
		is_in_number =
			isdigit(letter) || (is_in_number && (isxdigit(letter) || letter == 'x'));
		hash = is_in_number ? hash : rs_hash_mix(hash, letter);
	}
	return hash;
}

static void hear_warning(struct rs_log_process *process, const struct rs_log_message *message)
{
	uint64_t kind = hash_without_numbers(message->text);
	uint64_t key = rs_hash_mix(kind, (uint64_t)message->device);

	if (process->warnings.count == MOST_NOTES && !rs_map_find(&process->note_numbers, key))
		return;
	uint64_t *number = rs_map_at(&process->note_numbers, key);
	if (!*number) {
		*RS_PUSH(process->warnings) = (struct rs_log_note){ kept(process, message->text),
								    kept(process, message->place),
								    kind, 0, message->device };
		*number = process->warnings.count;
	}
	process->warnings.items[*number - 1].count++;
}

/* "NET/IB/3(1)/GDRDMA" becomes "NET/IB/GDRDMA": the numbers are of adapters and go-betweens. */
static void hear_transport(struct rs_log_process *process, const struct rs_log_message *message,
			   const char *at)
{
	const char *end = message->text.at + message->text.length;
	char name[64];
	size_t length = 0;

	/* RCCL goes on with the communicator's address and size. */
	const char *tail = rs_slice_find((struct rs_slice){ at, (size_t)(end - at) }, " comm ");
	end = tail ? tail : end;
	while (at < end && length < sizeof name)
		if (*at == '/' && at + 1 < end && isdigit((unsigned char)at[1]))
			for (at++; at < end && *at != '/';)
				at++;
		else
			name[length++] = *at++;
	while (length && name[length - 1] == ' ')
		length--;
	struct rs_log_note note = { kept(process, (struct rs_slice){ name, length }),
				    .device = message->device };
	RS_EACH(known, process->transports)
		if (known->text == note.text && known->device == note.device)
			return;
	if (length && process->transports.count < MOST_NOTES)
		*RS_PUSH(process->transports) = note;
}

static void hear_of_machine(struct rs_log_process *process, struct rs_slice text)
{
	uint64_t number;

	if (rs_slice_starts(text, "NCCL version ")) {
		add_version(process, "nccl", kept(process, rs_log_word_after(text, "version ")));
	} else if (rs_slice_starts(text, "RCCL version ")) {
		const char *label = rs_slice_find(text, "version : ") ? "version : " : "version ";
		add_version(process, "rccl", kept(process, rs_log_word_after(text, label)));
	} else if (rs_slice_starts(text, "cudaDriverVersion ")) {
		number = rs_log_number_after(text, " ", 0);
		if (number >= 1000 && number < 100000)
			add_version(process, "cuda_driver",
				    rs_model_format(process->model, "%d.%d", (int)number / 1000,
						    (int)number % 1000 / 10));
	} else if (rs_slice_starts(text, "Using network ")) {
		size_t skipped = strlen("Using network ");
		process->common.network = kept(
			process, (struct rs_slice){ text.at + skipped, text.length - skipped });
	} else if (rs_slice_find(text, " coll channels, ")) {
		number = rs_log_number_after(text, "", 0);
		if (number <= UINT8_MAX)
			process->common.channels =
				RS_MAX(process->common.channels, (uint8_t)number);
	}
}

bool rs_log_process_hear(struct rs_log_process *process, const struct rs_log_message *message)
{
	struct rs_slice text = message->text;

	if (!process->messages++)
		process->common.began_ns = rs_log_time_ns(message->before);
	if (process->common.rank < 0 && rs_slice_find(message->before, "[rank"))
		process->common.rank =
			(int32_t)rs_log_number_after(message->before, "[rank", UINT32_MAX);
	if (message->is_warning)
		hear_warning(process, message);
	else if (rs_slice_find(text, ": opCount"))
		return rs_log_hear_call(process, message);
	else if (rs_slice_find(text, " Bytes -> Algo "))
		rs_log_hear_algorithm(process, text);
	else if (rs_slice_find(text, " nranks ") && rs_slice_find(text, "comm 0x"))
		rs_log_hear_communicator(process, text);
	else if (message->is_cut)
		return true;
	else if (rs_slice_starts(text, "NCCL_") || rs_slice_starts(text, "RCCL_"))
		hear_setting(process, text);
	else if ((rs_slice_starts(text, "Channel ") || rs_slice_starts(text, "Coll") ||
		  rs_slice_starts(text, "Ring ")) &&
		 rs_slice_find(text, " via "))
		hear_transport(process, message, rs_slice_find(text, " via ") + strlen(" via "));
	else if (rs_slice_starts(text, "NVLS comm "))
		hear_transport(process, message, text.at);
	else
		hear_of_machine(process, text);
	return true;
}

bool rs_log_note_concerns(const struct rs_log_note *note, const struct rs_log_process *process,
			  const struct rs_rank *gpu)
{
	RS_EACH(other, process->gpus)
		if (other->memberships.count && other->memberships.items->device == note->device)
			return other == gpu;
	return true;
}

void rs_log_process_close(struct rs_log_process *process)
{
	RS_EACH(gpu, process->gpus)
		rs_rank_fini(gpu);
	rs_rank_fini(&process->common);
	RS_CLEAR(process->gpus);
	RS_CLEAR(process->transports);
	RS_CLEAR(process->warnings);
	rs_map_fini(&process->communicators);
	rs_map_fini(&process->uses);
	rs_map_fini(&process->call_counts);
	rs_map_fini(&process->note_numbers);
	free(process);
}
