// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Test only: holds open the short windows in rxe and siw that a test could not
 * otherwise hit. While the node is open, some ops of every such device point to
 * wrappers here, which call the driver's own unless a test has asked otherwise.
 *
 * Nothing tells when the last caller has left a wrapper. So the module has no
 * exit function, and cannot be unloaded.
 */
#include <linux/delay.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <rdma/ib_verbs.h>

#include "ibx_hooks.h"

#define MAX_DELAY_MS 1000

/* The drivers' own ops, which are the same for all of a driver's devices. */
static struct {
	int (*req_notify_cq)(struct ib_cq *cq, enum ib_cq_notify_flags notify);
	int (*destroy_cq)(struct ib_cq *cq, struct ib_udata *udata);
} rxe_ops;

static struct {
	int (*post_recv)(struct ib_qp *qp, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr);
	int (*dereg_mr)(struct ib_mr *mr, struct ib_udata *udata);
} siw_ops;

static atomic_t is_open;
static bool siw_poses_as_mlx5;
module_param(siw_poses_as_mlx5, bool, 0644);
MODULE_PARM_DESC(siw_poses_as_mlx5, "While the node is open, siw devices have mlx5's driver ID");
static bool holding_deregistrations;
static DECLARE_WAIT_QUEUE_HEAD(hold_ended);

/* Covers the rest. */
static DEFINE_SPINLOCK(lock);
static struct hooks_counts counts;
static unsigned long receives_to_refuse;
static pid_t watcher;
static struct ib_cq *watched_cq;
static ib_comp_handler real_handler;
static unsigned int handler_delay_ms;
static unsigned int running_handlers;

static int hooked_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	unsigned long flags;
	bool refuse;

	spin_lock_irqsave(&lock, flags);
	refuse = receives_to_refuse;
	if (refuse) {
		receives_to_refuse--;
		counts.refused_receives++;
	}
	spin_unlock_irqrestore(&lock, flags);

	if (!refuse)
		return siw_ops.post_recv(qp, wr, bad_wr);

	/* This is what siw_post_receive() does when it cannot take the QP's state lock. */
	*bad_wr = wr;
	return -ENOTCONN;
}

static int hooked_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	if (!mr->uobject && READ_ONCE(holding_deregistrations)) {
		spin_lock_irq(&lock);
		counts.held_deregistrations++;
		spin_unlock_irq(&lock);
		wait_event_killable(hold_ended, !READ_ONCE(holding_deregistrations));
	}
	return siw_ops.dereg_mr(mr, udata);
}

static bool called_by_watcher(void)
{
	lockdep_assert_held(&lock);
	return watcher && in_task() && current->tgid == watcher;
}

static void watched_handler(struct ib_cq *cq, void *context)
{
	ib_comp_handler handler;
	unsigned int delay_ms;
	unsigned long flags;

	spin_lock_irqsave(&lock, flags);
	handler = real_handler;
	running_handlers++;
	delay_ms = handler_delay_ms;
	if (delay_ms)
		counts.delayed_handlers++;
	spin_unlock_irqrestore(&lock, flags);

	handler(cq, context);
	mdelay(delay_ms);

	spin_lock_irqsave(&lock, flags);
	running_handlers--;
	spin_unlock_irqrestore(&lock, flags);
}

static int hooked_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags notify)
{
	unsigned long flags;

	spin_lock_irqsave(&lock, flags);
	if (called_by_watcher() && !cq->uobject && !watched_cq) {
		watched_cq = cq;
		real_handler = cq->comp_handler;
		WRITE_ONCE(cq->comp_handler, watched_handler);
	}
	spin_unlock_irqrestore(&lock, flags);
	return rxe_ops.req_notify_cq(cq, notify);
}

static int hooked_destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	bool early = false;

	spin_lock_irq(&lock);
	if (cq == watched_cq) {
		early = running_handlers;
		if (early)
			counts.cqs_destroyed_early++;
		watched_cq = NULL;
	}
	spin_unlock_irq(&lock);

	/* The handler's softirq is a read-side section. Waiting keeps the guest fit to report. */
	if (early)
		synchronize_rcu();
	return rxe_ops.destroy_cq(cq, udata);
}

static int hook_device(struct ib_device *ibdev)
{
	if (ibdev->ops.driver_id == RDMA_DRIVER_RXE) {
		rxe_ops.req_notify_cq = ibdev->ops.req_notify_cq;
		rxe_ops.destroy_cq = ibdev->ops.destroy_cq;
		/* A wrapper must find the driver's op as soon as it can be called. */
		smp_wmb();
		WRITE_ONCE(ibdev->ops.req_notify_cq, hooked_req_notify_cq);
		WRITE_ONCE(ibdev->ops.destroy_cq, hooked_destroy_cq);
	} else if (ibdev->ops.driver_id == RDMA_DRIVER_SIW) {
		siw_ops.post_recv = ibdev->ops.post_recv;
		siw_ops.dereg_mr = ibdev->ops.dereg_mr;
		/* The same holds here. */
		smp_wmb();
		WRITE_ONCE(ibdev->ops.post_recv, hooked_post_recv);
		WRITE_ONCE(ibdev->ops.dereg_mr, hooked_dereg_mr);
		if (siw_poses_as_mlx5)
			WRITE_ONCE(ibdev->ops.driver_id, RDMA_DRIVER_MLX5);
	}
	return 0;
}

static void unhook_device(struct ib_device *ibdev, void *unused)
{
	if (ibdev->ops.driver_id == RDMA_DRIVER_RXE) {
		WRITE_ONCE(ibdev->ops.req_notify_cq, rxe_ops.req_notify_cq);
		WRITE_ONCE(ibdev->ops.destroy_cq, rxe_ops.destroy_cq);
	} else if (ibdev->ops.post_recv == hooked_post_recv) {
		WRITE_ONCE(ibdev->ops.driver_id, RDMA_DRIVER_SIW);
		WRITE_ONCE(ibdev->ops.post_recv, siw_ops.post_recv);
		WRITE_ONCE(ibdev->ops.dereg_mr, siw_ops.dereg_mr);
	}
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = hook_device,
	.remove = unhook_device,
};

static void hold_deregistrations(bool hold)
{
	WRITE_ONCE(holding_deregistrations, hold);
	wake_up_all(&hold_ended);
}

static int report_counts(struct hooks_counts __user *to)
{
	struct hooks_counts copy;

	spin_lock_irq(&lock);
	copy = counts;
	spin_unlock_irq(&lock);
	return copy_to_user(to, &copy, sizeof(copy)) ? -EFAULT : 0;
}

static long node_ioctl(struct file *filp, unsigned int command, unsigned long arg)
{
	switch (command) {
	case HOOKS_COUNT:
		return report_counts((struct hooks_counts __user *)arg);
	case HOOKS_REFUSE_RECEIVES:
		spin_lock_irq(&lock);
		receives_to_refuse = arg;
		spin_unlock_irq(&lock);
		return 0;
	case HOOKS_HOLD_DEREGISTRATIONS:
		hold_deregistrations(arg);
		return 0;
	case HOOKS_DELAY_CQ_HANDLER:
		if (arg > MAX_DELAY_MS)
			return -EINVAL;
		spin_lock_irq(&lock);
		watcher = current->tgid;
		handler_delay_ms = arg;
		spin_unlock_irq(&lock);
		return 0;
	default:
		return -ENOTTY;
	}
}

static int node_open(struct inode *inode, struct file *filp)
{
	int ret;

	if (atomic_xchg(&is_open, 1))
		return -EBUSY;

	ret = ib_register_client(&client);
	if (ret)
		atomic_set(&is_open, 0);
	return ret;
}

static int node_release(struct inode *inode, struct file *filp)
{
	hold_deregistrations(false);

	spin_lock_irq(&lock);
	receives_to_refuse = 0;
	watcher = 0;
	if (watched_cq)
		WRITE_ONCE(watched_cq->comp_handler, real_handler);
	watched_cq = NULL;
	counts = (struct hooks_counts){};
	spin_unlock_irq(&lock);

	ib_unregister_client(&client);
	atomic_set(&is_open, 0);
	return 0;
}

static const struct file_operations node_fops = {
	.owner = THIS_MODULE,
	.open = node_open,
	.release = node_release,
	.unlocked_ioctl = node_ioctl,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &node_fops,
};

static int __init hooks_init(void)
{
	return misc_register(&node);
}

module_init(hooks_init);

MODULE_DESCRIPTION("Test-only delays and refusals in rxe and siw, for ib_annex");
MODULE_LICENSE("Dual BSD/GPL");
