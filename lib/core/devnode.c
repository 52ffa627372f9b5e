// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Finds a device's own node. Each node says whose it is, so neither names nor order matter. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core.h"

struct search {
	const struct devnode_kind *kind;
	struct ibv_device *device;
	uint32_t port;
};

static bool attribute_is(const struct search *search, const char *node, const char *name,
			 const char *expected)
{
	char path[128], text[IBV_SYSFS_NAME_MAX + 1] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/%s%s/%s", search->kind->class, strrchr(node, '/'),
		 name);
	file = fopen(path, "re");
	if (file) {
		if (fgets(text, sizeof(text), file))
			text[strcspn(text, "\n")] = '\0';
		fclose(file);
	}
	return !strcmp(text, expected);
}

/* What a failure to open @node says about the one that is sought: ENODEV if nothing. */
static int error_about(const struct search *search, const char *node)
{
	char number[16];

	if (errno != EACCES && errno != EPERM)
		return errno == ENOENT || errno == ENXIO ? ENODEV : errno;

	snprintf(number, sizeof(number), "%" PRIu32, search->port);
	if (search->port && !attribute_is(search, node, "port", number))
		return ENODEV;
	return attribute_is(search, node, "ibdev", search->device->name) ? EACCES : ENODEV;
}

static int open_matching(const struct search *search, char **paths)
{
	int error = ENODEV;

	for (; *paths; paths++) {
		int fd = open(*paths, O_RDWR | O_CLOEXEC);

		if (fd < 0) {
			if (error == ENODEV)
				error = error_about(search, *paths);
			continue;
		}
		if (search->kind->matches(fd, ibv_get_device_index(search->device), search->port))
			return fd;
		close(fd);
	}
	return fail(error);
}

/* @port is 0 for a node that serves the whole device. */
int devnode_open(const struct devnode_kind *kind, struct ibv_device *device, uint32_t port)
{
	struct search search = { kind, device, port };
	glob_t nodes;
	int fd, error;

	if (!device)
		return fail(EINVAL);

	error = glob(kind->pattern, GLOB_NOSORT, NULL, &nodes);
	if (error == GLOB_NOMATCH)
		return fail(access(IB_ANNEX_NODE, F_OK) ? ENOPKG : EOPNOTSUPP);
	if (error)
		return fail(ENOMEM);

	fd = open_matching(&search, nodes.gl_pathv);
	error = errno;
	globfree(&nodes);
	return fd < 0 ? fail(error) : fd;
}
