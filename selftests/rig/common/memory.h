/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* I/O memory to test with, and a view of its bytes that does not go through the mapping. */
#ifndef TESTS_MEMORY_H
#define TESTS_MEMORY_H

#include <sys/mman.h>
#include <sys/types.h>

#include "selftests/rig/common/machine.h"
#include "selftests/rig/modules/ibx_testmem.h"

#define PROT_RW (PROT_READ | PROT_WRITE)

struct memory {
	uint8_t *addr;
	size_t size;
	/* The BAR's backing file, /dev/mem, or the test driver's buffer. */
	int backing;
	off_t backing_offset;
};

/* @bar is LARGE, SMALL or SPARE. */
struct memory map_bar(const char *bar, off_t offset, size_t size);
struct memory map_bar_as(const char *bar, const char *suffix, off_t offset, size_t size, int prot,
			 int flags);
struct memory map_bar_lazily(const char *bar, size_t size);
struct memory map_reserved(size_t size);
struct memory map_physical(off_t address, size_t size);
struct memory map_buffer(enum testmem_kind kind, size_t size, bool lazy);
void unmap(struct memory *memory);

void read_backing(const struct memory *memory, size_t offset, void *to, size_t size);
bool backing_holds(const struct memory *memory, size_t offset, const void *bytes, size_t size);
bool is_all_stamp(const struct memory *memory);

/* The device's directory in sysfs, and the BAR's physical address. */
const char *bar_device(const char *bar);
uint64_t bar_address(const char *bar);
void remove_bar_device(const char *bar);
void bind_bar_driver(const char *bar, bool bind);
void restore_bar_device(const char *bar);

#endif
