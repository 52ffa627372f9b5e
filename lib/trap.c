// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The raw trap calls. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/ib_utrap.h>

#include "internal.h"

static int query_port(int fd, struct ib_utrap_query_port *query)
{
	*query = (struct ib_utrap_query_port){ .size = sizeof(*query) };
	return ioctl(fd, IB_UTRAP_QUERY_PORT, query);
}

static bool attribute_is(const char *node, const char *name, const char *expected)
{
	char path[128], text[IBV_SYSFS_NAME_MAX + 1] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband_trap%s/%s", strrchr(node, '/'), name);
	file = fopen(path, "re");
	if (file) {
		if (fgets(text, sizeof(text), file))
			text[strcspn(text, "\n")] = '\0';
		fclose(file);
	}
	return !strcmp(text, expected);
}

/* What a failure to open @node says about the port that is sought: ENODEV if nothing. */
static int error_about(const char *node, struct ibv_device *device, uint32_t port)
{
	char number[16];

	if (errno != EACCES && errno != EPERM)
		return errno == ENOENT || errno == ENXIO ? ENODEV : errno;

	snprintf(number, sizeof(number), "%" PRIu32, port);
	return attribute_is(node, "ibdev", device->name) && attribute_is(node, "port", number) ?
		       EACCES :
		       ENODEV;
}

/* Each node says whose it is, so neither names nor the order of devices matter. */
static int open_matching(char **paths, struct ibv_device *device, uint32_t port)
{
	uint32_t device_index = ibv_get_device_index(device);
	struct ib_utrap_query_port query;
	int error = ENODEV;

	for (; *paths; paths++) {
		int fd = open(*paths, O_RDWR | O_CLOEXEC);

		if (fd < 0) {
			if (error == ENODEV)
				error = error_about(*paths, device, port);
			continue;
		}
		if (!query_port(fd, &query) && query.out_device_index == device_index &&
		    query.out_port == port)
			return fd;
		close(fd);
	}
	return fail(error);
}

int ibx_open_traps(struct ibv_device *device, uint32_t port)
{
	glob_t nodes;
	int fd, error;

	if (!device)
		return fail(EINVAL);

	error = glob(IB_UTRAP_NODE_PREFIX "*", GLOB_NOSORT, NULL, &nodes);
	if (error == GLOB_NOMATCH)
		return fail(access(IB_ANNEX_NODE, F_OK) ? ENOPKG : EOPNOTSUPP);
	if (error)
		return fail(ENOMEM);

	fd = open_matching(nodes.gl_pathv, device, port);
	error = errno;
	globfree(&nodes);
	return fd < 0 ? fail(error) : fd;
}

int ibx_trap_source(int fd)
{
	struct ib_utrap_query_port query;

	return query_port(fd, &query) ?: (int)query.out_source;
}

static int command(int fd, unsigned long number, uint32_t trap, const union ibv_gid *gid)
{
	struct ib_utrap_subscription args = { .size = sizeof(args), .trap = trap };

	if (gid) {
		args.flags = IB_UTRAP_MATCH_GID;
		memcpy(args.gid, gid, sizeof(args.gid));
	}
	return ioctl(fd, number, &args) ?: (int)args.out_state;
}

int ibx_subscribe(int fd, uint32_t trap, const union ibv_gid *gid)
{
	return command(fd, IB_UTRAP_SUBSCRIBE, trap, gid);
}

int ibx_subscription_state(int fd, uint32_t trap, const union ibv_gid *gid)
{
	return command(fd, IB_UTRAP_QUERY_SUBSCRIPTION, trap, gid);
}

int ibx_unsubscribe(int fd, uint32_t trap, const union ibv_gid *gid)
{
	return command(fd, IB_UTRAP_UNSUBSCRIBE, trap, gid);
}

int ibx_read_notice(int fd, struct ibx_notice *notice)
{
	struct ib_utrap_record record;
	struct ib_utrap_notice raw;
	ssize_t size;

	if (!notice)
		return fail(EINVAL);
	size = read(fd, &record, sizeof(record));
	if (size != sizeof(record))
		return size < 0 ? -1 : fail(EBADFD);

	memcpy(&raw, record.mad + IB_UTRAP_NOTICE_OFFSET, sizeof(raw));
	*notice = (struct ibx_notice){
		.kind = record.kind,
		.trap = be16toh(raw.trap),
		.issuer_lid = be16toh(raw.issuer_lid),
		.lost = record.lost,
		.producer = raw.producer[0] << 16 | raw.producer[1] << 8 | raw.producer[2],
		.type = raw.generic_and_type & ~IB_UTRAP_NOTICE_GENERIC,
	};
	memcpy(notice->details, raw.details, sizeof(notice->details));
	memcpy(&notice->issuer_gid, raw.issuer_gid, sizeof(notice->issuer_gid));
	if (notice->trap >= IBX_TRAP_GID_IN_SERVICE && notice->trap <= IBX_TRAP_GROUP_DELETED)
		memcpy(&notice->gid, raw.details + IB_UTRAP_DETAILS_GID_OFFSET,
		       sizeof(notice->gid));
	return 0;
}

const char *ibx_trap_name(uint32_t trap)
{
	static const struct {
		uint16_t number;
		const char *name;
	} names[] = {
		{ 64, "gid-in-service" },
		{ 65, "gid-out-of-service" },
		{ 66, "group-created" },
		{ 67, "group-deleted" },
		{ 68, "unpath" },
		{ 69, "repath" },
		{ 128, "link-state-changed" },
		{ 129, "link-integrity" },
		{ 130, "buffer-overrun" },
		{ 131, "flow-control-watchdog" },
		{ 144, "capabilities-changed" },
		{ 145, "system-image-changed" },
		{ 256, "bad-m-key" },
		{ 257, "bad-p-key" },
		{ 258, "bad-q-key" },
		{ 259, "bad-switch-p-key" },
		{ IBX_TRAP_ANY, "any" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i].number == trap)
			return names[i].name;
	return NULL;
}
