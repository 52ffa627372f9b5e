// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of an SRQ. */
#include "share/cq.h"
#include "share/member.h"
#include "share/srq.h"

static struct share_srq *to_srq(struct share_object *object)
{
	return container_of(object, struct share_srq, object);
}

static void stop_srq(struct share_object *object)
{
	struct share_srq *srq = to_srq(object);

	annex_share_queue_shut(&srq->queue, NULL);
	ib_destroy_srq(srq->ibsrq);
	annex_share_queue_flush(&srq->queue);
	annex_share_stop_using(srq->queue.cq);
}

static void describe_srq(struct share_object *object, struct ib_ushare_object *info)
{
	struct share_queue *queue = &to_srq(object)->queue;

	info->recv_cq = queue->cq->object.id;
	info->depth = queue->depth;
	info->max_sge = queue->max_sge;
}

static void free_srq(struct share_object *object)
{
	annex_share_put_used(to_srq(object)->queue.cq);
}

static const struct share_ops srq_ops = {
	.type = IB_USHARE_SRQ,
	.is_hca_object = true,
	.driver_slot_size = 512,
	.describe = describe_srq,
	.stop = stop_srq,
	.free = free_srq,
};

static int create_srq(struct annex_call *call)
{
	struct ib_ushare_create_queue *args = annex_args(call);
	struct share_group *group = share_group_of(call);
	struct ib_srq_init_attr attr = {
		.srq_type = IB_SRQT_BASIC,
		.attr = { .max_wr = args->depth, .max_sge = args->max_sge },
	};
	struct share_srq *srq;
	struct share_cq *cq;
	int ret;

	srq = annex_share_new(call, &srq_ops, sizeof(*srq), args->tag, args->depth);
	if (IS_ERR(srq))
		return PTR_ERR(srq);

	cq = annex_share_use(group, args->recv_cq, IB_USHARE_CQ);
	annex_share_queue_init(&srq->queue, &srq->object, cq, args->depth, args->max_sge);
	if (cq)
		srq->ibsrq = ib_create_srq(group->pd->ibpd, &attr);
	else
		srq->ibsrq = ERR_PTR(-ENOENT);
	ret = PTR_ERR_OR_ZERO(srq->ibsrq);
	if (ret) {
		annex_share_stop_using(cq);
		annex_share_abandon(&srq->object);
		return ret;
	}
	return annex_share_publish(&srq->object);
}

/* Handles IB_USHARE_CREATE_SRQ. Returns the new SRQ's ID, or a negative errno. */
int annex_share_create_srq(struct annex_call *call)
{
	const struct ib_ushare_query_sharing *limits = &share_group_of(call)->limits;
	struct ib_ushare_create_queue *args = annex_args(call);

	if (!args->depth || args->depth > limits->out_max_srq_depth || !args->max_sge ||
	    args->max_sge > limits->out_max_sge || args->recv_depth || args->send_cq || args->srq)
		return -EINVAL;
	return annex_share_on_device(call, create_srq);
}
