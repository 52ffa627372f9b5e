// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What all objects have in common: an ID, charges, a description, and a way to wait. */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "share/internal.h"

static int charge(struct share_object *object)
{
	int ret = annex_charge(object->account, ANNEX_OBJECTS, 1);

	if (ret)
		return ret;
	ret = annex_charge(object->account, ANNEX_QUEUE_ENTRIES, object->queue_entries);
	if (ret)
		annex_uncharge(object->account, ANNEX_OBJECTS, 1);
	return ret;
}

static void uncharge(struct share_object *object)
{
	annex_uncharge(object->account, ANNEX_QUEUE_ENTRIES, object->queue_entries);
	annex_uncharge(object->account, ANNEX_OBJECTS, 1);
}

static void uncharge_cgroup(struct share_object *object)
{
	if (object->ops->is_hca_object)
		annex_cgroup_uncharge(object->cgroup, object->group->ibdev);
}

/* Reserves its ID. For an HCA object the caller has entered the device. */
void *annex_share_alloc(struct share_group *group, struct annex_account *account,
			const struct share_ops *ops, size_t size, u32 queue_entries)
{
	struct share_object *object;
	int ret;

	object = kzalloc(size, GFP_KERNEL_ACCOUNT);
	if (!object)
		return ERR_PTR(-ENOMEM);

	object->ops = ops;
	object->group = group;
	object->account = account;
	object->queue_entries = queue_entries;
	ret = charge(object);
	if (ret)
		goto err_free;
	ret = ops->is_hca_object ? annex_cgroup_charge(&object->cgroup, group->ibdev) : 0;
	if (ret)
		goto err_uncharge;
	ret = xa_alloc_cyclic(&group->objects, &object->id, NULL, xa_limit_31b, &group->next_id,
			      GFP_KERNEL);
	if (ret < 0)
		goto err_uncharge_cgroup;

	kref_init(&object->ref);
	kref_get(&group->ref);
	annex_account_hold(account);
	init_waitqueue_head(&object->wait);
	return object;

err_uncharge_cgroup:
	uncharge_cgroup(object);
err_uncharge:
	uncharge(object);
err_free:
	kfree(object);
	return ERR_PTR(ret);
}

/* The same, for the member that makes @call. */
void *annex_share_new(struct annex_call *call, const struct share_ops *ops, size_t size, u64 tag,
		      u32 queue_entries)
{
	struct share_object *member = call->context, *object;

	object = annex_share_alloc(member->group, member->account, ops, size, queue_entries);
	if (!IS_ERR(object)) {
		object->creator = member->id;
		object->tag = tag;
	}
	return object;
}

/* Returns the ID, and takes over the caller's reference. */
int annex_share_publish(struct share_object *object)
{
	u32 id = object->id;

	/* The slot is reserved, so this cannot fail. */
	xa_store(&object->group->objects, id, object, GFP_KERNEL);
	return id;
}

static void free_object(struct kref *ref)
{
	struct share_object *object = container_of(ref, struct share_object, ref);

	if (object->ops->free)
		object->ops->free(object);
	uncharge(object);
	annex_account_put(object->account);
	annex_share_group_put(object->group);
	kfree_rcu(object, rcu);
}

void annex_share_put(struct share_object *object)
{
	kref_put(&object->ref, free_object);
}

void annex_share_stop(struct share_object *object)
{
	WRITE_ONCE(object->stopped, true);
	if (object->ops->stop)
		object->ops->stop(object);
	uncharge_cgroup(object);
	wake_up_interruptible_all(&object->wait);
}

/* Drops the table's reference on an object that holds nothing on the device. */
void annex_share_discard(struct share_object *object)
{
	xa_erase(&object->group->objects, object->id);
	annex_share_put(object);
}

/* Undoes annex_share_alloc(). */
void annex_share_abandon(struct share_object *object)
{
	uncharge_cgroup(object);
	annex_share_discard(object);
}

/* @type 0 is any. */
void *annex_share_get(struct share_group *group, u32 id, enum ib_ushare_type type)
{
	struct share_object *object;

	rcu_read_lock();
	object = xa_load(&group->objects, id);
	if (object && ((type && object->ops->type != type) || !kref_get_unless_zero(&object->ref)))
		object = NULL;
	rcu_read_unlock();
	return object;
}

/* As annex_share_get(), and keeps it from being destroyed until its users are lowered. */
void *annex_share_use(struct share_group *group, u32 id, enum ib_ushare_type type)
{
	struct share_object *object;

	mutex_lock(&group->lock);
	object = annex_share_get(group, id, type);
	if (object)
		atomic_inc(&object->users);
	mutex_unlock(&group->lock);
	return object;
}

/* Hides the object. It is then the caller's to stop and discard. */
int annex_share_claim(struct share_object *object)
{
	struct xarray *objects = &object->group->objects;

	lockdep_assert_held(&object->group->lock);

	if (xa_load(objects, object->id) != object)
		return -ENOENT;
	if (atomic_read(&object->users))
		return -EBUSY;
	/* In an allocating array this keeps the ID reserved. */
	xa_store(objects, object->id, NULL, GFP_KERNEL);
	return 0;
}

static int destroy(struct share_object *object)
{
	struct annex_device *device = annex_share_enter(object->group);
	int ret;

	if (IS_ERR(device))
		return PTR_ERR(device);

	ret = -EBUSY;
	if (!object->ops->try_close || object->ops->try_close(object)) {
		mutex_lock(&object->group->lock);
		ret = annex_share_claim(object);
		mutex_unlock(&object->group->lock);
	}
	if (!ret)
		annex_share_stop(object);
	annex_device_leave(device);
	if (ret)
		return ret;

	if (object->ops->forget)
		object->ops->forget(object);
	annex_share_discard(object);
	return 0;
}

int annex_share_destroy(struct annex_call *call)
{
	struct ib_ushare_command *args = annex_args(call);
	struct share_object *member = call->context, *object;
	struct ib_ushare_event event = { IB_USHARE_EVENT_DESTROYED, args->id, member->id };
	int ret;

	if (args->reserved)
		return -EINVAL;
	object = annex_share_get(member->group, args->id, 0);
	if (!object)
		return -ENOENT;

	ret = object->ops->type == IB_USHARE_MEMBER ? -EINVAL : destroy(object);
	annex_share_put(object);
	if (!ret)
		annex_share_announce(member->group, event);
	return ret;
}

static int describe(struct share_group *group, u32 id, struct ib_ushare_object *info)
{
	struct share_object *object = annex_share_get(group, id, 0);

	if (!object)
		return -ENOENT;

	*info = (struct ib_ushare_object){
		.group_id = group->id,
		.device_index = group->limits.device_index,
		.id = id,
		.type = object->ops->type,
		.creator = object->creator,
		.uid = from_kuid_munged(current_user_ns(), object->account->uid),
		.tag = object->tag,
	};
	if (object->ops->describe)
		object->ops->describe(object, info);
	if (READ_ONCE(group->dead)) {
		info->state = IB_USHARE_CLOSED;
		info->error = ENODEV;
	}
	annex_share_put(object);
	return 0;
}

int annex_share_describe_next(struct share_group *group, u32 after, struct ib_ushare_object *info)
{
	unsigned long id = after;

	while (xa_find_after(&group->objects, &id, U32_MAX, XA_PRESENT))
		if (!describe(group, id, info))
			return 0;
	return -ENOENT;
}

int annex_share_query_object(struct annex_call *call)
{
	struct ib_ushare_query_object *query = annex_args(call);
	struct share_object *member = call->context;
	int ret;

	if (query->group_id)
		return -EINVAL;
	if (query->flags & IB_USHARE_NEXT)
		ret = annex_share_describe_next(member->group, query->id, &query->out);
	else
		ret = describe(member->group, query->id ?: member->id, &query->out);
	return ret ?: annex_reply(call);
}

/* By level, so that the death of one waiter costs the others no wake-up. */
static __poll_t waiter_poll(struct file *filp, poll_table *table)
{
	struct share_object *object = filp->private_data;

	poll_wait(filp, &object->wait, table);
	return (object->ops->is_ready(object) ? EPOLLIN | EPOLLRDNORM : 0) |
	       (READ_ONCE(object->stopped) ? EPOLLHUP : 0);
}

static int waiter_release(struct inode *inode, struct file *filp)
{
	annex_share_put(filp->private_data);
	return 0;
}

static const struct file_operations waiter_fops = {
	.owner = THIS_MODULE,
	.poll = waiter_poll,
	.release = waiter_release,
};

static int open_waiter(struct share_object *object)
{
	int fd;

	if (!object->ops->is_ready)
		return -EINVAL;

	kref_get(&object->ref);
	fd = anon_inode_getfd("[ib_annex_wait]", &waiter_fops, object, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		annex_share_put(object);
	return fd;
}

static int open_buffer(struct share_mr *mr)
{
	int fd = mr->buffer ? get_unused_fd_flags(O_CLOEXEC) : -EINVAL;

	if (fd >= 0)
		fd_install(fd, get_file(mr->buffer));
	return fd;
}

int annex_share_open_object(struct annex_call *call)
{
	struct ib_ushare_command *args = annex_args(call);
	struct share_object *object;
	int ret;

	if (args->reserved)
		return -EINVAL;
	object = annex_share_get(share_group_of(call), args->id, 0);
	if (!object)
		return -ENOENT;

	if (object->ops->type == IB_USHARE_MR)
		ret = open_buffer(container_of(object, struct share_mr, object));
	else
		ret = open_waiter(object);
	annex_share_put(object);
	return ret;
}
