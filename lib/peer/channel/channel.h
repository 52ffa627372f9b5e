/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A lane is one rdma_cm connection, which carries messages one way. A peer's
 * channel in each direction is its control lane and, on RC, a further lane for
 * each SRQ that is sent to. Each side makes only its own outgoing lanes, so two
 * that start at once make no duplicates; and each answers the other's control
 * lane with its own, which carries the hellos back.
 *
 * A session is one side's attempt to have a channel. A newer session of the peer
 * replaces the older, and any failure ends both directions together.
 *
 * A hello is a message of the library's own, which lists SRQs or keeps the channel
 * alive. A nudge is an empty WRITE that makes siw read: see keep_lane_time().
 *
 * A send is a slot. Its number and generation are its wr_id, so a completion
 * that outlives its QP is recognised.
 *
 * The endpoint's lock covers everything. The public calls take it, and each function
 * that is declared here needs it, unless the endpoint is being made or destroyed.
 *
 * The files are layers. Each calls only those before it, so read them in this order:
 *
 *   wire.c        the bytes of offers and hellos
 *   event.c       the application's queue of events, and the timer
 *   lane.c        a lane's ID and QP
 *   send.c        slots: posting, queueing, completing and flushing them
 *   hello.c       the exchange of lists of SRQs
 *   completion.c  takes completions, and notes what they call for
 *   peer.c        starts, advances and ends a peer's session
 *   connect.c     rdma_cm's events
 *   handle.c      the public calls on a peer
 *   poll.c        the loop that drives all of these
 *   endpoint.c    makes and destroys an endpoint and its SRQs
 */
#ifndef IBX_CHANNEL_H
#define IBX_CHANNEL_H

#include <pthread.h>
#include <sys/queue.h>

#include "lib/peer/lookup/lookup.h"
#include "wire.h"

/* A peer has at most a part, an acknowledgement and a few keep-alives on their way. */
#define HELLOS_EACH 8
#define SILENT_KEEPALIVES 4
#define MIN_KEEPALIVE_MS 10
#define NUDGES 3
#define FIRST_NUDGE_MS 20
#define LANE_BUCKETS 256

enum slot_kind {
	SLOT_SEND,
	SLOT_HELLO,
	SLOT_NUDGE,
};

struct slot {
	TAILQ_ENTRY(slot) link;
	/* NULL while it is free. */
	struct ibx_peer *peer;
	/* NULL while it is queued. */
	struct lane *lane;
	uint32_t generation;
	enum slot_kind kind;
	uint32_t srq;
	uint64_t wr_id;
	bool signaled;
	/* Filled in only if it has to wait. */
	struct ibv_send_wr wr;
	struct ibv_sge sges[IBX_MAX_PEER_SGE];
};

TAILQ_HEAD(slot_list, slot);

struct lane {
	LIST_ENTRY(lane) link;
	LIST_ENTRY(lane) hash_link;
	struct ibx_peer *peer;
	bool outgoing;
	bool ready;
	uint32_t index;
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
	/* By when it must be ready or, once it is, be nudged. 0 for never. */
	int64_t due;
	int nudges;
};

LIST_HEAD(lane_list, lane);

struct ibx_peer {
	LIST_ENTRY(ibx_peer) link;
	struct ibx_endpoint *endpoint;
	union ip_address address;
	/* Whether the application has the handle. */
	bool exposed;

	enum ibx_peer_state state;
	uint64_t session;
	int64_t setup_deadline;
	struct lane_list lanes;
	struct lane *control;
	/* On RC, by the SRQ's index. */
	struct lane **data_lanes;
	struct slot_list queued, posted;
	uint32_t nr_sends, nr_hellos;
	/* The note that completion.c leaves for poll.c. @trouble is an errno, or 0. */
	bool wants_look;
	int trouble;

	/* What its session has told us. */
	struct offer offer;
	uint32_t control_srq;
	bool greeted;
	uint32_t *srqs;
	uint32_t nr_srqs, total_srqs;
	int64_t last_heard;
	/* Data has come since we last read the clock. On XRC its keep-alives wait behind data. */
	bool sent_data;

	/* What we have told it. */
	uint32_t srqs_sent, srqs_acknowledged;
	bool hello_due;
	int64_t last_hello;
};

struct own_srq {
	/* NULL for one of another process. */
	struct ibv_srq *srq;
	uint32_t number;
};

struct ibx_endpoint {
	pthread_mutex_t lock;
	/* With its defaults and its transport filled in. */
	struct ibx_endpoint_attr attr;
	union ip_address address;
	uint8_t greeting[IBX_MAX_GREETING];
	uint64_t last_session;

	int epoll, timer;
	int64_t timer_due;
	/* Whether anybody sleeps on it, and so needs the CQs armed. */
	bool sleeps, armed;
	/* Threads that wait in ibx_endpoint_poll() now. */
	uint32_t nr_sleepers;
	bool device_gone;
	struct timespec last_tick;
	struct rdma_event_channel *cm;
	struct rdma_cm_id *listener;
	struct ibv_comp_channel *notices;
	struct ibv_cq *send_cq, *recv_cq, *hello_cq;
	struct ibv_xrcd *domain;

	struct own_srq *srqs, hello_srq;
	uint32_t nr_srqs, receives_left;
	/* One buffer for each receive of hello_srq, and then one for each slot of a hello. */
	uint8_t (*hellos)[HELLO_SIZE];
	struct ibv_mr *hello_mr;
	uint32_t nr_hello_receives;

	/* Those for the library's own use come first. */
	struct slot *slots;
	uint32_t nr_slots, nr_own_slots;
	struct slot_list free_slots, free_own_slots;

	LIST_HEAD(, ibx_peer) peers;
	uint32_t nr_peers, nr_qps;
	bool has_notes;
	/* Incoming lanes, by QP number. */
	struct lane_list incoming[LANE_BUCKETS];

	struct ibx_channel_event *events;
	size_t first_event, nr_events, event_room;
	bool event_lost;
};

static inline bool uses_xrc(const struct ibx_endpoint *endpoint)
{
	return endpoint->attr.transport == IBX_TRANSPORT_XRC;
}

/* event.c */
void endpoint_report(struct ibx_endpoint *endpoint, struct ibx_channel_event event);
bool endpoint_has_events(const struct ibx_endpoint *endpoint);
void endpoint_forget_taken_events(struct ibx_endpoint *endpoint);
void endpoint_forget_peer(struct ibx_endpoint *endpoint, const struct ibx_peer *peer);
void endpoint_wake_at(struct ibx_endpoint *endpoint, int64_t when);

/* lane.c */
struct lane *lane_create(struct ibx_peer *peer, uint32_t index, bool outgoing);
struct lane *lane_open(struct ibx_peer *peer, uint32_t index);
int lane_add_qp(struct lane *lane);
void lane_halt(struct lane *lane);
void lane_close(struct lane *lane);
struct ibx_peer *peer_behind(struct ibx_endpoint *endpoint, uint32_t qp_num);

/* send.c */
int send_or_queue(struct ibx_peer *peer, uint32_t srq, const struct ibv_send_wr *wr, bool *queued);
int send_hello(struct ibx_peer *peer, const struct hello *hello);
int send_nudge(struct lane *lane);
int send_queued(struct ibx_peer *peer);
struct ibx_peer *send_completed(struct ibx_endpoint *endpoint, const struct ibv_wc *wc);
void send_flush(struct ibx_peer *peer);

/* hello.c */
void endpoint_repost_hello(struct ibx_endpoint *endpoint, uint64_t index);
int peer_take_hello(struct ibx_peer *peer, const struct hello *hello);
int peer_say_hello(struct ibx_peer *peer);

/* completion.c */
void endpoint_lose_device(struct ibx_endpoint *endpoint);
void endpoint_drain(struct ibx_endpoint *endpoint);

/* peer.c */
struct ibx_peer *peer_find(struct ibx_endpoint *endpoint, const union ip_address *address);
int peer_start(struct ibx_peer *peer);
int peer_learn(struct ibx_peer *peer, const struct offer *offer, bool from_reply);
void peer_fail(struct ibx_peer *peer, int error);
void peer_free(struct ibx_peer *peer);
void peer_free_if_unused(struct ibx_peer *peer);
void peer_advance(struct ibx_peer *peer);
void peer_keep_time(struct ibx_peer *peer, int64_t now);

/* connect.c */
void lanes_take_event(struct ibx_endpoint *endpoint, struct rdma_cm_event *event);

#endif
