// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The names of back ends, devices, processes and users. The caller frees none of them. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include <infiniband/annex.h>

#include "ibx.h"

/* Returns "unknown" for a back end that is newer than this program. */
const char *backend_name(uint32_t backend)
{
	static const char *const names[] = {
		[IBX_BACKEND_NONE] = "none",
		[IBX_BACKEND_SOFT_MR] = "soft-mr",
		[IBX_BACKEND_DMABUF] = "dma-buf",
		[IBX_BACKEND_PEER] = "peer",
	};

	return backend < ARRAY_SIZE(names) ? names[backend] : "unknown";
}

/* Returns NULL if none of @devices, which may be NULL, has this @index. */
const char *device_name(struct ibv_device **devices, int index)
{
	for (; index >= 0 && devices && *devices; devices++)
		if (ibv_get_device_index(*devices) == index)
			return ibv_get_device_name(*devices);
	return NULL;
}

/* Returns NULL if the process cannot be seen. The name is valid until the next call. */
const char *command_name(uint32_t pid)
{
	static char name[32];
	char path[32];
	size_t length;
	FILE *comm;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/comm", pid);
	comm = fopen(path, "re");
	if (!comm)
		return NULL;
	length = fread(name, 1, sizeof(name), comm);
	fclose(comm);
	if (!length)
		return NULL;
	name[length - 1] = '\0';
	return name;
}

/*
 * Returns NULL for an unknown user. The name is valid until the next call. The last
 * answer is kept, since a lookup may go over the network, and one user's entries tend
 * to come together.
 */
const char *user_name(uint32_t uid)
{
	static struct passwd *last;

	if (!last || last->pw_uid != uid)
		last = getpwuid(uid);
	return last ? last->pw_name : NULL;
}
