/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef IBX_GROUP_H
#define IBX_GROUP_H

#include <sys/ioctl.h>

#include <rdma/ib_ushare.h>

#include "lib/core/core.h"

struct ibx_group {
	int fd;
	uint32_t member_id;
};

static inline int group_ioctl(struct ibx_group *group, unsigned long number, void *args)
{
	return group ? ioctl(group->fd, number, args) : fail(EINVAL);
}

static inline int group_command(struct ibx_group *group, unsigned long number, uint32_t id)
{
	struct ib_ushare_command args = { .size = sizeof(args), .id = id };

	return group_ioctl(group, number, &args);
}

#endif
