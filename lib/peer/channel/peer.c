// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A peer's life: its sessions, its state, and its clock.
 *
 * A peer is idle until either side has something to send. It is then connecting until
 * our control lane is ready and its whole list of SRQs has come. Any failure makes it
 * idle again. An idle peer is freed, unless the application has its handle.
 */
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "channel.h"

/* Makes one if there is none. */
struct ibx_peer *peer_find(struct ibx_endpoint *endpoint, const union ip_address *address)
{
	struct ibx_peer *peer;

	LIST_FOREACH(peer, &endpoint->peers, link)
		if (peer->address.v4.sin_port == address->v4.sin_port &&
		    address_same_host(&peer->address, address))
			return peer;

	peer = endpoint->nr_peers < endpoint->attr.max_peers ? calloc(1, sizeof(*peer)) :
							       fail_null(EUSERS);
	if (!peer)
		return NULL;
	peer->endpoint = endpoint;
	peer->address = *address;
	if (address_is_link_local(address))
		peer->address.v6.sin6_scope_id = endpoint->address.v6.sin6_scope_id;
	TAILQ_INIT(&peer->queued);
	TAILQ_INIT(&peer->posted);
	LIST_INSERT_HEAD(&endpoint->peers, peer, link);
	endpoint->nr_peers++;
	return peer;
}

/* By the wall clock, so that it also grows over a restart. */
static uint64_t new_session(struct ibx_endpoint *endpoint)
{
	struct timespec now;
	uint64_t session;

	clock_gettime(CLOCK_REALTIME, &now);
	session = now.tv_sec * 1000000000ULL + now.tv_nsec;
	endpoint->last_session = session > endpoint->last_session ? session :
								    endpoint->last_session + 1;
	return endpoint->last_session;
}

/* Starts our half, unless that is done. If it fails, the caller fails the peer. */
int peer_start(struct ibx_peer *peer)
{
	if (peer->state != IBX_PEER_IDLE)
		return 0;

	peer->state = IBX_PEER_CONNECTING;
	peer->session = new_session(peer->endpoint);
	peer->setup_deadline = now_ms() + peer->endpoint->attr.setup_timeout_ms;
	peer->hello_due = true;
	peer->control = lane_open(peer, CONTROL_LANE);
	return peer->control ? 0 : -1;
}

/* Ends both directions, and keeps only the handle. */
static void reset(struct ibx_peer *peer)
{
	struct ibx_endpoint *endpoint = peer->endpoint;
	struct lane *lane;

	LIST_FOREACH(lane, &peer->lanes, link)
		lane_halt(lane);
	endpoint_drain(endpoint);
	while (!LIST_EMPTY(&peer->lanes))
		lane_close(LIST_FIRST(&peer->lanes));
	/* A CQ has room for one completion of each slot, and the slots are about to be used again. */
	endpoint_drain(endpoint);
	send_flush(peer);

	free(peer->srqs);
	free(peer->data_lanes);
	*peer = (struct ibx_peer){ .link = peer->link,
				   .endpoint = endpoint,
				   .address = peer->address,
				   .exposed = peer->exposed };
	TAILQ_INIT(&peer->queued);
	TAILQ_INIT(&peer->posted);
}

/* The application hears only of peers that it knows. */
void peer_fail(struct ibx_peer *peer, int error)
{
	reset(peer);
	if (peer->exposed)
		endpoint_report(peer->endpoint,
				(struct ibx_channel_event){
					.type = IBX_CHANNEL_DOWN, .peer = peer, .error = error });
}

void peer_free(struct ibx_peer *peer)
{
	struct ibx_endpoint *endpoint = peer->endpoint;

	reset(peer);
	endpoint_forget_peer(endpoint, peer);
	LIST_REMOVE(peer, link);
	endpoint->nr_peers--;
	free(peer);
}

void peer_free_if_unused(struct ibx_peer *peer)
{
	if (!peer->exposed && peer->state == IBX_PEER_IDLE)
		peer_free(peer);
}

/* Fails for a session that is not the peer's latest. A request for a newer one ends the older. */
int peer_learn(struct ibx_peer *peer, const struct offer *offer, bool from_reply)
{
	if (peer->offer.session && offer->session != peer->offer.session) {
		if (from_reply || offer->session < peer->offer.session)
			return fail(ECONNRESET);
		peer_fail(peer, ECONNRESET);
	}
	peer->offer = *offer;
	return 0;
}

/* Often enough for the less patient of the two. */
static int64_t keepalive_due(const struct ibx_peer *peer)
{
	return peer->last_hello +
	       MAX(MIN(peer->endpoint->attr.keepalive_ms, peer->offer.keepalive_ms),
		   MIN_KEEPALIVE_MS);
}

static int64_t deadline_of(const struct ibx_peer *peer)
{
	if (peer->state == IBX_PEER_CONNECTING)
		return peer->setup_deadline;
	return peer->last_heard + (int64_t)SILENT_KEEPALIVES * peer->endpoint->attr.keepalive_ms;
}

static void set_alarm(struct ibx_peer *peer)
{
	struct lane *lane;

	endpoint_wake_at(peer->endpoint, deadline_of(peer));
	if (peer->state == IBX_PEER_CONNECTED && !peer->hello_due)
		endpoint_wake_at(peer->endpoint, keepalive_due(peer));
	LIST_FOREACH(lane, &peer->lanes, link)
		if (lane->due)
			endpoint_wake_at(peer->endpoint, lane->due);
}

/* Does whatever has become possible. */
void peer_advance(struct ibx_peer *peer)
{
	if (peer->state == IBX_PEER_IDLE)
		return;

	if (peer->state == IBX_PEER_CONNECTING && peer->control->ready && peer->greeted &&
	    peer->nr_srqs == peer->total_srqs) {
		peer->state = IBX_PEER_CONNECTED;
		/* Until now it had no reason to send keep-alives. */
		peer->last_heard = now_ms();
		endpoint_report(peer->endpoint,
				(struct ibx_channel_event){ .type = IBX_CHANNEL_UP, .peer = peer });
	}
	if ((peer->control->ready && peer_say_hello(peer)) ||
	    (peer->state == IBX_PEER_CONNECTED && send_queued(peer)))
		peer_fail(peer, errno);
	else
		set_alarm(peer);
}

/*
 * siw's accept replies before it starts to read, and a message that arrives in
 * between lies unread until the next. So a new lane gets a few empty WRITEs.
 */
static int keep_lane_time(struct lane *lane, int64_t now)
{
	if (!lane->due || now < lane->due)
		return 0;
	if (!lane->ready)
		return fail(ETIMEDOUT);

	lane->nudges++;
	lane->due = lane->nudges < NUDGES ? now + (FIRST_NUDGE_MS << 3 * lane->nudges) : 0;
	return send_nudge(lane) && errno != EAGAIN ? -1 : 0;
}

void peer_keep_time(struct ibx_peer *peer, int64_t now)
{
	struct lane *lane;

	if (peer->state == IBX_PEER_IDLE)
		return;
	if (peer->sent_data)
		peer->last_heard = now;
	peer->sent_data = false;
	if (now >= deadline_of(peer)) {
		peer_fail(peer, ETIMEDOUT);
		return;
	}
	LIST_FOREACH(lane, &peer->lanes, link) {
		if (keep_lane_time(lane, now)) {
			peer_fail(peer, errno);
			return;
		}
	}
	peer->hello_due |= peer->state == IBX_PEER_CONNECTED && now >= keepalive_due(peer);
	peer_advance(peer);
}
