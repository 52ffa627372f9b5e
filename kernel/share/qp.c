// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The life of a QP. */
#include "share/cq.h"
#include "share/driver.h"
#include "share/member.h"
#include "share/qp.h"
#include "share/qp_state.h"
#include "share/srq.h"

static struct share_qp *to_qp(struct share_object *object)
{
	return container_of(object, struct share_qp, object);
}

static void close_failed(struct work_struct *work)
{
	annex_share_close_qp(container_of(work, struct share_qp, failure_work), ECONNABORTED);
}

static void qp_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR || event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		annex_share_close_qp_later(context);
}

static void release_queues(struct share_qp *qp)
{
	annex_share_stop_using(qp->srq);
	annex_share_stop_using(qp->recv.cq);
	annex_share_stop_using(qp->send.cq);
}

/* A connect on siw can hold the control lock for minutes, so a destroy does not wait for it. */
static bool try_close_qp(struct share_object *object)
{
	struct share_qp *qp = to_qp(object);

	if (!mutex_trylock(&qp->control))
		return READ_ONCE(object->stopped);
	WRITE_ONCE(object->stopped, true);
	mutex_unlock(&qp->control);
	return true;
}

static void stop_qp(struct share_object *object)
{
	struct share_qp *qp = to_qp(object);

	/* Later commands find it stopped. */
	mutex_lock(&qp->control);
	annex_share_end_connection(qp);
	annex_share_close_qp(qp, 0);
	mutex_unlock(&qp->control);

	mutex_lock(&object->group->qp_teardown);
	annex_share_queue_shut(&qp->send, qp->ibqp);
	annex_share_queue_shut(&qp->recv, qp->ibqp);
	ib_destroy_qp(qp->ibqp);
	annex_share_queue_flush(&qp->send);
	annex_share_queue_flush(&qp->recv);
	mutex_unlock(&object->group->qp_teardown);

	cancel_work_sync(&qp->failure_work);
	release_queues(qp);
}

static void describe_qp(struct share_object *object, struct ib_ushare_object *info)
{
	struct share_qp *qp = to_qp(object);

	mutex_lock(&qp->state_lock);
	info->state = qp->state;
	info->error = qp->error;
	mutex_unlock(&qp->state_lock);
	info->qp_num = qp->qp_num;
	info->send_cq = qp->send.cq->object.id;
	info->recv_cq = qp->recv.cq->object.id;
	info->srq = qp->srq ? qp->srq->object.id : 0;
	info->depth = qp->send.depth;
	info->recv_depth = qp->recv.depth;
	info->max_sge = qp->send.max_sge;
}

static bool is_past_connecting(struct share_object *object)
{
	enum ib_ushare_state state = READ_ONCE(to_qp(object)->state);

	return state == IB_USHARE_READY || state == IB_USHARE_CLOSED;
}

static void free_qp(struct share_object *object)
{
	struct share_qp *qp = to_qp(object);

	annex_share_put_used(qp->srq);
	annex_share_put_used(qp->recv.cq);
	annex_share_put_used(qp->send.cq);
	mutex_destroy(&qp->control);
	mutex_destroy(&qp->state_lock);
}

static const struct share_ops qp_ops = {
	.type = IB_USHARE_QP,
	.is_hca_object = true,
	.driver_slot_size = 512,
	.describe = describe_qp,
	.try_close = try_close_qp,
	.stop = stop_qp,
	.free = free_qp,
	.is_ready = is_past_connecting,
};

static int attach_queues(struct share_qp *qp, const struct ib_ushare_create_queue *args)
{
	struct share_group *group = qp->object.group;

	annex_share_queue_init(&qp->send, &qp->object,
			       annex_share_use(group, args->send_cq, IB_USHARE_CQ), args->depth,
			       args->max_sge);
	annex_share_queue_init(&qp->recv, &qp->object,
			       annex_share_use(group, args->recv_cq, IB_USHARE_CQ),
			       args->recv_depth, args->max_sge);
	if (args->srq)
		qp->srq = annex_share_use(group, args->srq, IB_USHARE_SRQ);

	if (!qp->send.cq || !qp->recv.cq || (args->srq && !qp->srq))
		return -ENOENT;
	if (qp->srq && qp->srq->queue.cq != qp->recv.cq)
		return -EINVAL;
	return 0;
}

/* The QP starts in INIT, so that it takes receives before it is connected. */
static int start_qp(struct share_qp *qp)
{
	struct share_group *group = qp->object.group;
	struct ib_qp_init_attr init = {
		.event_handler = qp_event,
		.qp_context = qp,
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.send_cq = qp->send.cq->ibcq,
		.recv_cq = qp->recv.cq->ibcq,
		.srq = qp->srq ? qp->srq->ibsrq : NULL,
		.cap = { .max_send_wr = qp->send.depth,
			 .max_recv_wr = qp->recv.depth,
			 .max_send_sge = qp->send.max_sge,
			 .max_recv_sge = qp->srq ? 0 : qp->recv.max_sge },
	};
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = rdma_start_port(group->ibdev),
		.qp_access_flags = SHARE_REMOTE_ACCESS,
	};
	int ret;

	qp->ibqp = ib_create_qp(group->pd->ibpd, &init);
	if (IS_ERR(qp->ibqp))
		return PTR_ERR(qp->ibqp);
	qp->qp_num = qp->ibqp->qp_num;

	mutex_lock(&qp->state_lock);
	ret = annex_share_move_qp(qp, &attr,
				  IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS);
	if (ret)
		qp->state = IB_USHARE_CLOSED;
	mutex_unlock(&qp->state_lock);
	if (ret) {
		ib_destroy_qp(qp->ibqp);
		cancel_work_sync(&qp->failure_work);
	}
	return ret;
}

static int create_qp(struct annex_call *call)
{
	struct ib_ushare_create_queue *args = annex_args(call);
	struct share_qp *qp;
	int ret;

	if (max(args->depth, args->recv_depth) >
	    annex_share_deepest_qp(share_group_of(call)->ibdev))
		return -EINVAL;

	qp = annex_share_new(call, &qp_ops, sizeof(*qp), args->tag, args->depth + args->recv_depth);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	mutex_init(&qp->control);
	mutex_init(&qp->state_lock);
	init_completion(&qp->resolved);
	INIT_WORK(&qp->failure_work, close_failed);
	qp->state = IB_USHARE_IDLE;
	ret = attach_queues(qp, args);
	if (!ret)
		ret = start_qp(qp);
	if (ret) {
		release_queues(qp);
		annex_share_abandon(&qp->object);
		return ret;
	}
	return annex_share_publish(&qp->object);
}

/* Handles IB_USHARE_CREATE_QP. Returns the new QP's ID, or a negative errno. */
int annex_share_create_qp(struct annex_call *call)
{
	const struct ib_ushare_query_sharing *limits = &share_group_of(call)->limits;
	struct ib_ushare_create_queue *args = annex_args(call);

	if (!args->depth || !args->max_sge || args->max_sge > limits->out_max_sge ||
	    !args->recv_depth == !args->srq)
		return -EINVAL;
	return annex_share_on_device(call, create_qp);
}
