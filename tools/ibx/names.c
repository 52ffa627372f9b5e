// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The names of devices, processes and users. Each is NULL if it cannot be told. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "ibx.h"

const char *device_name(struct ibv_device **devices, int index)
{
	for (; index >= 0 && devices && *devices; devices++)
		if (ibv_get_device_index(*devices) == index)
			return ibv_get_device_name(*devices);
	return NULL;
}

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

/* A lookup may go over the network, and one user's entries tend to come together. */
const char *user_name(uint32_t uid)
{
	static struct passwd *last;

	if (!last || last->pw_uid != uid)
		last = getpwuid(uid);
	return last ? last->pw_name : NULL;
}
