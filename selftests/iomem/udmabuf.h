/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef TESTS_UDMABUF_H
#define TESTS_UDMABUF_H

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "selftests/rig/common/memory.h"

/* Nothing is mapped here, so siw, which needs the memory at the IOVA, can take it. */
#define FREE_IOVA 0x200000000000ULL

/* Returns a dma-buf. @memory becomes a view of its bytes, without a mapping. */
static inline int make_udmabuf(struct memory *memory, size_t size)
{
	struct udmabuf_create create = { .flags = UDMABUF_FLAGS_CLOEXEC, .size = size };
	int node, fd;

	if (access("/dev/udmabuf", F_OK))
		skip_test("CONFIG_UDMABUF");
	node = open_as_root("/dev/udmabuf", O_RDWR);
	*memory = (struct memory){ .size = size,
				   .backing = memfd_create("udmabuf", MFD_ALLOW_SEALING) };
	CHECK(!ftruncate(memory->backing, size));
	CHECK(!fcntl(memory->backing, F_ADD_SEALS, F_SEAL_SHRINK));
	create.memfd = memory->backing;
	fd = ioctl(node, UDMABUF_CREATE, &create);
	CHECK(fd >= 0);
	close(node);
	return fd;
}

#endif
