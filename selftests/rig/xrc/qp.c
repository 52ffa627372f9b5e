// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Send and target QPs. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "layer.h"
#include "selftests/rig/common/machine.h"

#define BUFFERS 8
#define INIT_MASK (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define PATH_MASK (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define START_MASK (IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_SQ_PSN)
#define RESPONDER_MASK (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER_MASK (IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)

struct target {
	struct domain *domain;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	pthread_t thread;
	bool started;
	int stop;
	struct parcel parcels[BUFFERS];
};

static void receive(struct target *target, uint64_t index)
{
	struct ibv_sge sge = { (uintptr_t)target->parcels[index].data, MAX_MESSAGE,
			       target->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK(!rxe_ops.post_recv(target->qp, &wr, &bad));
}

static void *forward_messages(void *data)
{
	struct target *target = data;
	struct ibv_cq *cq = target->qp->recv_cq;
	struct pollfd fds[] = { { cq->channel->fd, POLLIN, 0 }, { target->stop, POLLIN, 0 } };
	struct ibv_wc wc;
	void *context;

	for (;;) {
		CHECK(!ibv_req_notify_cq(cq, 0));
		while (rxe_ops.poll_cq(cq, 1, &wc) == 1 && !wc.status) {
			struct parcel *parcel = &target->parcels[wc.wr_id];

			CHECK(wc.wc_flags & IBV_WC_WITH_IMM);
			parcel->domain_key = target->domain->key;
			parcel->srq_num = be32toh(wc.imm_data);
			parcel->target_qp_num = target->qp->qp_num;
			layer_forward(parcel, wc.byte_len);
			receive(target, wc.wr_id);
		}
		if (poll(fds, 2, -1) < 0)
			continue;
		if (fds[1].revents)
			return NULL;
		CHECK(!ibv_get_cq_event(cq->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
}

static struct ibv_qp *create_target(struct domain *domain)
{
	struct ibv_context *context = domain->public.context;
	struct target *target = calloc(1, sizeof(*target));
	struct ibv_qp_init_attr attr = { .qp_context = target,
					 .cap = { 1, BUFFERS, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC };

	attr.send_cq =
		ibv_create_cq(context, BUFFERS + 1, NULL, ibv_create_comp_channel(context), 0);
	attr.recv_cq = attr.send_cq;
	target->domain = domain;
	target->mr = ibv_reg_mr(domain->pd, target->parcels, sizeof(target->parcels),
				IBV_ACCESS_LOCAL_WRITE);
	target->qp = REAL(ibv_create_qp)(domain->pd, &attr);
	target->stop = eventfd(0, EFD_CLOEXEC);
	CHECK(target->mr && target->qp);
	target->qp->qp_type = IBV_QPT_XRC_RECV;
	domain->users++;
	return target->qp;
}

/* A target has a domain, and no PD, CQ or queue of its own. */
struct ibv_qp *layer_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	if (attr->qp_type == IBV_QPT_XRC_RECV && attr->comp_mask == IBV_QP_INIT_ATTR_XRCD &&
	    attr->xrcd && attr->xrcd->context == context && !attr->send_cq && !attr->recv_cq &&
	    !attr->srq && !attr->cap.max_send_wr && !attr->cap.max_recv_wr)
		return create_target((struct domain *)attr->xrcd);
	errno = EINVAL;
	return NULL;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr rc = *attr;
	bool sender = attr->qp_type == IBV_QPT_XRC_SEND;
	struct ibv_qp *qp;

	if (attr->qp_type == IBV_QPT_XRC_RECV ||
	    (attr->srq && (sender || layer_is_xrc_srq(attr->srq))) ||
	    (sender && (!attr->send_cq || attr->recv_cq || attr->cap.max_recv_wr ||
			attr->cap.max_recv_sge))) {
		errno = EINVAL;
		return NULL;
	}
	if (!sender)
		return REAL(ibv_create_qp)(pd, attr);

	rc.qp_type = IBV_QPT_RC;
	rc.recv_cq = rc.send_cq;
	rc.cap.max_recv_wr = 1;
	qp = REAL(ibv_create_qp)(pd, &rc);
	if (qp)
		qp->qp_type = IBV_QPT_XRC_SEND;
	return qp;
}

/* What the kernel's table of transitions requires. Optional bits are refused too. */
static int required_mask(struct ibv_qp *qp, enum ibv_qp_state state)
{
	bool sender = qp->qp_type == IBV_QPT_XRC_SEND;

	switch (state) {
	case IBV_QPS_INIT:
		return INIT_MASK;
	case IBV_QPS_RTR:
		return PATH_MASK | (sender ? 0 : RESPONDER_MASK);
	case IBV_QPS_RTS:
		return START_MASK | (sender ? REQUESTER_MASK : 0);
	default:
		return IBV_QP_STATE;
	}
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct target *target = qp->qp_type == IBV_QPT_XRC_RECV ? qp->qp_context : NULL;
	int error;

	if (!target && qp->qp_type != IBV_QPT_XRC_SEND)
		return REAL(ibv_modify_qp)(qp, attr, mask);
	if (mask != required_mask(qp, attr->qp_state))
		return EINVAL;

	mask |= attr->qp_state == IBV_QPS_RTR ? RESPONDER_MASK :
		attr->qp_state == IBV_QPS_RTS ? REQUESTER_MASK :
						0;
	error = REAL(ibv_modify_qp)(qp, attr, mask);
	if (!error && target && attr->qp_state == IBV_QPS_INIT && !target->started) {
		for (int i = 0; i < BUFFERS; i++)
			receive(target, i);
		target->started = !pthread_create(&target->thread, NULL, forward_messages, target);
	}
	return error;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct target *target = qp->qp_type == IBV_QPT_XRC_RECV ? qp->qp_context : NULL;
	struct ibv_cq *cq = qp->recv_cq;
	struct ibv_comp_channel *channel;

	if (!target)
		return REAL(ibv_destroy_qp)(qp);

	eventfd_write(target->stop, 1);
	if (target->started)
		pthread_join(target->thread, NULL);
	channel = cq->channel;
	CHECK(!REAL(ibv_destroy_qp)(qp) && !ibv_destroy_cq(cq) &&
	      !ibv_destroy_comp_channel(channel));
	CHECK(!ibv_dereg_mr(target->mr) && !close(target->stop));
	target->domain->users--;
	free(target);
	return 0;
}

int layer_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (qp->qp_type != IBV_QPT_XRC_SEND && qp->qp_type != IBV_QPT_XRC_RECV)
		return rxe_ops.post_send(qp, wr, bad);

	for (; wr; wr = wr->next) {
		struct ibv_send_wr rc = *wr;
		int error = EINVAL;

		rc.next = NULL;
		rc.opcode = IBV_WR_SEND_WITH_IMM;
		rc.imm_data = htobe32(wr->qp_type.xrc.remote_srqn);
		if (qp->qp_type == IBV_QPT_XRC_SEND && wr->opcode == IBV_WR_SEND)
			error = rxe_ops.post_send(qp, &rc, bad);
		*bad = wr;
		if (error)
			return error;
	}
	return 0;
}

int layer_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	*bad = wr;
	return qp->qp_type == IBV_QPT_XRC_SEND || qp->qp_type == IBV_QPT_XRC_RECV ?
		       EINVAL :
		       rxe_ops.post_recv(qp, wr, bad);
}
