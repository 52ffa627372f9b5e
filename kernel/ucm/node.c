// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* /dev/infiniband/ucmN: its file operations and its table of commands. */
#include <linux/compat.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/slab.h>

#include "ucm/event.h"
#include "ucm/id.h"
#include "ucm/lifetime.h"
#include "ucm/message.h"
#include "ucm/node.h"
#include "ucm/path.h"
#include "ucm/policy.h"

static int query_device(struct annex_call *call)
{
	struct ib_ucm_query_device *query = annex_args(call);
	struct ucm_file *file = call->context;
	int ret;

	ret = annex_ucm_enter(file);
	if (ret)
		return ret;
	query->out_device_index = ucm_ibdev(file)->index;
	annex_ucm_leave(file);

	query->out_caps = ANNEX_HAS_FULL_MRA ? IB_UCM_CAP_FULL_MRA : 0;
	query->out_max_user_ids = annex_limit(ANNEX_CM_IDS);
	query->out_privileged = annex_ucm_privileged(file);
	return annex_reply(call);
}

#define SEND(message, flags) \
	ANNEX_IOCTL(IB_UCM_SEND_##message, annex_ucm_send, struct ib_ucm_message, reserved, flags)

static const struct annex_ioctl commands[] = {
	ANNEX_IOCTL(IB_UCM_CREATE_ID, annex_ucm_create_id, struct ib_ucm_id, user_data, 0),
	ANNEX_IOCTL(IB_UCM_DESTROY_ID, annex_ucm_destroy_id, struct ib_ucm_id, user_data, 0),
	ANNEX_IOCTL(IB_UCM_QP_ATTR, annex_ucm_qp_attr, struct ib_ucm_qp_attr, out_attr, 0),
	SEND(REQ, 0),
	SEND(REP, 0),
	SEND(RTU, 0),
	SEND(DREQ, 0),
	SEND(DREP, 0),
	SEND(REJ, 0),
	SEND(MRA, IB_UCM_MRA_DELAY),
	SEND(SIDR_REQ, 0),
	SEND(SIDR_REP, 0),
	ANNEX_IOCTL(IB_UCM_SET_USER_DATA, annex_ucm_set_user_data, struct ib_ucm_id, user_data, 0),
	ANNEX_IOCTL(IB_UCM_NOTIFY_ESTABLISHED, annex_ucm_notify_established, struct ib_ucm_id,
		    user_data, 0),
	ANNEX_IOCTL(IB_UCM_QUERY_ID, annex_ucm_query_id, struct ib_ucm_query_id, out_service_id, 0),
	ANNEX_IOCTL(IB_UCM_LISTEN, annex_ucm_listen, struct ib_ucm_listen, service_id, 0),
	ANNEX_IOCTL(IB_UCM_FIND_PATH, annex_ucm_find_path, struct ib_ucm_find_path, path, 0),
	ANNEX_IOCTL(IB_UCM_QUERY_DEVICE, query_device, struct ib_ucm_query_device, out_privileged,
		    0),
};

static bool batch_is_valid(const struct ib_ucm_batch *batch)
{
	return batch->count && batch->count <= IB_UCM_MAX_BATCH && !batch->reserved;
}

static int take_events(struct annex_call *call)
{
	struct ib_ucm_batch *batch = annex_args(call);
	struct ucm_file *file = call->context;
	ssize_t size;

	if (!batch_is_valid(batch))
		return -EINVAL;
	size = annex_stream_take(&file->chain.stream, u64_to_user_ptr(batch->items),
				 batch->count * sizeof(struct ib_ucm_event));
	if (size < 0)
		return size;
	return size / sizeof(struct ib_ucm_event);
}

static int run_step(struct ucm_file *file, struct ib_ucm_command __user *step)
{
	struct ib_ucm_command command;
	int ret;

	if (copy_from_user(&command, step, sizeof(command)))
		return -EFAULT;
	if (fatal_signal_pending(current))
		return -EINTR;
	ret = annex_dispatch(commands, ARRAY_SIZE(commands), file, command.number, command.args);
	if (ret && put_user(-ret, &step->out_error))
		return -EFAULT;
	return ret;
}

static int submit(struct annex_call *call)
{
	struct ib_ucm_batch *batch = annex_args(call);
	struct ib_ucm_command __user *steps = u64_to_user_ptr(batch->items);
	int done, ret;

	if (!batch_is_valid(batch))
		return -EINVAL;
	for (done = 0; done < batch->count; done++) {
		ret = run_step(call->context, &steps[done]);
		if (ret)
			return done ?: ret;
		cond_resched();
	}
	return done;
}

static const struct annex_ioctl batches[] = {
	ANNEX_IOCTL(IB_UCM_TAKE_EVENTS, take_events, struct ib_ucm_batch, reserved, 0),
	ANNEX_IOCTL(IB_UCM_SUBMIT, submit, struct ib_ucm_batch, reserved, 0),
};

static long ucm_ioctl(struct file *filp, unsigned int number, unsigned long arg)
{
	if (number == IB_UCM_TAKE_EVENTS || number == IB_UCM_SUBMIT)
		return annex_dispatch(batches, ARRAY_SIZE(batches), filp->private_data, number,
				      arg);
	return annex_dispatch(commands, ARRAY_SIZE(commands), filp->private_data, number, arg);
}

static int join_device(struct ucm_file *file)
{
	int ret = annex_ucm_enter(file);

	if (ret)
		return ret;
	if (rdma_dev_access_netns(ucm_ibdev(file), file->net)) {
		spin_lock(&file->device->files_lock);
		list_add(&file->node, &file->device->files);
		spin_unlock(&file->device->files_lock);
	} else {
		ret = -ENODEV;
	}
	annex_ucm_leave(file);
	return ret;
}

/* The file holds the cdev, and that holds the ucm_device. */
static int ucm_open(struct inode *inode, struct file *filp)
{
	struct ucm_file *file;
	int ret;

	file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	if (!file)
		return -ENOMEM;
	file->account = annex_account_get(current_euid());
	if (!file->account) {
		kfree(file);
		return -ENOMEM;
	}

	kref_init(&file->ref);
	file->device = container_of(inode->i_cdev, struct ucm_device, node.cdev);
	file->memcg = get_mem_cgroup_from_mm(current->mm);
	file->net = get_net(current->nsproxy->net_ns);
	file->opener_privileged = annex_ucm_caller_privileged();
	annex_chain_init(&file->chain, &annex_ucm_chain_ops);
	spin_lock_init(&file->lock);
	INIT_LIST_HEAD(&file->ids);

	ret = join_device(file);
	if (ret) {
		annex_ucm_file_put(file);
		return ret;
	}
	filp->private_data = file;
	return stream_open(inode, filp);
}

static int ucm_release(struct inode *inode, struct file *filp)
{
	struct ucm_file *file = filp->private_data;
	struct ucm_device *device = file->device;

	annex_ucm_destroy_all(file);
	down_read(&device->lock);
	spin_lock(&device->files_lock);
	list_del(&file->node);
	spin_unlock(&device->files_lock);
	up_read(&device->lock);
	annex_ucm_file_put(file);
	return 0;
}

static ssize_t ucm_read(struct file *filp, char __user *buf, size_t size, loff_t *pos)
{
	struct ucm_file *file = filp->private_data;

	return annex_stream_read(&file->chain.stream, filp, buf, size);
}

static __poll_t ucm_poll(struct file *filp, poll_table *table)
{
	struct ucm_file *file = filp->private_data;

	return annex_stream_poll(&file->chain.stream, filp, table);
}

const struct file_operations annex_ucm_fops = {
	.owner = THIS_MODULE,
	.open = ucm_open,
	.release = ucm_release,
	.unlocked_ioctl = ucm_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.read = ucm_read,
	.poll = ucm_poll,
};
