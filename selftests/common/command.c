// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <sys/ioctl.h>

#include "selftests/common/command.h"
#include "selftests/common/machine.h"

int ioctl_error(int fd, unsigned long number, void *args)
{
	return ioctl(fd, number, args) ? errno : 0;
}

/* Of a struct that is zero but for its size and, unless that is word 0, one more word. */
static int error_for(int fd, unsigned long number, uint32_t size, size_t word, uint32_t value)
{
	uint32_t args[PAGE] = {};

	args[word] = value;
	args[0] = size;
	return ioctl_error(fd, number, args);
}

void check_command_rules(int fd, unsigned long number, uint32_t size)
{
	CHECK(error_for(fd, number, size + 8, 0, 0) == error_for(fd, number, size, 0, 0));
	CHECK(error_for(fd, number, size + 8, size / 4 + 1, 1) == E2BIG);
	CHECK(error_for(fd, number, PAGE + 1, 0, 0) == E2BIG);
	CHECK(error_for(fd, number, size - 1, 0, 0) == EINVAL);
	CHECK(error_for(fd, number, size, 1, 1U << 31) == EOPNOTSUPP);
	CHECK(ioctl_error(fd, number, NULL) == EFAULT);
}
