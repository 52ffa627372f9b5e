// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Holds a caller's PD, with the private QP that registers MRs in it. The QP
 * goes with the last region, or ibv_dealloc_pd() would stay EBUSY.
 */
#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "compat/ib_private.h"
#include "iomem/softmr.h"

static DEFINE_HASHTABLE(pds, 10);
static DEFINE_MUTEX(pds_lock);

/* Takes over the pin on @ibpd. */
static struct annex_pd *find_or_create(struct ib_pd *ibpd, struct file *uverbs)
{
	struct annex_pd *pd;

	hash_for_each_possible(pds, pd, node, (unsigned long)ibpd) {
		if (pd->ibpd == ibpd) {
			annex_unpin_pd(ibpd);
			pd->users++;
			return pd;
		}
	}

	pd = kzalloc(sizeof(*pd), GFP_KERNEL_ACCOUNT);
	if (!pd) {
		annex_unpin_pd(ibpd);
		return ERR_PTR(-ENOMEM);
	}
	pd->users = 1;
	pd->ibpd = ibpd;
	pd->uverbs = uverbs ? get_file(uverbs) : NULL;
	pd->driver = annex_soft_driver_of(ibpd->device);
	mutex_init(&pd->qp_lock);
	init_waitqueue_head(&pd->completion_wait);
	hash_add(pds, &pd->node, (unsigned long)ibpd);
	return pd;
}

static struct annex_pd *get_pinned(struct ib_pd *ibpd, struct file *uverbs)
{
	struct annex_pd *pd;

	mutex_lock(&pds_lock);
	pd = find_or_create(ibpd, uverbs);
	mutex_unlock(&pds_lock);
	return pd;
}

struct annex_pd *annex_pd_get(struct ib_device *ibdev, struct file *uverbs, u32 handle, u32 pdn)
{
	struct ib_pd *ibpd = annex_pin_user_pd(ibdev, uverbs, handle, pdn);

	return IS_ERR(ibpd) ? ERR_CAST(ibpd) : get_pinned(ibpd, uverbs);
}

/* Its owner keeps it until its regions are destroyed, or the device has gone. */
struct annex_pd *annex_pd_get_kernel(struct ib_device *ibdev, struct annex_kernel_pd *kernel)
{
	struct ib_pd *ibpd = READ_ONCE(kernel->ibpd);

	if (!ibpd || ibpd->device != ibdev)
		return ERR_PTR(-ENODEV);
	annex_pin_pd(ibpd);
	return get_pinned(ibpd, NULL);
}

static void completion_arrived(struct ib_cq *cq, void *context)
{
	struct annex_pd *pd = context;

	wake_up(&pd->completion_wait);
}

static struct ib_qp *create_qp(struct ib_pd *ibpd, struct ib_cq *cq)
{
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { .max_send_wr = 2, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};

	return ib_create_qp(ibpd, &attr);
}

static int open_qp(struct annex_pd *pd)
{
	struct ib_cq_init_attr attr = { .cqe = 4 };
	int ret = -ENOMEM;

	pd->cq = ib_create_cq(pd->ibpd->device, completion_arrived, NULL, pd, &attr);
	if (IS_ERR(pd->cq))
		return ret;

	pd->qp = create_qp(pd->ibpd, pd->cq);
	if (IS_ERR(pd->qp))
		goto err_destroy_cq;

	ret = pd->driver->connect(pd);
	if (ret)
		goto err_destroy_qp;

	pd->qp_proven = false;
	pd->qp_broken = false;
	return 0;

err_destroy_qp:
	ib_destroy_qp(pd->qp);
err_destroy_cq:
	pd->qp = NULL;
	ib_destroy_cq(pd->cq);
	return ret;
}

static void close_qp(struct annex_pd *pd)
{
	if (!pd->qp)
		return;

	if (pd->driver->disconnect)
		pd->driver->disconnect(pd);
	ib_destroy_qp(pd->qp);
	annex_await_cq_handler(pd->cq);
	ib_destroy_cq(pd->cq);
	pd->qp = NULL;
}

void annex_pd_put(struct annex_pd *pd)
{
	bool last;

	mutex_lock(&pds_lock);
	last = !--pd->users;
	if (last)
		hash_del(&pd->node);
	mutex_unlock(&pds_lock);
	if (!last)
		return;

	close_qp(pd);
	annex_unpin_pd(pd->ibpd);
	if (pd->uverbs)
		fput(pd->uverbs);
	mutex_destroy(&pd->qp_lock);
	kfree(pd);
}

/* Does all the allocation, so that annex_pd_register() needs none. */
int annex_pd_lock_qp(struct annex_pd *pd)
{
	int ret;

	if (mutex_lock_killable(&pd->qp_lock))
		return -EINTR;
	ret = pd->qp ? 0 : open_qp(pd);
	if (ret)
		mutex_unlock(&pd->qp_lock);
	return ret;
}

/* After this the driver is done with the MR's work request, even one that timed out. */
void annex_pd_unlock_qp(struct annex_pd *pd)
{
	if (pd->qp_broken)
		close_qp(pd);
	mutex_unlock(&pd->qp_lock);
}

static bool poll_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return ib_poll_cq(cq, 1, wc) == 1;
}

int annex_pd_register(struct annex_pd *pd, struct ib_mr *mr, int access)
{
	struct ib_reg_wr reg = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	const struct ib_send_wr *bad;
	struct ib_wc wc;

	lockdep_assert_held(&pd->qp_lock);
	if (!ib_post_send(pd->qp, &reg.wr, &bad) &&
	    wait_event_timeout(pd->completion_wait, poll_completion(pd->cq, &wc),
			       pd->driver->completion_timeout) &&
	    wc.status == IB_WC_SUCCESS) {
		pd->qp_proven = true;
		return 0;
	}

	/* A QP that once worked may have been reset from outside: try a new one. */
	pd->qp_broken = true;
	return pd->qp_proven ? -EAGAIN : -EIO;
}
