// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A peer: its sessions, its hellos, and its clock. */
#include <stdlib.h>
#include <string.h>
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
	size_t kept = endpoint->first_event;

	reset(peer);
	for (size_t i = kept; i < endpoint->nr_events; i++) {
		struct ibx_channel_event event = endpoint->events[i];

		if (event.peer == peer && event.type >= IBX_CHANNEL_UP)
			continue;
		event.peer = event.peer == peer ? NULL : event.peer;
		endpoint->events[kept++] = event;
	}
	endpoint->nr_events = kept;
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

static int add_srqs(struct ibx_peer *peer, const struct hello *hello)
{
	size_t count = peer->nr_srqs + hello->count;
	uint32_t *srqs = reallocarray(peer->srqs, count, sizeof(*srqs));
	struct lane **lanes;

	if (!srqs)
		return -1;
	peer->srqs = srqs;
	lanes = reallocarray(peer->data_lanes, count, sizeof(*lanes));
	if (!lanes)
		return -1;
	peer->data_lanes = lanes;

	for (uint32_t i = 0; i < hello->count; i++) {
		srqs[peer->nr_srqs] = hello->srqs[i];
		lanes[peer->nr_srqs++] = NULL;
	}
	return 0;
}

int peer_take_hello(struct ibx_peer *peer, const struct hello *hello)
{
	if (hello->first != peer->nr_srqs || hello->total < peer->total_srqs ||
	    hello->known < peer->srqs_acknowledged || hello->known > peer->srqs_sent)
		return fail(EPROTO);
	if (hello->count && add_srqs(peer, hello))
		return -1;

	peer->greeted = true;
	peer->total_srqs = hello->total;
	peer->srqs_acknowledged = hello->known;
	peer->hello_due |= !!hello->count;
	peer->last_heard = now_ms();
	return 0;
}

/* One part is on its way at a time, since iWARP has no retry for a receiver that is not ready. */
static int say_hello(struct ibx_peer *peer)
{
	struct ibx_endpoint *endpoint = peer->endpoint;
	struct hello hello = { .total = endpoint->nr_srqs,
			       .first = peer->srqs_sent,
			       .known = peer->nr_srqs };

	if (peer->srqs_sent == peer->srqs_acknowledged)
		for (; hello.count < SRQS_IN_HELLO && hello.first + hello.count < hello.total;
		     hello.count++)
			hello.srqs[hello.count] = endpoint->srqs[hello.first + hello.count].number;
	if (!hello.count && !peer->hello_due)
		return 0;

	/* With no slot left, a completion brings us back here. */
	if (send_hello(peer, &hello))
		return errno == EAGAIN ? 0 : -1;
	peer->srqs_sent += hello.count;
	peer->hello_due = false;
	peer->last_hello = now_ms();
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
	if ((peer->control->ready && say_hello(peer)) ||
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

struct ibx_peer *ibx_endpoint_peer(struct ibx_endpoint *endpoint, const struct sockaddr *address)
{
	union ip_address wanted;
	struct ibx_peer *peer;

	if (!endpoint || !endpoint->listener)
		return fail_null(EINVAL);
	if (!address_import(&wanted, address) ||
	    wanted.any.sa_family != endpoint->address.any.sa_family)
		return fail_null(EAFNOSUPPORT);
	if (!wanted.v4.sin_port || address_is_wildcard(&wanted))
		return fail_null(EINVAL);

	pthread_mutex_lock(&endpoint->lock);
	peer = peer_find(endpoint, &wanted);
	if (peer)
		peer->exposed = true;
	pthread_mutex_unlock(&endpoint->lock);
	return peer;
}

void ibx_close_peer(struct ibx_peer *peer)
{
	struct ibx_endpoint *endpoint = peer ? peer->endpoint : NULL;

	if (!endpoint)
		return;
	pthread_mutex_lock(&endpoint->lock);
	peer_free(peer);
	endpoint_wake_at(endpoint, now_ms());
	pthread_mutex_unlock(&endpoint->lock);
}

int ibx_query_peer(struct ibx_peer *peer, struct ibx_peer_attr *attr, size_t size)
{
	struct ibx_peer_attr known = {};

	if (!peer || !attr)
		return fail(EINVAL);

	pthread_mutex_lock(&peer->endpoint->lock);
	memcpy(&known.address, &peer->address, sizeof(peer->address));
	known.state = peer->state;
	known.nr_srqs = peer->nr_srqs;
	known.greeting_length = peer->offer.greeting_length;
	memcpy(known.greeting, peer->offer.greeting, known.greeting_length);
	pthread_mutex_unlock(&peer->endpoint->lock);
	copy_out(attr, size, &known, sizeof(known));
	return 0;
}
