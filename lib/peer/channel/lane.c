// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Lanes: their QPs, and their side of rdma_cm. */
#include <stdlib.h>
#include <string.h>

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

static int add_qp(struct lane *lane)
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

static struct lane *new_lane(struct ibx_peer *peer, uint32_t index, bool outgoing)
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
	struct lane *lane = new_lane(peer, index, true);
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

static struct rdma_conn_param propose(struct ibx_endpoint *endpoint, const struct lane *lane,
				      uint32_t number, uint8_t bytes[OFFER_SIZE])
{
	struct offer offer = {
		.transport = endpoint->attr.transport,
		.port = be16toh(endpoint->address.v4.sin_port),
		.number = number,
		.keepalive_ms = endpoint->attr.keepalive_ms,
		.session = lane ? lane->peer->session : 0,
		.greeting_length = lane ? endpoint->attr.greeting_length : 0,
	};

	memcpy(offer.greeting, endpoint->greeting, sizeof(offer.greeting));
	return (struct rdma_conn_param){
		.private_data = bytes,
		.private_data_len = offer_write(bytes, &offer),
		.retry_count = 7,
		.rnr_retry_count = 7,
		.srq = 1,
		.qp_num = lane ? lane->qp->qp_num : 0,
	};
}

static int connect_lane(struct lane *lane)
{
	struct rdma_conn_param param;
	uint8_t bytes[OFFER_SIZE];

	if (add_qp(lane))
		return -1;
	param = propose(lane->peer->endpoint, lane, lane->index, bytes);
	return rdma_connect(lane->id, &param);
}

/* @offer is NULL if it was malformed. */
static int take_reply(struct lane *lane, const struct offer *offer)
{
	struct ibx_peer *peer = lane->peer;
	bool iwarp = id_is_iwarp(lane->id);

	if (!offer || !offer->session || offer->transport != peer->endpoint->attr.transport)
		return fail(EPROTO);
	if (qp_finish(lane->id, lane->qp, NULL) || (!iwarp && rdma_establish(lane->id)) ||
	    peer_learn(peer, offer, true))
		return -1;

	peer->control_srq = offer->number;
	lane->ready = true;
	lane->due = iwarp ? now_ms() + FIRST_NUDGE_MS : 0;
	return 0;
}

static int error_of_refusal(const struct offer *offer)
{
	static const int errors[] = {
		[0] = ECONNREFUSED,
		[REFUSED_PROTOCOL] = EPROTO,
		[REFUSED_TRANSPORT] = EPROTONOSUPPORT,
		[REFUSED_FULL] = EUSERS,
		[REFUSED_STALE] = ECONNRESET,
	};

	return errors[offer && offer->number < ARRAY_SIZE(errors) ? offer->number : 0];
}

static int step(struct lane *lane, const struct rdma_cm_event *event, const struct offer *offer)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(lane->id, RESOLVE_TIMEOUT_MS);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return connect_lane(lane);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
	case RDMA_CM_EVENT_ESTABLISHED:
		return lane->outgoing ? take_reply(lane, offer) : 0;
	case RDMA_CM_EVENT_REJECTED:
		return fail(error_of_refusal(offer));
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return fail(EHOSTUNREACH);
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return fail(ECONNRESET);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return fail(ENODEV);
	default:
		return 0;
	}
}

static bool has_incoming(struct ibx_peer *peer, uint32_t index)
{
	struct lane *lane;

	LIST_FOREACH(lane, &peer->lanes, link)
		if (!lane->outgoing && lane->index == index)
			return true;
	return false;
}

static int accept_lane(struct lane *lane)
{
	struct ibx_peer *peer = lane->peer;
	struct rdma_conn_param param;
	uint8_t bytes[OFFER_SIZE];

	if (add_qp(lane) || qp_finish(lane->id, lane->qp, NULL) || peer_start(peer))
		return -1;
	param = propose(peer->endpoint, lane, peer->endpoint->hello_srq.number, bytes);
	return rdma_accept(lane->id, &param);
}

/* Returns an enum refusal, or 0 if the ID is the peer's now. */
static int admit(struct ibx_peer *peer, struct rdma_cm_id *id, const struct offer *offer)
{
	struct lane *lane;

	/* Only a control lane starts a session. */
	if (offer->number != CONTROL_LANE && offer->session != peer->offer.session)
		return REFUSED_STALE;
	if (peer_learn(peer, offer, false))
		return REFUSED_STALE;
	if (has_incoming(peer, offer->number))
		return REFUSED_PROTOCOL;
	lane = new_lane(peer, offer->number, false);
	if (!lane)
		return REFUSED_FULL;

	lane->id = id;
	id->context = lane;
	if (accept_lane(lane))
		peer_fail(peer, errno);
	return 0;
}

static int take_request(struct ibx_endpoint *endpoint, struct rdma_cm_id *id,
			const struct offer *offer)
{
	union ip_address address;
	struct ibx_peer *peer;
	int refusal;

	if (!offer || !offer->session || !address_import(&address, rdma_get_peer_addr(id)))
		return REFUSED_PROTOCOL;
	if (offer->transport != endpoint->attr.transport)
		return REFUSED_TRANSPORT;
	if (offer->number != CONTROL_LANE &&
	    (uses_xrc(endpoint) || offer->number >= endpoint->nr_srqs))
		return REFUSED_PROTOCOL;

	address.v4.sin_port = htobe16(offer->port);
	peer = peer_find(endpoint, &address);
	if (!peer)
		return REFUSED_FULL;
	refusal = admit(peer, id, offer);
	peer_free_if_unused(peer);
	return refusal;
}

static void answer_request(struct ibx_endpoint *endpoint, struct rdma_cm_id *id,
			   const struct offer *offer)
{
	int refusal = take_request(endpoint, id, offer);
	uint8_t bytes[OFFER_SIZE];

	if (!refusal)
		return;
	rdma_reject(id, bytes, propose(endpoint, NULL, refusal, bytes).private_data_len);
	rdma_destroy_id(id);
}

/* Acknowledges the event first, since an ID cannot be destroyed before that. */
void lanes_take_event(struct ibx_endpoint *endpoint, struct rdma_cm_event *original)
{
	struct rdma_cm_event event = *original;
	struct lane *lane = event.id->context;
	struct ibx_peer *peer;
	struct offer offer;
	bool well_formed = offer_read(&offer, event.param.conn.private_data,
				      event.param.conn.private_data_len);

	rdma_ack_cm_event(original);
	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		answer_request(endpoint, event.id, well_formed ? &offer : NULL);
	if (event.event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		endpoint_lose_device(endpoint);
	if (!lane)
		return;

	peer = lane->peer;
	if (step(lane, &event, well_formed ? &offer : NULL))
		peer_fail(peer, errno);
	else
		peer_advance(peer);
	peer_free_if_unused(peer);
}
