// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Takes completions from an endpoint's three CQs.
 *
 * That also happens in the middle of ending a peer, so nothing here ends or advances
 * one. It leaves a note on the peer, and poll.c acts on the notes.
 */
#include "channel.h"

#define BATCH 32

/* @error 0 only asks for a look at the peer. */
static void note(struct ibx_peer *peer, int error)
{
	peer->trouble = peer->trouble ?: error;
	peer->wants_look = true;
	peer->endpoint->has_notes = true;
}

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

	if (peer && (wc->status || (uint32_t)wc->wr_id < endpoint->nr_own_slots))
		note(peer, wc->status ? ECONNRESET : 0);
}

static void take_receive(struct ibx_endpoint *endpoint, const struct ibv_wc *wc)
{
	struct ibx_peer *peer = peer_behind(endpoint, wc->qp_num);

	endpoint_report(endpoint,
			(struct ibx_channel_event){
				.type = IBX_CHANNEL_RECEIVED,
				.status = wc->status,
				.peer = peer,
				.wr_id = wc->wr_id,
				.byte_len = wc->status ? 0 : wc->byte_len,
				.wc_flags = wc->status ? 0 : wc->wc_flags & IBV_WC_WITH_IMM,
				.imm_data = wc->imm_data,
			});
	if (peer && wc->status)
		note(peer, ECONNRESET);
	else if (peer)
		peer->sent_data = true;
}

/* One that is too long for its buffer has failed in the device. */
static void take_hello(struct ibx_endpoint *endpoint, const struct ibv_wc *wc)
{
	struct ibx_peer *peer = peer_behind(endpoint, wc->qp_num);
	struct hello hello;

	if (peer && wc->status == IBV_WC_WR_FLUSH_ERR)
		note(peer, ECONNRESET);
	else if (peer && (wc->status || wc->opcode != IBV_WC_RECV ||
			  !hello_read(&hello, endpoint->hellos[wc->wr_id], wc->byte_len)))
		note(peer, EPROTO);
	else if (peer)
		note(peer, peer_take_hello(peer, &hello) ? errno : 0);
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

/* Only hellos are posted anew meanwhile, and a peer that floods those gets one SRQ's worth. */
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
