// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "selftests/rig/common/command.h"
#include "selftests/rig/common/machine.h"

#define I386_IOCTL 54

int ioctl_error(int fd, unsigned long number, void *args)
{
	return ERROR_OF(ioctl(fd, number, args));
}

/* Through the entry point of 32-bit programs, with a copy of @args where they can point. */
int ioctl32_error(int fd, unsigned long number, void *args, size_t size)
{
#ifdef __x86_64__
	void *low = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	int ret = I386_IOCTL;

	CHECK(low != MAP_FAILED);
	memcpy(low, args, size);
	asm volatile("int $0x80"
		     : "+a"(ret)
		     : "b"(fd), "c"(number), "d"(low)
		     : "memory", "r8", "r9", "r10", "r11");
	memcpy(args, low, size);
	munmap(low, PAGE);
	return ret < 0 ? -ret : 0;
#else
	(void)size;
	return ioctl_error(fd, number, args);
#endif
}

/* Of a struct that is zero but for its size and, unless that is word 0, one more word. */
static int error_for(int fd, unsigned long number, uint32_t size, size_t word, uint32_t value)
{
	uint32_t args[PAGE] = {};

	args[word] = value;
	args[0] = size;
	return ioctl_error(fd, number, args);
}

void check_grown_command_rules(int fd, unsigned long number, uint32_t size, uint32_t first_size)
{
	uint32_t wide[64] = { size }, narrow[64] = { size };

	CHECK(ioctl_error(fd, number, wide) == ioctl32_error(fd, number, narrow, size));
	CHECK(error_for(fd, number, size + 8, 0, 0) == error_for(fd, number, size, 0, 0));
	CHECK(error_for(fd, number, size + 8, size / 4 + 1, 1) == E2BIG);
	CHECK(error_for(fd, number, PAGE + 1, 0, 0) == E2BIG);
	CHECK(error_for(fd, number, first_size, 0, 0) == error_for(fd, number, size, 0, 0));
	CHECK(error_for(fd, number, first_size - 1, 0, 0) == EINVAL);
	CHECK(error_for(fd, number, size, 1, 1U << 31) == EOPNOTSUPP);
	CHECK(ioctl_error(fd, number, NULL) == EFAULT);
}

void check_command_rules(int fd, unsigned long number, uint32_t size)
{
	check_grown_command_rules(fd, number, size, size);
}

void register_finding_pdn(int fd, struct ib_annex_reg_mr *request)
{
	int error;

	while ((error = ioctl_error(fd, IB_ANNEX_REG_MR, request)) == ENOENT)
		CHECK(++request->pdn < 1000000);
	CHECK(!error);
}
