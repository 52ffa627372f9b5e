// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "selftests/rig/common/memory.h"

static const char *bar_setting(const char *bar, const char *what)
{
	char name[32];

	snprintf(name, sizeof(name), "%s_%s", bar, what);
	return machine(name);
}

static uint8_t *map_fd(int fd, off_t offset, size_t size, int prot, int flags)
{
	void *addr = mmap(NULL, size, prot, flags, fd, offset);

	CHECK(addr != MAP_FAILED);
	return addr;
}

struct memory map_bar_as(const char *bar, const char *suffix, off_t offset, size_t size, int prot,
			 int flags)
{
	struct memory memory = { .size = size, .backing_offset = offset };
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s%s", bar_setting(bar, "BAR"), suffix);
	fd = open_as_root(path, O_RDWR);
	memory.addr = map_fd(fd, offset, size, prot, flags);
	memory.backing = open_as_root(bar_setting(bar, "BACKING"), O_RDONLY);
	close(fd);
	return memory;
}

struct memory map_bar(const char *bar, off_t offset, size_t size)
{
	return map_bar_as(bar, "", offset, size, PROT_RW, MAP_SHARED);
}

struct memory map_physical(off_t address, size_t size)
{
	struct memory memory = { .size = size, .backing_offset = address };

	memory.backing = open_as_root("/dev/mem", O_RDWR);
	memory.addr = map_fd(memory.backing, address, size, PROT_RW, MAP_SHARED);
	return memory;
}

struct memory map_reserved(size_t size)
{
	return map_physical(strtoull(machine("RESERVED"), NULL, 0), size);
}

static struct memory map_testmem(const struct testmem_alloc *spec)
{
	struct memory memory = { .size = spec->size };

	if (access(TESTMEM_NODE, F_OK))
		skip_test("the ibx_testmem module");
	memory.backing = open_as_root(TESTMEM_NODE, O_RDWR);
	CHECK(!ioctl(memory.backing, TESTMEM_ALLOC, spec));
	memory.addr = map_fd(memory.backing, 0, spec->size, PROT_RW, MAP_SHARED);
	return memory;
}

struct memory map_buffer(enum testmem_kind kind, size_t size, bool lazy)
{
	return map_testmem(&(struct testmem_alloc){ .size = size, .kind = kind, .lazy = lazy });
}

struct memory map_bar_lazily(const char *bar, size_t size)
{
	struct memory memory =
		map_testmem(&(struct testmem_alloc){ size, bar_address(bar), TESTMEM_PHYSICAL, 1 });

	close(memory.backing);
	memory.backing = open_as_root(bar_setting(bar, "BACKING"), O_RDONLY);
	return memory;
}

void unmap(struct memory *memory)
{
	CHECK(!munmap(memory->addr, memory->size));
	close(memory->backing);
}

void read_backing(const struct memory *memory, size_t offset, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(memory->backing, (char *)to + done, size - done,
				    memory->backing_offset + offset + done);

		CHECK(got > 0);
		done += got;
	}
}

bool backing_holds(const struct memory *memory, size_t offset, const void *bytes, size_t size)
{
	void *found = malloc(size + 1);
	bool same;

	CHECK(found);
	read_backing(memory, offset, found, size);
	same = !memcmp(found, bytes, size);
	free(found);
	return same;
}

bool is_all_stamp(const struct memory *memory)
{
	uint8_t stamp[PAGE];

	memset(stamp, TESTMEM_STAMP, PAGE);
	for (size_t offset = 0; offset < memory->size; offset += PAGE)
		if (!backing_holds(memory, offset, stamp, PAGE))
			return false;
	return true;
}

const char *bar_device(const char *bar)
{
	static char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), "%s", bar_setting(bar, "BAR"));
	CHECK(strrchr(directory, '/'));
	*strrchr(directory, '/') = '\0';
	return directory;
}

uint64_t bar_address(const char *bar)
{
	const char *resource = bar_setting(bar, "BAR");
	char path[PATH_MAX + 16], line[128];
	FILE *table;

	snprintf(path, sizeof(path), "%s/resource", bar_device(bar));
	table = fopen(path, "re");
	for (char index = '0'; index <= resource[strlen(resource) - 1]; index++)
		CHECK(table && fgets(line, sizeof(line), table));
	fclose(table);
	return strtoull(line, NULL, 0);
}

void remove_bar_device(const char *bar)
{
	need_disposable_machine();
	CHECK(!shell("echo 1 >%s/remove", bar_device(bar)));
}

void bind_bar_driver(const char *bar, bool bind)
{
	const char *device = bar_device(bar);

	need_disposable_machine();
	CHECK(!shell("echo %s >%s/driver_override && echo %s >/sys/bus/pci/drivers/ibx_testmem/%s",
		     bind ? "ibx_testmem" : "", device, strrchr(device, '/') + 1,
		     bind ? "bind" : "unbind"));
}

/* Also turns decoding back on, which a removal or an unbind may have turned off. */
void restore_bar_device(const char *bar)
{
	CHECK(!shell("echo 1 >/sys/bus/pci/rescan && cd %s && echo 1 >enable", bar_device(bar)));
}
