// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A CQ has one slot for each completion that it can hold, and a work request
 * takes one before it is posted. So the device's CQ cannot overrun, and what a
 * driver sees as wr_id is only a slot's number and generation.
 *
 * Every request is signalled to the driver, since siw completes them out of
 * order. A slot goes from the free list to its queue's list, then to the done
 * list unless it was a silent success, and is free again once a member has it.
 */
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "compat/compat.h"
#include "share/cq.h"
#include "share/member.h"
#include "share/qp_state.h"

#define REAP_BATCH 8

static struct share_cq *to_cq(struct share_object *object)
{
	return container_of(object, struct share_cq, object);
}

/* Sets up a queue of @owner that completes on @cq. The caller keeps its use of @cq. */
void annex_share_queue_init(struct share_queue *queue, struct share_object *owner,
			    struct share_cq *cq, u32 depth, u32 max_sge)
{
	queue->cq = cq;
	queue->owner = owner->id;
	queue->depth = depth;
	queue->max_sge = max_sge;
	queue->is_srq = owner->ops->type == IB_USHARE_SRQ;
	INIT_LIST_HEAD(&queue->posted);
}

static void retire(struct share_cq *cq, struct share_slot *slot, bool report)
{
	slot->queue->nr_posted--;
	slot->queue = NULL;
	slot->generation++;
	if (report) {
		list_move_tail(&slot->node, &cq->done);
		cq->nr_done++;
	} else {
		list_move(&slot->node, &cq->free);
	}
}

/* NULL for a request that siw completes a second time, as it can when a connection breaks. */
static struct share_slot *slot_of(struct share_cq *cq, u64 cookie)
{
	struct share_slot *slot;

	if (lower_32_bits(cookie) >= cq->depth)
		return NULL;
	slot = &cq->slots[lower_32_bits(cookie)];
	if (!slot->queue || slot->generation != upper_32_bits(cookie))
		return NULL;
	return slot;
}

/* Returns NULL if the completion names no QP, or one that may have been freed. */
static struct share_qp *qp_of(struct share_cq *cq, const struct ib_wc *wc)
{
	if (!wc->qp || wc->qp == cq->dying_qp)
		return NULL;
	return wc->qp->qp_context;
}

static void complete_slot(struct share_cq *cq, const struct ib_wc *wc)
{
	struct share_qp *qp = qp_of(cq, wc);
	struct share_slot *slot = slot_of(cq, wc->wr_id);

	if (!slot)
		return;

	if (slot->queue->is_srq && wc->qp)
		slot->wc.qp = qp ? qp->object.id : cq->dying_id;
	slot->wc.status = wc->status;
	if (wc->status != IB_WC_SUCCESS) {
		slot->wc.vendor_err = wc->vendor_err;
		/* iWARP flushes first, and then its CM says why. */
		if (qp && !(wc->status == IB_WC_WR_FLUSH_ERR && cq->object.group->is_iwarp))
			annex_share_close_qp_later(qp);
	} else if (slot->wc.opcode == IB_WC_RECV) {
		slot->wc.opcode = wc->opcode;
		slot->wc.byte_len = wc->byte_len;
		slot->wc.wc_flags = wc->wc_flags & IB_WC_WITH_IMM;
		slot->wc.imm_data = slot->wc.wc_flags ? wc->ex.imm_data : 0;
	}
	retire(cq, slot, slot->signaled || wc->status != IB_WC_SUCCESS);
}

/* Takes completions from the device until @enough are done, or it has no more. */
static void reap(struct share_cq *cq, u32 enough)
{
	struct ib_wc wcs[REAP_BATCH];
	int count = REAP_BATCH, i;

	lockdep_assert_held(&cq->lock);

	while (cq->ibcq && count == REAP_BATCH && cq->nr_done < enough) {
		count = ib_poll_cq(cq->ibcq, REAP_BATCH, wcs);
		for (i = 0; i < count; i++)
			complete_slot(cq, &wcs[i]);
	}
}

static int lack_of_room(struct share_queue *queue)
{
	if (queue->nr_posted == queue->depth)
		return -ENOMEM;
	if (list_empty(&queue->cq->free))
		return -ENOSPC;
	return 0;
}

/*
 * Takes a slot for a work request, and sets *@cookie to the wr_id that the
 * driver is to see. @wc is the completion as far as it is known beforehand. The
 * caller holds the CQ's lock. Returns -ENOMEM if the queue is full, and -ENOSPC
 * if the CQ is.
 */
int annex_share_take_slot(struct share_queue *queue, const struct ib_ushare_wc *wc, bool signaled,
			  u64 *cookie)
{
	struct share_cq *cq = queue->cq;
	struct share_slot *slot;
	int ret;

	if (lack_of_room(queue)) {
		reap(cq, U32_MAX);
		ret = lack_of_room(queue);
		if (ret)
			return ret;
	}

	slot = list_first_entry(&cq->free, struct share_slot, node);
	list_move_tail(&slot->node, &queue->posted);
	queue->nr_posted++;
	slot->queue = queue;
	slot->signaled = signaled;
	slot->wc = *wc;
	*cookie = (u64)slot->generation << 32 | (slot - cq->slots);
	return 0;
}

/*
 * Frees the slot of a request that the driver did not take. The caller still
 * holds the CQ's lock.
 */
void annex_share_return_slot(struct share_queue *queue, u64 cookie)
{
	retire(queue->cq, slot_of(queue->cq, cookie), false);
}

/*
 * Refuses further posts, and collects the completions so far. Call this before
 * destroying the QP or SRQ, because mlx5 drops its completions then. For a QP,
 * pass it as @dying and hold the group's qp_teardown until after
 * annex_share_queue_flush().
 */
void annex_share_queue_shut(struct share_queue *queue, const struct ib_qp *dying)
{
	struct share_cq *cq = queue->cq;

	mutex_lock(&cq->lock);
	queue->shut = true;
	if (dying) {
		cq->dying_qp = dying;
		cq->dying_id = queue->owner;
	}
	reap(cq, U32_MAX);
	mutex_unlock(&cq->lock);
}

/*
 * Completes all that is still posted as flushed. Call this after destroying the
 * QP or SRQ: whatever the driver has not completed by then, it never will.
 */
void annex_share_queue_flush(struct share_queue *queue)
{
	struct share_cq *cq = queue->cq;
	struct share_slot *slot, *next;

	mutex_lock(&cq->lock);
	reap(cq, U32_MAX);
	if (!queue->is_srq)
		cq->dying_qp = NULL;
	list_for_each_entry_safe(slot, next, &queue->posted, node) {
		slot->wc.status = IB_WC_WR_FLUSH_ERR;
		retire(cq, slot, true);
	}
	mutex_unlock(&cq->lock);
	wake_up_interruptible_all(&cq->object.wait);
}

/* A completion stays until it has reached a member. EFAULT if that needs a page fault. */
static int deliver(struct share_cq *cq, struct ib_ushare_wc __user *wcs, u32 count)
{
	struct share_slot *slot;
	int done, ret = 0;

	mutex_lock(&cq->lock);
	reap(cq, count);
	if (!cq->ibcq)
		ret = READ_ONCE(cq->object.group->dead) ? -ENODEV : -ENOENT;
	for (done = 0; done < count && cq->nr_done; done++) {
		slot = list_first_entry(&cq->done, struct share_slot, node);
		ret = copy_to_user_nofault(&wcs[done], &slot->wc, sizeof(slot->wc));
		if (ret)
			break;
		list_move(&slot->node, &cq->free);
		cq->nr_done--;
	}
	mutex_unlock(&cq->lock);
	return done ?: ret;
}

/* Handles IB_USHARE_POLL_CQ. Returns the number of completions, or a negative errno. */
int annex_share_poll_cq(struct annex_call *call)
{
	struct ib_ushare_batch *batch = annex_args(call);
	struct ib_ushare_wc __user *wcs = u64_to_user_ptr(batch->items);
	struct share_cq *cq;
	int ret;

	if (!batch->count || batch->count > IB_USHARE_MAX_BATCH)
		return -EINVAL;
	cq = annex_share_get(share_group_of(call), batch->id, IB_USHARE_CQ);
	if (!cq)
		return -ENOENT;

	/* deliver() cannot fault under its lock, so clear_user() brings the first page in. */
	do {
		ret = deliver(cq, wcs, batch->count);
	} while (ret == -EFAULT && !fatal_signal_pending(current) &&
		 !clear_user(wcs, sizeof(*wcs)));
	annex_share_put(&cq->object);
	return ret;
}

static void completion_came(struct ib_cq *ibcq, void *context)
{
	struct share_cq *cq = context;

	wake_up_interruptible_all(&cq->object.wait);
}

static bool has_completions(struct share_object *object)
{
	struct share_cq *cq = to_cq(object);
	bool ready;

	mutex_lock(&cq->lock);
	reap(cq, U32_MAX);
	if (cq->ibcq) {
		cq->ever_armed = true;
		ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP);
		reap(cq, 1);
	}
	ready = cq->nr_done;
	mutex_unlock(&cq->lock);
	return ready;
}

static void stop_cq(struct share_object *object)
{
	struct share_cq *cq = to_cq(object);
	struct ib_cq *ibcq = NULL;

	mutex_lock(&cq->lock);
	swap(cq->ibcq, ibcq);
	mutex_unlock(&cq->lock);

	if (cq->ever_armed)
		annex_await_cq_handler(ibcq);
	ib_destroy_cq(ibcq);
}

static void describe_cq(struct share_object *object, struct ib_ushare_object *info)
{
	info->depth = to_cq(object)->depth;
}

static void free_cq(struct share_object *object)
{
	kvfree(to_cq(object)->slots);
	mutex_destroy(&to_cq(object)->lock);
}

static const struct share_ops cq_ops = {
	.type = IB_USHARE_CQ,
	.is_hca_object = true,
	.driver_slot_size = 128,
	.describe = describe_cq,
	.stop = stop_cq,
	.free = free_cq,
	.is_ready = has_completions,
};

static int start_cq(struct share_cq *cq, u32 depth)
{
	struct ib_device *ibdev = cq->object.group->ibdev;
	struct ib_cq_init_attr attr = {
		.cqe = depth,
		.comp_vector =
			(cq->object.group->id + cq->object.id) % max(ibdev->num_comp_vectors, 1),
	};
	u32 i;

	mutex_init(&cq->lock);
	INIT_LIST_HEAD(&cq->free);
	INIT_LIST_HEAD(&cq->done);
	cq->depth = depth;
	cq->slots = kvcalloc(depth, sizeof(*cq->slots), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!cq->slots)
		return -ENOMEM;
	for (i = 0; i < depth; i++)
		list_add_tail(&cq->slots[i].node, &cq->free);

	cq->ibcq = ib_create_cq(ibdev, completion_came, NULL, cq, &attr);
	return PTR_ERR_OR_ZERO(cq->ibcq);
}

static int create_cq(struct annex_call *call)
{
	struct ib_ushare_create_queue *args = annex_args(call);
	struct share_cq *cq = annex_share_new(call, &cq_ops, sizeof(*cq), args->tag, args->depth);
	int ret;

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	ret = start_cq(cq, args->depth);
	if (ret) {
		annex_share_abandon(&cq->object);
		return ret;
	}
	return annex_share_publish(&cq->object);
}

/* Handles IB_USHARE_CREATE_CQ. Returns the new CQ's ID, or a negative errno. */
int annex_share_create_cq(struct annex_call *call)
{
	struct ib_ushare_create_queue *args = annex_args(call);

	if (!args->depth || args->depth > share_group_of(call)->limits.out_max_cq_depth ||
	    args->recv_depth || args->max_sge || args->send_cq || args->recv_cq || args->srq)
		return -EINVAL;
	return annex_share_on_device(call, create_cq);
}
