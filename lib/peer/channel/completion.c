// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Takes completions from an endpoint's three CQs.
 *
 * That also happens in the middle of ending a peer, so nothing here ends or advances
 * one. It leaves a note on the peer, and poll.c acts on the notes.
 */
#include "channel.h"

#define BATCH 32

/* Asks poll.c to fail @peer with @error or, if that is 0, to advance it. The first error counts. */
static void note(struct ibx_peer *peer, int error)
{
	if (!peer->trouble)
		peer->trouble = error;
	peer->wants_look = true;
	peer->endpoint->has_notes = true;
}

/* Notes ENODEV on every peer that is not idle. Polls give ENODEV once the events are taken. */
void endpoint_lose_device(struct ibx_endpoint *endpoint)
{
	struct ibx_peer *peer;

	endpoint->device_gone = true;
	LIST_FOREACH(peer, &endpoint->peers, link)
		if (peer->state != IBX_PEER_IDLE)
			note(peer, ENODEV);
}

static void take_send(struct ibx_endpoint *endpoint, const struct ibv_wc *wc)
{
	struct ibx_peer *peer = send_completed(endpoint, wc);
	bool was_own = (uint32_t)wc->wr_id < endpoint->nr_own_slots;

	if (!peer)
		return;
	/* A hello may have been waiting for one of the library's own slots. */
	if (wc->status)
		note(peer, ECONNRESET);
	else if (was_own)
		note(peer, 0);
}

static void take_receive(struct ibx_endpoint *endpoint, const struct ibv_wc *wc)
{
	struct ibx_peer *peer = peer_behind(endpoint, wc->qp_num);
	struct ibx_channel_event event = {
		.type = IBX_CHANNEL_RECEIVED,
		.status = wc->status,
		.peer = peer,
		.wr_id = wc->wr_id,
		.imm_data = wc->imm_data,
	};

	if (!wc->status) {
		event.byte_len = wc->byte_len;
		event.wc_flags = wc->wc_flags & IBV_WC_WITH_IMM;
	}
	endpoint_report(endpoint, event);
	if (!peer)
		return;
	if (wc->status)
		note(peer, ECONNRESET);
	else
		peer->sent_data = true;
}

/* Returns the errno with which @peer is to fail, or 0. */
static int hear_hello(struct ibx_peer *peer, const struct ibv_wc *wc)
{
	struct hello hello;

	if (wc->status == IBV_WC_WR_FLUSH_ERR)
		return ECONNRESET;
	/* A message that is too long for its buffer has failed in the device. */
	if (wc->status || wc->opcode != IBV_WC_RECV)
		return EPROTO;
	if (!hello_read(&hello, peer->endpoint->hellos[wc->wr_id], wc->byte_len))
		return EPROTO;
	if (peer_take_hello(peer, &hello))
		return errno;
	return 0;
}

static void take_hello(struct ibx_endpoint *endpoint, const struct ibv_wc *wc)
{
	struct ibx_peer *peer = peer_behind(endpoint, wc->qp_num);

	if (peer)
		note(peer, hear_hello(peer, wc));
	endpoint_repost_hello(endpoint, wc->wr_id);
}

/* Returns whether the CQ may have more. */
static bool reap(struct ibx_endpoint *endpoint, struct ibv_cq *cq,
		 void (*take)(struct ibx_endpoint *, const struct ibv_wc *))
{
	struct ibv_wc wcs[BATCH];
	int count = ibv_poll_cq(cq, BATCH, wcs);

	for (int i = 0; i < count; i++)
		take(endpoint, &wcs[i]);
	return count == BATCH;
}

/*
 * Takes what the CQs hold. It frees no peer and no lane, so it is safe while walking
 * those. Buffers for hellos are posted anew as it goes, so a peer could keep that CQ
 * full for ever: one call takes about one SRQ's worth.
 */
void endpoint_drain(struct ibx_endpoint *endpoint)
{
	while (reap(endpoint, endpoint->send_cq, take_send))
		continue;
	while (reap(endpoint, endpoint->recv_cq, take_receive))
		continue;
	for (uint32_t taken = 0; taken <= endpoint->nr_hello_receives; taken += BATCH)
		if (!reap(endpoint, endpoint->hello_cq, take_hello))
			break;
}
