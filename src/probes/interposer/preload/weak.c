/*
 * A program may test a weak reference to learn whether NCCL, or a new enough one, is there. The
 * dynamic linker binds that reference to us, so we put back the NULL that it would have had.
 */
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probes/interposer/preload/real.h"

struct object {
	uintptr_t base;
	const char *path, *strings;
	const ElfW(Sym) * symbols;
	const ElfW(Rela) * relocations;
	size_t relocation_count, relative_count; /* the relative ones come first */
	uintptr_t sealed_start, sealed_end;      /* read-only since it was relocated */
};

static void read_dynamic_section(struct object *object, const ElfW(Dyn) * entry)
{
	uintptr_t base = object->base;

	for (; entry->d_tag != DT_NULL; entry++) {
		/* The dynamic linker adds the base only where the section is writable. */
		uintptr_t value = entry->d_un.d_ptr;
		const void *address = (const void *)(value < base ? value + base : value);
		if (entry->d_tag == DT_SYMTAB)
			object->symbols = address;
		else if (entry->d_tag == DT_STRTAB)
			object->strings = address;
		else if (entry->d_tag == DT_RELA)
			object->relocations = address;
		else if (entry->d_tag == DT_RELASZ)
			object->relocation_count = value / sizeof *object->relocations;
		else if (entry->d_tag == DT_RELACOUNT)
			object->relative_count = value;
	}
}

static struct object describe(const struct dl_phdr_info *info)
{
	struct object object = { info->dlpi_addr, info->dlpi_name };
	uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);

	for (unsigned i = 0; i < info->dlpi_phnum; i++) {
		uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			read_dynamic_section(&object, (const ElfW(Dyn) *)start);
		if (info->dlpi_phdr[i].p_type == PT_GNU_RELRO) {
			object.sealed_start = start & page_mask;
			object.sealed_end = (start + info->dlpi_phdr[i].p_memsz) & page_mask;
		}
	}
	return object;
}

/* RS_INTERPOSER_FUNCTION_COUNT unless the symbol is a weak reference to one of our functions. */
static enum rs_interposer_function weakly_wanted(const struct object *object, size_t index)
{
	const ElfW(Sym) *symbol = &object->symbols[index];
	enum rs_interposer_function function = 0;

	if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF ||
	    object->strings[symbol->st_name] == '_')
		return RS_INTERPOSER_FUNCTION_COUNT;
	while (function < RS_INTERPOSER_FUNCTION_COUNT &&
	       strcmp(rs_interposer_names[function], object->strings + symbol->st_name) != 0)
		function++;
	return function;
}

static bool is_ours(const void *address)
{
	Dl_info ours, theirs;

	return dladdr(rs_interposer_names, &ours) && dladdr(address, &theirs) &&
	       ours.dli_fbase == theirs.dli_fbase;
}

static void clear(const struct object *object, void **place)
{
	uintptr_t address = (uintptr_t)place, start = object->sealed_start;
	bool is_sealed = address >= start && address < object->sealed_end;

	if (is_sealed &&
	    mprotect((void *)start, object->sealed_end - start, PROT_READ | PROT_WRITE))
		return;
	*place = NULL;
	if (is_sealed)
		mprotect((void *)start, object->sealed_end - start, PROT_READ);
}

static void clear_in(const struct object *object)
{
	for (size_t i = object->relative_count; i < object->relocation_count; i++) {
		const ElfW(Rela) *relocation = &object->relocations[i];
		void **place = (void **)(object->base + relocation->r_offset);
		enum rs_interposer_function function =
			weakly_wanted(object, ELF64_R_SYM(relocation->r_info));
		if (function < RS_INTERPOSER_FUNCTION_COUNT && is_ours(*place) &&
		    !rs_interposer_look_up(function, object->path))
			clear(object, place);
	}
}

/*
 * Meant for gprof. Each program and library calls it, if it exists, once it is relocated and before
 * its constructors run; nothing else would tell us of a library in time.
 */
__attribute__((visibility("default"))) void __gmon_start__(void)
{
	struct dl_phdr_info info;
	int saved_errno = errno;

	if (rs_interposer_find_object((uintptr_t)__builtin_return_address(0), &info)) {
		struct object object = describe(&info);
		if (object.relocations && object.symbols && object.strings)
			clear_in(&object);
	}
	errno = saved_errno;
}
