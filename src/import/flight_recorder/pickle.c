/* Reads a pickle as plain data. */
#include "base/pickle_opcodes.h"
#include "import/flight_recorder/tree.h"
#include "import/json/reader.h"

enum {
	LONGEST_OPERAND = 8,
	LONGEST_RUN = 64,
	WIDEST_MEMO_GAP = 1 << 16,
	STEPS_BETWEEN_CHECKS = 1 << 12,
};

static const char *const refused[256] = {
	['P'] = "PERSID",        ['Q'] = "BINPERSID",    ['R'] = "REDUCE",
	['b'] = "BUILD",         ['c'] = "GLOBAL",       ['i'] = "INST",
	['o'] = "OBJ",           [0x81] = "NEWOBJ",      [0x82] = "EXT1",
	[0x83] = "EXT2",         [0x84] = "EXT4",        [0x92] = "NEWOBJ_EX",
	[0x93] = "STACK_GLOBAL", [0x97] = "NEXT_BUFFER", [0x98] = "READONLY_BUFFER",
};

/* The little-endian number that follows an opcode: a value, a length or a place in the memo. */
static const uint8_t operand_bytes[256] = {
	[BININT1] = 1,    [BINGET] = 1,          [BINPUT] = 1,         [PROTO] = 1,
	[LONG1] = 1,      [SHORT_BINSTRING] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINUNICODE] = 1,
	[BININT2] = 2,    [BININT] = 4,          [LONG_BINGET] = 4,    [LONG_BINPUT] = 4,
	[LONG4] = 4,      [BINSTRING] = 4,       [BINBYTES] = 4,       [BINUNICODE] = 4,
	[BINFLOAT] = 8,   [FRAME] = 8,           [BINBYTES8] = 8,      [BINUNICODE8] = 8,
	[BYTEARRAY8] = 8,
};

static const char damaged[] = "it is damaged";

struct machine {
	struct rs_tree *tree;
	struct rs_stream *stream;
	size_t marks[RS_JSON_DEEPEST + 1]; /* heights of the stack; the first is 0 */
	size_t depth;
};

/* In one store: the value is soon copied whole, and a load that spans two stores waits for both. */
static inline void push(struct rs_tree *tree, struct rs_value value)
{
	uint64_t whole __attribute__((vector_size(sizeof value))) = { value.type, value.index };

	memcpy(RS_PUSH(tree->stack), &whole, sizeof whole);
}

static inline void push_integer(struct rs_tree *tree, int64_t integer)
{
	push(tree, (struct rs_value){ RS_VALUE_INTEGER, .integer = integer });
}

/* Whether so many values stand above the last mark. */
static bool has_values(struct machine *machine, size_t count)
{
	if (machine->tree->stack.count - machine->marks[machine->depth] < count)
		machine->tree->trouble = damaged;
	return !machine->tree->trouble;
}

/* Removes the last mark, and returns how many values stand above it. */
static size_t take_mark(struct machine *machine)
{
	if (machine->depth)
		return machine->tree->stack.count - machine->marks[machine->depth--];
	machine->tree->trouble = damaged;
	return 0;
}

static void add_to_container(struct machine *machine, enum rs_value_type type, size_t count)
{
	struct rs_tree *tree = machine->tree;

	if (!has_values(machine, count + 1))
		return;
	size_t first = tree->stack.count - count;
	if (tree->stack.items[first - 1].type != type || (type == RS_VALUE_DICT && count % 2))
		tree->trouble = damaged;
	else
		rs_tree_fill(tree, tree->stack.items[first - 1], first);
}

static void make_container(struct machine *machine, enum rs_value_type type, size_t count)
{
	struct rs_tree *tree = machine->tree;

	if (!has_values(machine, count))
		return;
	struct rs_value container = rs_tree_add_container(tree, type);
	if (count)
		rs_tree_fill(tree, container, tree->stack.count - count);
	push(tree, container);
}

static const char *cut_short(const struct rs_stream *stream)
{
	return stream->trouble ? stream->trouble : "it is cut short";
}

static struct rs_slice take_bytes(struct machine *machine, uint64_t length)
{
	struct rs_stream *stream = machine->stream;

	if (length > RS_JSON_LONGEST_STRING)
		machine->tree->trouble = "a string passes the limit of 64 MiB";
	else if (!rs_stream_has(stream, length))
		machine->tree->trouble = cut_short(stream);
	else
		return (struct rs_slice){ (stream->at += length) - length, length };
	return (struct rs_slice){ "", 0 };
}

/* The stream's padding makes it safe to read eight bytes anywhere. */
static inline uint64_t little_endian(const char *at, size_t length)
{
	uint64_t number;

	memcpy(&number, at, sizeof number);
	return length < sizeof number ? number & (((uint64_t)1 << 8 * length) - 1) : number;
}

static void push_long(struct rs_tree *tree, struct rs_slice bytes)
{
	if (bytes.length > sizeof(int64_t)) {
		push(tree, (struct rs_value){ 0 });
		return;
	}
	uint64_t sign = bytes.length ? (uint64_t)1 << (8 * bytes.length - 1) : 0;
	push_integer(tree,
		     sign ? (int64_t)((little_endian(bytes.at, bytes.length) ^ sign) - sign) : 0);
}

static void push_real(struct rs_tree *tree, uint64_t operand)
{
	struct rs_value value = { .type = RS_VALUE_REAL };
	uint64_t bits = __builtin_bswap64(operand);

	memcpy(&value.real, &bits, sizeof bits);
	push(tree, value);
}

static void remember(struct machine *machine, size_t place)
{
	struct rs_tree *tree = machine->tree;

	if (place > tree->memo.count + WIDEST_MEMO_GAP)
		tree->trouble = damaged;
	if (!has_values(machine, 1))
		return;
	if (place > tree->memo.count)
		rs_tree_check_size(tree);
	while (tree->memo.count <= place)
		*RS_PUSH(tree->memo) = (struct rs_value){ 0 };
	tree->memo.items[place] = tree->stack.items[tree->stack.count - 1];
}

/* The opcodes that only move what is on the stack. */
static inline void arrange(struct machine *machine, unsigned opcode)
{
	struct rs_tree *tree = machine->tree;

	switch (opcode) {
	case MARK:
		if (machine->depth < RS_JSON_DEEPEST)
			machine->marks[++machine->depth] = tree->stack.count;
		else
			tree->trouble = "it nests deeper than the limit of 256";
		break;
	case EMPTY_DICT:
	case DICT:
		make_container(machine, RS_VALUE_DICT, opcode == DICT ? take_mark(machine) : 0);
		break;
	case EMPTY_LIST:
	case EMPTY_TUPLE:
	case EMPTY_SET:
		make_container(machine, RS_VALUE_LIST, 0);
		break;
	case TUPLE1:
	case TUPLE2:
	case TUPLE3:
		make_container(machine, RS_VALUE_LIST, opcode - TUPLE1 + 1);
		break;
	case TUPLE:
	case LIST:
	case FROZENSET:
		make_container(machine, RS_VALUE_LIST, take_mark(machine));
		break;
	case APPEND:
	case APPENDS:
	case ADDITEMS:
		add_to_container(machine, RS_VALUE_LIST, opcode == APPEND ? 1 : take_mark(machine));
		break;
	case SETITEM:
	case SETITEMS:
		add_to_container(machine, RS_VALUE_DICT,
				 opcode == SETITEM ? 2 : take_mark(machine));
		break;
	case DUP:
		if (has_values(machine, 1))
			push(tree, tree->stack.items[tree->stack.count - 1]);
		break;
	case POP:
		tree->stack.count -= has_values(machine, 1);
		break;
	case POP_MARK:
		tree->stack.count -= take_mark(machine);
		break;
	default:
		tree->trouble = damaged;
	}
}

static inline void step(struct machine *machine, unsigned opcode, uint64_t operand)
{
	struct rs_tree *tree = machine->tree;

	switch (opcode) {
	case BINGET:
	case LONG_BINGET:
		if (operand < tree->memo.count)
			push(tree, tree->memo.items[operand]);
		else
			tree->trouble = damaged;
		break;
	case BINPUT:
	case LONG_BINPUT:
	case MEMOIZE:
		remember(machine, opcode == MEMOIZE ? tree->memo.count : operand);
		break;
	case BININT1:
	case BININT2:
	case BININT:
		push_integer(tree, (int32_t)operand);
		break;
	case NEWTRUE:
	case NEWFALSE:
		push_integer(tree, opcode == NEWTRUE);
		break;
	case LONG1:
	case LONG4:
		push_long(tree, take_bytes(machine, operand));
		break;
	case BINFLOAT:
		push_real(tree, operand);
		break;
	case NONE:
		push(tree, (struct rs_value){ 0 });
		break;
	case SHORT_BINUNICODE:
	case BINUNICODE:
	case BINUNICODE8:
	case SHORT_BINSTRING:
	case BINSTRING:
	case SHORT_BINBYTES:
	case BINBYTES:
	case BINBYTES8:
	case BYTEARRAY8:
		push(tree, rs_tree_add_text(tree, take_bytes(machine, operand)));
		break;
	case PROTO:
	case FRAME:
		break;
	default:
		arrange(machine, opcode);
	}
}

/*
 * Most of a dump is small numbers and references to its keys. This takes a run of those with its
 * state in registers, and leaves anything else to step().
 */
static void step_quickly(struct rs_tree *tree, struct rs_stream *stream)
{
	RS_RESERVE(tree->stack, tree->stack.count + LONGEST_RUN);
	const unsigned char *at = (const unsigned char *)stream->at;
	const struct rs_value *memo = tree->memo.items;
	struct rs_value *top = tree->stack.items + tree->stack.count;
	size_t known = tree->memo.count;
	size_t left =
		RS_MIN((size_t)(stream->end - stream->at) / (1 + LONGEST_OPERAND), LONGEST_RUN);

	for (; left; left--, top++) {
		if (at[0] == BINGET && at[1] < known) {
			*top = memo[at[1]];
			at += 2;
		} else if (at[0] == BININT1) {
			*top = (struct rs_value){ RS_VALUE_INTEGER, .integer = at[1] };
			at += 2;
		} else if (at[0] == BININT2) {
			*top = (struct rs_value){ RS_VALUE_INTEGER, .integer = at[1] | at[2] << 8 };
			at += 3;
		} else {
			break;
		}
	}
	tree->stack.count = (size_t)(top - tree->stack.items);
	stream->at = (const char *)at;
}

/* Closes the top container, and a list in it. An entry that was still open stays empty. */
static void salvage(struct machine *machine)
{
	struct rs_tree *tree = machine->tree;

	for (; machine->depth; machine->depth--) {
		size_t first = machine->marks[machine->depth];
		enum rs_value_type type = first > machine->marks[machine->depth - 1]
						  ? tree->stack.items[first - 1].type
						  : RS_VALUE_NONE;
		if (machine->depth == 1 ? type >= RS_VALUE_LIST
					: machine->depth == 2 && type == RS_VALUE_LIST)
			rs_tree_fill(tree, tree->stack.items[first - 1], first);
		tree->stack.count = first;
	}
}

const char *rs_tree_read_pickle(struct rs_tree *tree, struct rs_stream *stream)
{
	struct machine machine = { .tree = tree, .stream = stream };

	for (size_t steps = 1; !tree->trouble; steps++) {
		step_quickly(tree, stream);
		bool has_all = rs_stream_has(stream, 1 + LONGEST_OPERAND);
		unsigned opcode = (unsigned char)*stream->at, length = operand_bytes[opcode];
		if (!has_all && (size_t)(stream->end - stream->at) <= length) {
			tree->trouble = cut_short(stream);
			break;
		}
		if (refused[opcode])
			return refused[opcode];
		if (opcode == STOP) {
			if (machine.depth || tree->stack.count != 1)
				tree->trouble = damaged;
			break;
		}
		uint64_t operand = little_endian(stream->at + 1, length);
		stream->at += 1 + length;
		step(&machine, opcode, operand);
		if (steps % STEPS_BETWEEN_CHECKS == 0)
			rs_tree_check_size(tree);
	}
	salvage(&machine);
	if (tree->stack.count)
		tree->root = tree->stack.items[0];
	return NULL;
}
