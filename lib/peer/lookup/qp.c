// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Drives a QP that librdmacm does not know of: it takes only PDs of its own contexts. */
#include "lookup.h"

#define RESPONDER_BITS (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER_BITS (IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)

bool id_is_on(const struct rdma_cm_id *id, struct ibv_device *device)
{
	return id->verbs && ibv_get_device_index(id->verbs->device) == ibv_get_device_index(device);
}

bool id_is_iwarp(const struct rdma_cm_id *id)
{
	return id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
}

/* The ID is of type RC. Each XRC QP is one half of that, and takes only its half's attributes. */
static int move(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state,
		const struct rdma_conn_param *param)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask, error;

	if (rdma_init_qp_attr(id, &attr, &mask))
		return -1;
	if (qp->qp_type == IBV_QPT_XRC_SEND)
		mask &= ~RESPONDER_BITS;
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		mask &= ~REQUESTER_BITS;

	attr.min_rnr_timer = MIN_RNR_TIMER;
	if (param && attr.max_dest_rd_atomic > param->responder_resources)
		attr.max_dest_rd_atomic = param->responder_resources;
	if (param && attr.max_rd_atomic > param->initiator_depth)
		attr.max_rd_atomic = param->initiator_depth;
	error = ibv_modify_qp(qp, &attr, mask);
	return error ? fail(error) : 0;
}

/* To INIT, once the ID has its device. */
int qp_start(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	return move(id, qp, IBV_QPS_INIT, NULL);
}

/* To RTS, before an accept or after a reply. iWARP's driver does that itself. */
int qp_finish(struct rdma_cm_id *id, struct ibv_qp *qp, const struct rdma_conn_param *param)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; !id_is_iwarp(id) && state <= IBV_QPS_RTS;
	     state++)
		if (move(id, qp, state, param))
			return -1;
	return 0;
}
