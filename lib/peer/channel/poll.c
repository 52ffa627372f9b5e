// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The endpoint's loop. Taking completions only notes what they call for, since
 * it also happens in the middle of ending a peer; act() then does that.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <time.h>

#include "channel.h"

#define BATCH 32

void endpoint_report(struct ibx_endpoint *endpoint, struct ibx_channel_event event)
{
	if (endpoint->nr_events == endpoint->event_room) {
		size_t room = endpoint->event_room * 2 ?: 4 * BATCH;
		struct ibx_channel_event *events =
			reallocarray(endpoint->events, room, sizeof(event));

		if (!events) {
			endpoint->event_lost = true;
			return;
		}
		endpoint->events = events;
		endpoint->event_room = room;
	}
	if (event.peer)
		event.peer->exposed = true;
	endpoint->events[endpoint->nr_events++] = event;
}

void endpoint_wake_at(struct ibx_endpoint *endpoint, int64_t when)
{
	struct itimerspec alarm = { .it_value = { when / 1000, when % 1000 * 1000000 } };

	if (endpoint->timer_due && endpoint->timer_due <= when)
		return;
	endpoint->timer_due = when;
	timerfd_settime(endpoint->timer, TFD_TIMER_ABSTIME, &alarm, NULL);
}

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

static void act(struct ibx_endpoint *endpoint)
{
	while (endpoint->has_notes) {
		struct ibx_peer *next;

		endpoint->has_notes = false;
		for (struct ibx_peer *peer = LIST_FIRST(&endpoint->peers); peer; peer = next) {
			next = LIST_NEXT(peer, link);
			if (!peer->wants_look)
				continue;
			peer->wants_look = false;
			if (peer->trouble)
				peer_fail(peer, peer->trouble);
			else
				peer_advance(peer);
			peer_free_if_unused(peer);
		}
	}
}

static void keep_time(struct ibx_endpoint *endpoint)
{
	struct ibx_peer *next;
	uint64_t ticks;

	if (read(endpoint->timer, &ticks, sizeof(ticks)) < 0)
		return;

	/* We may be the one that has slept, so hear the peers before judging them. */
	endpoint_drain(endpoint);
	endpoint->timer_due = 0;
	for (struct ibx_peer *peer = LIST_FIRST(&endpoint->peers); peer; peer = next) {
		next = LIST_NEXT(peer, link);
		peer_keep_time(peer, now_ms());
		peer_free_if_unused(peer);
	}
}

static void take_notices(struct ibx_endpoint *endpoint)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(endpoint->notices, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		endpoint->armed = false;
	}
	/* uverbs has cut the context off from its device. */
	if (errno == EIO)
		endpoint_lose_device(endpoint);
}

static void take_cm_events(struct ibx_endpoint *endpoint)
{
	struct rdma_cm_event *event;

	for (int i = 0; i < BATCH && !rdma_get_cm_event(endpoint->cm, &event); i++)
		lanes_take_event(endpoint, event);
}

static void serve_descriptors(struct ibx_endpoint *endpoint)
{
	struct epoll_event ready[3];

	for (int i = epoll_wait(endpoint->epoll, ready, ARRAY_SIZE(ready), 0); i-- > 0;) {
		if (ready[i].data.fd == endpoint->timer)
			keep_time(endpoint);
		else if (ready[i].data.fd == endpoint->cm->fd)
			take_cm_events(endpoint);
		else
			take_notices(endpoint);
	}
}

static void arm(struct ibx_endpoint *endpoint)
{
	ibv_req_notify_cq(endpoint->send_cq, 0);
	ibv_req_notify_cq(endpoint->recv_cq, 0);
	ibv_req_notify_cq(endpoint->hello_cq, 0);
	endpoint->armed = true;
}

static bool has_events(const struct ibx_endpoint *endpoint)
{
	return endpoint->first_event < endpoint->nr_events;
}

/* Under load the descriptors are served once a tick, which keeps system calls off the path. */
static bool tick_has_passed(struct ibx_endpoint *endpoint)
{
	struct timespec now, last = endpoint->last_tick;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	endpoint->last_tick = now;
	return now.tv_nsec != last.tv_nsec || now.tv_sec != last.tv_sec;
}

static void forget_taken_events(struct ibx_endpoint *endpoint)
{
	endpoint->nr_events -= endpoint->first_event;
	if (endpoint->nr_events)
		memmove(endpoint->events, endpoint->events + endpoint->first_event,
			endpoint->nr_events * sizeof(*endpoint->events));
	endpoint->first_event = 0;
}

static void make_progress(struct ibx_endpoint *endpoint)
{
	bool ticked = tick_has_passed(endpoint);

	if (has_events(endpoint) && !ticked)
		return;
	forget_taken_events(endpoint);
	endpoint_drain(endpoint);
	act(endpoint);
	if (has_events(endpoint) && !ticked)
		return;

	serve_descriptors(endpoint);
	if (!has_events(endpoint) && endpoint->sleeps && !endpoint->armed) {
		arm(endpoint);
		endpoint_drain(endpoint);
	}
	act(endpoint);
}

static int take_events(struct ibx_endpoint *endpoint, struct ibx_channel_event *events, size_t max)
{
	size_t count;

	make_progress(endpoint);
	if (endpoint->event_lost) {
		endpoint->event_lost = false;
		return fail(ENOBUFS);
	}

	if (endpoint->device_gone && !has_events(endpoint))
		return fail(ENODEV);

	count = endpoint->nr_events - endpoint->first_event;
	count = count < max ? count : max;
	if (count)
		memcpy(events, endpoint->events + endpoint->first_event, count * sizeof(*events));
	endpoint->first_event += count;
	return count;
}

static int sleep_unlocked(struct ibx_endpoint *endpoint, int64_t deadline)
{
	struct pollfd watch = { .fd = endpoint->epoll, .events = POLLIN };
	int ret;

	endpoint->nr_sleepers++;
	pthread_mutex_unlock(&endpoint->lock);
	ret = poll(&watch, 1, time_left(deadline));
	pthread_mutex_lock(&endpoint->lock);
	endpoint->nr_sleepers--;
	return ret;
}

int ibx_endpoint_poll(struct ibx_endpoint *endpoint, struct ibx_channel_event *events, int max,
		      int timeout_ms)
{
	int64_t deadline = deadline_after(timeout_ms);
	int count;

	if (!endpoint || !events || max < 1)
		return fail(EINVAL);

	pthread_mutex_lock(&endpoint->lock);
	endpoint->sleeps |= !!timeout_ms;
	while (!(count = take_events(endpoint, events, max)) && time_left(deadline)) {
		count = sleep_unlocked(endpoint, deadline);
		if (count <= 0)
			break;
	}
	/* This thread may have taken the notice that was to wake another. */
	if (endpoint->nr_sleepers &&
	    (!endpoint->armed || has_events(endpoint) || endpoint->device_gone))
		endpoint_wake_at(endpoint, now_ms());
	pthread_mutex_unlock(&endpoint->lock);
	return count;
}

int ibx_endpoint_fd(struct ibx_endpoint *endpoint)
{
	if (!endpoint)
		return fail(EINVAL);

	pthread_mutex_lock(&endpoint->lock);
	/* The CQs have not been armed so far, so ask for one more poll. */
	if (!endpoint->sleeps)
		endpoint_wake_at(endpoint, now_ms());
	endpoint->sleeps = true;
	pthread_mutex_unlock(&endpoint->lock);
	return endpoint->epoll;
}
