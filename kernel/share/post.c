// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Posting. A kernel QP would take any key, an inline kernel address, or a
 * pointer for wr_id, so nothing of a caller's request is passed on as it is:
 * each is rebuilt from checked fields. They are also checked against all that a
 * driver would refuse, since siw loses the queue slot of a refused request.
 */
#include <linux/delay.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "share/cq.h"
#include "share/mr.h"
#include "share/post.h"
#include "share/qp_state.h"
#include "share/srq.h"

#define CHUNK 8
#define SEND_FLAGS (IB_USHARE_FENCE | IB_USHARE_SIGNALED | IB_USHARE_SOLICITED)
#define ATOMIC_SIZE 8
#define MAX_STATE_WAITS 200

/* Some of a batch: built without the lock, and then posted under it. */
struct chunk {
	struct share_group *group;
	struct share_queue *queue;
	/* One of these two. */
	struct share_qp *qp;
	struct share_srq *srq;
	bool sending;
	u32 member;

	int count;
	struct work {
		union {
			struct ib_recv_wr recv;
			struct ib_send_wr send;
			struct ib_rdma_wr rdma;
			struct ib_atomic_wr atomic;
		};
		u64 wr_id;
		u8 wc_opcode;
		bool signaled;
	} works[CHUNK];
	u32 nr_sges;
	struct ib_sge sges[IB_USHARE_MAX_SGE];
};

static const struct operation {
	u8 wc_opcode;
	u8 needs_cap;
	bool writes_locally;
} operations[] = {
	[IB_WR_RDMA_WRITE] = { IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { IB_WC_RDMA_WRITE, IB_USHARE_CAP_IMMEDIATE },
	[IB_WR_SEND] = { IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM] = { IB_WC_SEND, IB_USHARE_CAP_IMMEDIATE },
	[IB_WR_RDMA_READ] = { IB_WC_RDMA_READ, 0, true },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { IB_WC_COMP_SWAP, IB_USHARE_CAP_ATOMIC, true },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { IB_WC_FETCH_ADD, IB_USHARE_CAP_ATOMIC, true },
};

static int translate_sge(struct share_group *group, const struct ib_ushare_sge *from,
			 struct ib_sge *to, bool writing)
{
	struct share_object *object = xa_load(&group->objects, from->mr);
	struct share_mr *mr = container_of(object, struct share_mr, object);

	if (!object || object->ops->type != IB_USHARE_MR)
		return -ENOENT;
	if (READ_ONCE(mr->revoked))
		return -ESTALE;
	if (from->offset > mr->length || from->length > mr->length - from->offset)
		return -ERANGE;
	if (writing && !(mr->access & IB_ACCESS_LOCAL_WRITE))
		return -EACCES;

	*to = (struct ib_sge){ mr->base + from->offset, from->length, mr->lkey };
	return 0;
}

/* Adds to the chunk's entries. Empty ones are left out: mlx5 takes 0 for 2 GiB. */
static int add_sges(struct chunk *chunk, const struct ib_ushare_wr *wr, bool writing)
{
	struct ib_ushare_sge given[IB_USHARE_MAX_SGE];
	u64 total = 0;
	int ret = 0;
	u32 i;

	if (copy_from_user(given, u64_to_user_ptr(wr->sg_list), wr->num_sge * sizeof(*given)))
		return -EFAULT;

	rcu_read_lock();
	for (i = 0; !ret && i < wr->num_sge; i++) {
		ret = translate_sge(chunk->group, &given[i], &chunk->sges[chunk->nr_sges], writing);
		if (given[i].length)
			chunk->nr_sges++;
		total += given[i].length;
	}
	rcu_read_unlock();
	if (!ret && total > INT_MAX)
		return -EMSGSIZE;
	return ret;
}

static int check_read(struct chunk *chunk, const struct ib_send_wr *send)
{
	bool iwarp = chunk->group->is_iwarp;

	if (send->num_sge > chunk->group->limits.out_max_read_sge || (iwarp && !send->num_sge))
		return -EINVAL;
	if (iwarp && send->send_flags & IB_SEND_FENCE)
		return -EOPNOTSUPP;
	return 0;
}

static int add_target(struct chunk *chunk, struct work *work, const struct ib_ushare_wr *wr)
{
	if (work->wc_opcode == IB_WC_COMP_SWAP || work->wc_opcode == IB_WC_FETCH_ADD) {
		if (work->send.num_sge != 1 || work->send.sg_list->length != ATOMIC_SIZE ||
		    !IS_ALIGNED(wr->remote_addr, ATOMIC_SIZE))
			return -EINVAL;
		work->atomic.remote_addr = wr->remote_addr;
		work->atomic.rkey = wr->rkey;
		work->atomic.compare_add = wr->compare_add;
		work->atomic.swap = wr->swap;
		work->atomic.compare_add_mask = 0;
		work->atomic.swap_mask = 0;
		return 0;
	}

	work->rdma.remote_addr = wr->remote_addr;
	work->rdma.rkey = wr->rkey;
	if (work->wc_opcode == IB_WC_RDMA_READ)
		return check_read(chunk, &work->send);
	return 0;
}

static int build_send(struct chunk *chunk, struct work *work, const struct ib_ushare_wr *wr)
{
	const struct operation *operation;
	u32 first = chunk->nr_sges;
	int ret;

	if (wr->opcode >= ARRAY_SIZE(operations) || wr->send_flags & ~SEND_FLAGS)
		return -EOPNOTSUPP;
	operation = &operations[array_index_nospec(wr->opcode, ARRAY_SIZE(operations))];
	if (operation->needs_cap & ~chunk->group->limits.out_caps)
		return -EOPNOTSUPP;
	ret = add_sges(chunk, wr, operation->writes_locally);
	if (ret)
		return ret;

	work->wc_opcode = operation->wc_opcode;
	work->signaled = wr->send_flags & IB_USHARE_SIGNALED;
	work->send = (struct ib_send_wr){
		.sg_list = &chunk->sges[first],
		.num_sge = chunk->nr_sges - first,
		.opcode = wr->opcode,
		.send_flags = IB_SEND_SIGNALED,
		.ex.imm_data = wr->imm_data,
	};
	if (wr->send_flags & IB_USHARE_FENCE)
		work->send.send_flags |= IB_SEND_FENCE;
	if (wr->send_flags & IB_USHARE_SOLICITED)
		work->send.send_flags |= IB_SEND_SOLICITED;
	return add_target(chunk, work, wr);
}

static int build_recv(struct chunk *chunk, struct work *work, const struct ib_ushare_wr *wr)
{
	u32 first = chunk->nr_sges;
	int ret = add_sges(chunk, wr, true);

	work->wc_opcode = IB_WC_RECV;
	work->signaled = true;
	work->recv = (struct ib_recv_wr){ .sg_list = &chunk->sges[first],
					  .num_sge = chunk->nr_sges - first };
	return ret;
}

/* Takes as many of @count as fit, and returns why it could not take the next. */
static int build(struct chunk *chunk, const struct ib_ushare_wr __user *wrs, u32 count)
{
	struct ib_ushare_wr wr;
	int ret;

	chunk->nr_sges = 0;
	for (chunk->count = 0; chunk->count < min_t(u32, count, CHUNK); chunk->count++) {
		struct work *work = &chunk->works[chunk->count];

		if (copy_from_user(&wr, &wrs[chunk->count], sizeof(wr)))
			return -EFAULT;
		if (wr.reserved || wr.num_sge > chunk->queue->max_sge)
			return -EINVAL;
		if (wr.num_sge > IB_USHARE_MAX_SGE - chunk->nr_sges)
			break;

		work->wr_id = wr.wr_id;
		if (chunk->sending)
			ret = build_send(chunk, work, &wr);
		else
			ret = build_recv(chunk, work, &wr);
		if (ret)
			return ret;
	}
	return 0;
}

static int check_open(struct chunk *chunk)
{
	if (READ_ONCE(chunk->group->dead))
		return -ENODEV;
	if (chunk->queue->shut)
		return -ENOENT;
	if (chunk->qp && READ_ONCE(chunk->qp->state) == IB_USHARE_CLOSED)
		return -ENOTCONN;
	if (chunk->sending && READ_ONCE(chunk->qp->verbs_state) != IB_QPS_RTS)
		return -ENOTCONN;
	return 0;
}

/* Shortens the chunk to what has room, and links that. Both kinds of request start alike. */
static int take_slots(struct chunk *chunk)
{
	struct ib_ushare_wc wc = { .qp = chunk->queue->owner, .member = chunk->member };
	int i, ret = 0;

	BUILD_BUG_ON(offsetof(struct ib_send_wr, next) != offsetof(struct ib_recv_wr, next));
	BUILD_BUG_ON(offsetof(struct ib_send_wr, wr_id) != offsetof(struct ib_recv_wr, wr_id));

	for (i = 0; i < chunk->count; i++) {
		struct work *work = &chunk->works[i];

		wc.wr_id = work->wr_id;
		wc.opcode = work->wc_opcode;
		ret = annex_share_take_slot(chunk->queue, &wc, work->signaled, &work->recv.wr_id);
		if (ret)
			break;
		if (i)
			work[-1].recv.next = &work->recv;
	}
	chunk->count = i;
	return ret;
}

/* Shortens the chunk to what the driver took. */
static int hand_over(struct chunk *chunk)
{
	const struct ib_send_wr *bad_send = NULL;
	const struct ib_recv_wr *bad_recv = NULL;
	const struct work *refused = NULL;
	int ret;

	if (chunk->sending)
		ret = ib_post_send(chunk->qp->ibqp, &chunk->works->send, &bad_send);
	else if (chunk->qp)
		ret = ib_post_recv(chunk->qp->ibqp, &chunk->works->recv, &bad_recv);
	else
		ret = ib_post_srq_recv(chunk->srq->ibsrq, &chunk->works->recv, &bad_recv);
	if (!ret)
		return 0;

	if (bad_send)
		refused = container_of(bad_send, struct work, send);
	else if (bad_recv)
		refused = container_of(bad_recv, struct work, recv);
	if (!refused) {
		/* siw has queued them, and cannot start them. They will be flushed. */
		if (chunk->qp)
			annex_share_close_qp_later(chunk->qp);
		return 0;
	}
	while (&chunk->works[chunk->count] > refused) {
		chunk->count--;
		annex_share_return_slot(chunk->queue, chunk->works[chunk->count].recv.wr_id);
	}
	return ret;
}

/* Shortens the chunk to what was posted, and returns why. */
static int submit(struct chunk *chunk)
{
	int no_room = 0, ret;

	if (!chunk->count)
		return 0;

	mutex_lock(&chunk->queue->cq->lock);
	ret = check_open(chunk);
	if (ret)
		chunk->count = 0;
	else
		no_room = take_slots(chunk);
	if (chunk->count)
		ret = hand_over(chunk);
	mutex_unlock(&chunk->queue->cq->lock);
	return ret ?: no_room;
}

/* siw refuses receives for the moment in which its CM changes the QP's state. */
static bool is_changing_state(struct chunk *chunk, int error)
{
	return error == -ENOTCONN && !chunk->sending && chunk->qp && chunk->group->is_iwarp &&
	       READ_ONCE(chunk->qp->state) != IB_USHARE_CLOSED;
}

static int post_all(struct chunk *chunk, const struct ib_ushare_batch *batch)
{
	const struct ib_ushare_wr __user *wrs = u64_to_user_ptr(batch->items);
	int invalid, done = 0, waits = 0, ret;

	for (;;) {
		invalid = build(chunk, wrs + done, batch->count - done);
		ret = submit(chunk);
		if (!ret)
			ret = invalid;
		done += chunk->count;
		if (is_changing_state(chunk, ret) && waits < MAX_STATE_WAITS) {
			waits++;
			usleep_range(1000, 2000);
		} else if (ret || done == batch->count) {
			return done ?: ret;
		}
		cond_resched();
	}
}

static int choose_queue(struct chunk *chunk, struct share_object *object)
{
	chunk->qp = NULL;
	if (object->ops->type == IB_USHARE_SRQ && !chunk->sending) {
		chunk->srq = container_of(object, struct share_srq, object);
		chunk->queue = &chunk->srq->queue;
		return 0;
	}
	if (object->ops->type != IB_USHARE_QP)
		return -ENOENT;

	chunk->qp = container_of(object, struct share_qp, object);
	chunk->queue = chunk->sending ? &chunk->qp->send : &chunk->qp->recv;
	return chunk->queue->depth ? 0 : -EINVAL;
}

/*
 * Handles IB_USHARE_POST_SEND and IB_USHARE_POST_RECV. Returns the number of
 * requests posted, which may be short. It returns an error only if the first
 * request fails.
 */
int annex_share_post(struct annex_call *call)
{
	struct ib_ushare_batch *batch = annex_args(call);
	struct share_object *member = call->context, *object;
	struct chunk chunk;
	int ret;

	if (!batch->count || batch->count > IB_USHARE_MAX_BATCH)
		return -EINVAL;
	object = annex_share_get(member->group, batch->id, 0);
	if (!object)
		return -ENOENT;

	chunk.group = member->group;
	chunk.member = member->id;
	chunk.sending = call->number == IB_USHARE_POST_SEND;
	ret = choose_queue(&chunk, object);
	if (!ret)
		ret = post_all(&chunk, batch);
	annex_share_put(object);
	return ret;
}
