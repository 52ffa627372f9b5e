// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <string.h>

#include "tools/common/device.h"

struct ibv_context *open_device_named(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *context = NULL;
	int error = ENODEV;

	while (device && *device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (device && *device) {
		context = ibv_open_device(*device);
		error = errno;
	}
	if (list)
		ibv_free_device_list(list);
	errno = error;
	return context;
}
