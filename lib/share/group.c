// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Joins and leaves groups, and finds and queries their objects.
 *
 * A "group" is a set of verbs objects that the module holds on one device, so that several
 * processes can use them. A "member" is one open descriptor of a group, and a struct ibx_group
 * wraps one member. Objects are named by IDs, which are the same for all members.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "group.h"

int ibx_query_sharing(struct ibv_context *context, struct ibx_sharing_attr *attr, size_t size)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ib_ushare_query_sharing query = { .size = sizeof(query) };
	struct ibx_sharing_attr known;

	if (!context || !attr)
		return fail_because(EINVAL, "context or attr is NULL");
	query.device_index = ibv_get_device_index(context->device);
	if (node_ioctl(IB_ANNEX_QUERY_SHARING, &query))
		return -1;

	known = (struct ibx_sharing_attr){
		.caps = query.out_caps,
		.absence = query.out_absence,
		.max_cq_depth = query.out_max_cq_depth,
		.max_qp_depth = query.out_max_qp_depth,
		.max_srq_depth = query.out_max_srq_depth,
		.max_sge = query.out_max_sge,
		.max_read_sge = query.out_max_read_sge,
		.max_user_groups = query.out_max_user_groups,
		.max_user_objects = query.out_max_user_objects,
		.max_user_queue_entries = query.out_max_user_queue_entries,
		.max_mr_length = query.out_max_mr_length,
	};
	copy_out(attr, size, &known, sizeof(known));
	return 0;
}

/* Takes over @fd, and closes it on failure. A negative @fd is passed on as a failure. */
static struct ibx_group *wrap(int fd)
{
	struct ibx_group *group;
	struct ibx_object self;

	if (fd < 0)
		return NULL;
	group = malloc(sizeof(*group));
	if (!group)
		goto err_close;

	group->fd = fd;
	if (ibx_group_query(group, 0, &self, sizeof(self)))
		goto err_free;
	group->member_id = self.id;
	return group;

err_free:
	free(group);
err_close:
	close_quietly(fd);
	return NULL;
}

static struct ibx_group *open_group(struct ibv_context *context, int fd, int flags)
{
	struct ib_ushare_open_group args = {
		.size = sizeof(args),
		.device_index = IB_ANNEX_NO_DEVICE,
		.file_fd = fd,
	};

	if (flags & O_CREAT)
		args.flags |= IB_USHARE_CREATE;
	if (flags & O_EXCL)
		args.flags |= IB_USHARE_EXCLUSIVE;
	if (context)
		args.device_index = ibv_get_device_index(context->device);
	return wrap(node_ioctl(IB_ANNEX_OPEN_GROUP, &args));
}

static int check_flags(struct ibv_context *context, int flags)
{
	if (!flags || (context && (flags & ~O_EXCL) == O_CREAT))
		return 0;
	return fail_because(
		EINVAL, "flags must be 0, or O_CREAT with a context and perhaps O_EXCL, but is %#x",
		flags);
}

struct ibx_group *ibx_create_group(struct ibv_context *context)
{
	PUBLIC_CALL(ibx_group_strerror);

	if (!context)
		return fail_null_because(EINVAL, "context is NULL");
	return open_group(context, -1, O_CREAT);
}

struct ibx_group *ibx_open_group_file(struct ibv_context *context, int fd, int flags)
{
	PUBLIC_CALL(ibx_group_strerror);

	if (check_flags(context, flags))
		return NULL;
	if (fd < 0)
		return fail_null(EBADF);
	return open_group(context, fd, flags);
}

struct ibx_group *ibx_open_group(struct ibv_context *context, const char *path, int flags,
				 mode_t mode)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ibx_group *group;
	int fd;

	if (!path)
		return fail_null_because(EINVAL, "path is NULL");
	if (check_flags(context, flags))
		return NULL;

	/* O_EXCL asks for a new group, not a new file: the file outlasts its group. */
	fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (flags & O_CREAT), mode);
	if (fd < 0 && errno != EMFILE)
		return fail_null_because(errno, "Cannot open %s for writing: %s", path,
					 strerror(errno));
	if (fd < 0)
		return NULL;
	group = open_group(context, fd, flags);
	close_quietly(fd);
	return group;
}

struct ibx_group *ibx_join_group(int fd)
{
	PUBLIC_CALL(ibx_group_strerror);

	return wrap(group_command(&(struct ibx_group){ .fd = fd }, IB_USHARE_JOIN, 0));
}

int ibx_group_fd(const struct ibx_group *group)
{
	if (!group)
		return fail_because(EINVAL, "group is NULL");
	return group->fd;
}

uint32_t ibx_group_member_id(const struct ibx_group *group)
{
	return group ? group->member_id : 0;
}

int ibx_leave_group(struct ibx_group *group)
{
	PUBLIC_CALL(ibx_group_strerror);
	int fd = ibx_group_fd(group);

	free(group);
	if (fd < 0)
		return -1;
	return close(fd);
}

static int query(struct ibx_group *group, uint32_t flags, uint32_t id, struct ibx_object *object,
		 size_t size)
{
	struct ib_ushare_query_object args = { .size = sizeof(args), .flags = flags, .id = id };

	if (!object)
		return fail_because(EINVAL, "object is NULL");
	if (group_ioctl(group, IB_USHARE_QUERY_OBJECT, &args))
		return -1;
	copy_out(object, size, &args.out, sizeof(args.out));
	return 0;
}

int ibx_group_query(struct ibx_group *group, uint32_t id, struct ibx_object *object, size_t size)
{
	PUBLIC_CALL(ibx_group_strerror);

	return query(group, 0, id, object, size);
}

int ibx_group_next(struct ibx_group *group, uint32_t after_id, struct ibx_object *object,
		   size_t size)
{
	PUBLIC_CALL(ibx_group_strerror);

	return query(group, IB_USHARE_NEXT, after_id, object, size);
}

int ibx_next_shared(uint32_t group_id, uint32_t after_id, struct ibx_object *object, size_t size)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ib_ushare_query_object args = { .size = sizeof(args),
					       .group_id = group_id,
					       .id = after_id };

	if (!object)
		return fail_because(EINVAL, "object is NULL");
	if (node_ioctl(IB_ANNEX_NEXT_SHARED, &args))
		return -1;
	copy_out(object, size, &args.out, sizeof(args.out));
	return 0;
}

int ibx_group_find(struct ibx_group *group, enum ibx_object_type type, enum ibx_key by,
		   uint64_t key, int timeout_ms)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ib_ushare_find_object args = { sizeof(args), by, type, timeout_ms, key };

	if (by != IBX_BY_NUMBER && by != IBX_BY_TAG)
		return fail(EINVAL);
	return group_ioctl(group, IB_USHARE_FIND_OBJECT, &args);
}

int ibx_group_set_tag(struct ibx_group *group, uint32_t id, uint64_t tag)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ib_ushare_change_object args = { sizeof(args), IB_USHARE_SET_TAG, id, .tag = tag };

	return group_ioctl(group, IB_USHARE_CHANGE_OBJECT, &args);
}

int ibx_group_end_with_member(struct ibx_group *group, uint32_t id)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ib_ushare_change_object args = { sizeof(args), IB_USHARE_END_WITH_MEMBER, .id = id };

	return group_ioctl(group, IB_USHARE_CHANGE_OBJECT, &args);
}

int ibx_group_destroy(struct ibx_group *group, uint32_t id)
{
	PUBLIC_CALL(ibx_group_strerror);

	return group_command(group, IB_USHARE_DESTROY, id);
}

int ibx_group_wait_fd(struct ibx_group *group, uint32_t id)
{
	PUBLIC_CALL(ibx_group_strerror);
	struct ibx_object object;

	/* IB_USHARE_OPEN_OBJECT would give an MR's buffer, which is nothing to wait on. */
	if (ibx_group_query(group, id, &object, sizeof(object)))
		return -1;
	if (object.type == IBX_OBJECT_MR)
		return fail(EINVAL);
	return group_command(group, IB_USHARE_OPEN_OBJECT, id);
}

int ibx_group_get_event(struct ibx_group *group, struct ibx_group_event *event)
{
	PUBLIC_CALL(ibx_group_strerror);

	if (!group || !event)
		return fail_because(EINVAL, "group or event is NULL");
	if (read(group->fd, event, sizeof(*event)) < 0)
		return -1;
	return 0;
}
