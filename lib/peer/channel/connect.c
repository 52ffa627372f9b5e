// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Takes lanes through rdma_cm, one event at a time.
 *
 * An outgoing lane resolves its address and route, sends a request, and is ready once
 * the reply has come. An incoming lane is made by a request, and accepted or rejected
 * at once. Requests, replies and rejects each carry an offer: see wire.h.
 */
#include <string.h>

#include "channel.h"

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

	if (lane_add_qp(lane))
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

	if (lane_add_qp(lane) || qp_finish(lane->id, lane->qp, NULL) || peer_start(peer))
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
	lane = lane_create(peer, offer->number, false);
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
