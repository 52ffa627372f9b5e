// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A lane's rdma_cm ID and its QP: making, finding and destroying them. */
#include <stdlib.h>

#include "channel.h"

static struct lane_list *bucket(struct ibx_endpoint *endpoint, uint32_t qp_num)
{
	return &endpoint->incoming[qp_num % LANE_BUCKETS];
}

struct ibx_peer *peer_behind(struct ibx_endpoint *endpoint, uint32_t qp_num)
{
	struct lane *lane;

	LIST_FOREACH(lane, bucket(endpoint, qp_num), hash_link)
		if (lane->qp->qp_num == qp_num)
			return lane->peer;
	return NULL;
}

static struct ibv_qp *create_qp(struct lane *lane)
{
	struct ibx_endpoint *endpoint = lane->peer->endpoint;
	bool control = lane->index == CONTROL_LANE;
	struct ibv_qp_init_attr_ex attr = { .comp_mask = IBV_QP_INIT_ATTR_PD,
					    .pd = endpoint->attr.pd };

	if (uses_xrc(endpoint) && !lane->outgoing) {
		attr = (struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV,
						     .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						     .xrcd = endpoint->domain };
		return ibv_create_qp_ex(endpoint->attr.pd->context, &attr);
	}

	attr.send_cq = endpoint->send_cq;
	attr.cap.max_send_wr = 1;
	attr.cap.max_send_sge = 1;
	if (lane->outgoing) {
		attr.cap.max_send_wr =
			HELLOS_EACH +
			(control && !uses_xrc(endpoint) ? 0 : endpoint->attr.max_sends_each);
		attr.cap.max_send_sge = IBX_MAX_PEER_SGE;
	}
	attr.qp_type = uses_xrc(endpoint) ? IBV_QPT_XRC_SEND : IBV_QPT_RC;
	if (uses_xrc(endpoint))
		return ibv_create_qp_ex(attr.pd->context, &attr);

	attr.recv_cq = control ? endpoint->hello_cq : endpoint->recv_cq;
	if (lane->outgoing)
		attr.cap.max_recv_wr = attr.cap.max_recv_sge = 1;
	else
		attr.srq = control ? endpoint->hello_srq.srq : endpoint->srqs[lane->index].srq;
	return ibv_create_qp_ex(attr.pd->context, &attr);
}

int lane_add_qp(struct lane *lane)
{
	struct ibx_endpoint *endpoint = lane->peer->endpoint;

	lane->qp = create_qp(lane);
	if (!lane->qp)
		return -1;
	endpoint->nr_qps++;
	if (!lane->outgoing)
		LIST_INSERT_HEAD(bucket(endpoint, lane->qp->qp_num), lane, hash_link);
	return qp_start(lane->id, lane->qp);
}

struct lane *lane_create(struct ibx_peer *peer, uint32_t index, bool outgoing)
{
	struct lane *lane = malloc(sizeof(*lane));

	if (!lane)
		return NULL;
	*lane = (struct lane){ .peer = peer, .index = index, .outgoing = outgoing };
	LIST_INSERT_HEAD(&peer->lanes, lane, link);
	return lane;
}

/* If it fails, the peer's end takes the lane along. */
struct lane *lane_open(struct ibx_peer *peer, uint32_t index)
{
	struct ibx_endpoint *endpoint = peer->endpoint;
	struct lane *lane = lane_create(peer, index, true);
	union ip_address source = endpoint->address;

	source.v4.sin_port = 0;
	if (!lane || rdma_create_id(endpoint->cm, &lane->id, lane, RDMA_PS_TCP) ||
	    rdma_resolve_addr(lane->id, &source.any, &peer->address.any, RESOLVE_TIMEOUT_MS))
		return NULL;
	lane->due = now_ms() + endpoint->attr.setup_timeout_ms;
	endpoint_wake_at(endpoint, lane->due);
	return lane;
}

/* After this the QP adds no more work to its CQs, which destroying it might wipe. */
void lane_halt(struct lane *lane)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (lane->qp)
		ibv_modify_qp(lane->qp, &attr, IBV_QP_STATE);
}

void lane_close(struct lane *lane)
{
	if (lane->id)
		rdma_destroy_id(lane->id);
	if (lane->qp) {
		if (!lane->outgoing)
			LIST_REMOVE(lane, hash_link);
		ibv_destroy_qp(lane->qp);
		lane->peer->endpoint->nr_qps--;
	}
	LIST_REMOVE(lane, link);
	free(lane);
}
