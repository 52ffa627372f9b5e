// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Channels between endpoints. xrc.sh and no_srq.sh run these again, on other kinds of device. */
#include <arpa/inet.h>
#include <kselftest_harness.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "selftests/rig/common/channel.h"
#include "selftests/rig/common/lan.h"
#include "selftests/rig/common/rig.h"

static const char *device, *address;
static bool xrc;

FIXTURE(channels)
{
	bool unused;
};

ON_BOTH_DRIVERS(channels);

FIXTURE_SETUP(channels)
{
	bool is_rxe = !strcmp(variant->driver, "RXE");

	device = machine(variant->driver);
	address = machine(is_rxe ? "RXE_ADDRESS" : "SIW_ADDRESS");
	xrc = getenv("IBX_TEST_XRC_LAYER");
	become_user(false);
}

FIXTURE_TEARDOWN(channels)
{
}

static struct node *open_with(struct ibx_endpoint_attr attr, int srqs, int depth)
{
	struct node *node = node_open(device, address, 0, attr);

	node_add_srqs(node, srqs, depth);
	return node;
}

static int fork_peer(void)
{
	int pid = fork();

	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

CASE(channels, the_first_send_starts_the_channel_and_the_hello_brings_all_srqs)
{
	struct node *a = open_with((struct ibx_endpoint_attr){ .max_sends_each = 5,
							       .greeting = "from a",
							       .greeting_length = 7 },
				   200, 1);
	struct node *b = open_with((struct ibx_endpoint_attr){}, 2, 8);
	struct ibx_peer *peer = node_peer(a, &b->address);
	struct ibx_peer_attr seen;

	EXPECT_EQ(xrc ? IBX_TRANSPORT_XRC : IBX_TRANSPORT_RC, node_info(a).transport);
	EXPECT_EQ(0, node_info(a).nr_qps);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, node_send(a, peer, 1, i));
	ASSERT_EQ(0, node_send(a, peer, 2, 0));
	EXPECT_EQ(ENOMEM, node_send(a, peer, 1, 4));
	/* A channel is up only once all the parts of the hello have come. */
	RUN_UNTIL(a, b, b->ups || b->received);
	ASSERT_EQ(0, ibx_query_peer(b->last_peer, &seen, sizeof(seen)));
	EXPECT_TRUE(!b->ups || seen.nr_srqs == 200);
	for (int i = 0; i < 4; i++) {
		RUN_UNTIL(a, b, b->received > i);
		ASSERT_EQ(i, b->last.number);
	}
	RUN_UNTIL(a, b, a->sent == 4 && a->flushed == 1 && b->ups);
	EXPECT_EQ(ERANGE, node_send(a, peer, 2, 0));

	peer = node_peer(b, &a->address);
	EXPECT_TRUE(peer == b->last_peer);
	ASSERT_EQ(0, ibx_query_peer(peer, &seen, sizeof(seen)));
	EXPECT_EQ(200, seen.nr_srqs);
	EXPECT_STREQ("from a", (char *)seen.greeting);
	ASSERT_EQ(0, node_send(b, peer, 199, 7));
	RUN_UNTIL(a, b, a->received);
	EXPECT_EQ(xrc ? 2 : 4, node_info(a).nr_qps);

	/* One that comes later is announced too. */
	node_add_srqs(a, 1, 1);
	RUN_UNTIL(a, b, !node_send(b, peer, 200, 8));
	RUN_UNTIL(a, b, a->received == 2);
	EXPECT_EQ(0, a->downs + b->downs);
	ibx_destroy_endpoint(a->endpoint);
	RUN_UNTIL(b, NULL, b->downs);
	ibx_destroy_endpoint(b->endpoint);
}

static struct ibx_channel_event_ex next_work(struct node *node, struct node *other)
{
	struct ibx_channel_event_ex event;

	AWAIT((node_step(other, 0),
	       ibx_endpoint_poll_ex(node->endpoint, &event, sizeof(event), 1, 0) == 1) &&
	      event.event.type <= IBX_CHANNEL_RECEIVED);
	return event;
}

CASE(channels, events_give_the_srq_the_opcode_and_the_callers_pointer)
{
	struct node *a = open_with((struct ibx_endpoint_attr){}, 3, 4);
	struct node *b = open_with((struct ibx_endpoint_attr){}, 3, 4);
	struct ibx_peer *peer = node_peer(a, &b->address);
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED };
	struct ibx_channel_event_ex event;

	ibx_peer_set_context(peer, b);
	EXPECT_TRUE(ibx_peer_context(peer) == b);
	ASSERT_EQ(0, node_send(a, peer, 2, 0));
	event = next_work(a, b);
	EXPECT_TRUE(event.srq == 2 && event.opcode == IBV_WC_SEND && event.peer_context == b);
	ASSERT_EQ(0, node_send(b, node_peer(b, &a->address), 1, 0));
	event = next_work(a, b);
	EXPECT_TRUE(event.srq == 1 && event.opcode == IBV_WC_RECV && event.peer_context == b);

	/* Its event is queued by the close, and must not name what that frees. */
	ASSERT_EQ(0, ibx_peer_send(peer, 0, &write, NULL));
	ibx_close_peer(peer);
	event = next_work(a, b);
	EXPECT_TRUE(event.srq == 0 && event.opcode == IBV_WC_RDMA_WRITE);
	EXPECT_TRUE(!event.event.peer && !event.peer_context);
	ibx_destroy_endpoint(a->endpoint);
	ibx_destroy_endpoint(b->endpoint);
}

CASE(channels, refusals_say_why)
{
	struct node *a = open_with((struct ibx_endpoint_attr){}, 1, 1),
		    *full = open_with((struct ibx_endpoint_attr){ .max_peers = 1 }, 1, 1);
	struct ibx_endpoint_attr attr = { .pd = a->mr->pd, .transport = IBX_TRANSPORT_XRC };
	struct sockaddr_storage nobody = a->address;

	((struct sockaddr_in *)&nobody)->sin_port = htons(9);
	ASSERT_EQ(0, node_send(a, node_peer(a, &nobody), 0, 0));
	RUN_UNTIL(a, NULL, a->downs);
	EXPECT_TRUE(a->flushed == 1 && a->error == ECONNREFUSED);

	node_peer(full, &nobody);
	ASSERT_EQ(0, node_send(a, node_peer(a, &full->address), 0, 0));
	RUN_UNTIL(a, full, a->downs == 2);
	EXPECT_EQ(EUSERS, a->error);
	EXPECT_EQ(ENOSPC, ERROR_OF(ibx_endpoint_add_srq(a->endpoint, 16384, 1)));

	((struct sockaddr_in *)&nobody)->sin_port = 0;
	attr.address = (struct sockaddr *)&nobody;
	EXPECT_EQ(xrc ? 0 : EOPNOTSUPP, NULL_ERROR_OF(ibx_create_endpoint(&attr, sizeof(attr))));
	attr.transport = IBX_TRANSPORT_RC;
	attr.keepalive_ms = 9;
	EXPECT_EQ(EINVAL, NULL_ERROR_OF(ibx_create_endpoint(&attr, sizeof(attr))));
	attr.keepalive_ms = 10;
	attr.max_sends_each = 1 << 20;
	EXPECT_EQ(EINVAL, NULL_ERROR_OF(ibx_create_endpoint(&attr, sizeof(attr))));
	attr.max_sends_each = 0;
	((struct sockaddr_in *)&nobody)->sin_addr.s_addr = INADDR_ANY;
	EXPECT_EQ(EXDEV, NULL_ERROR_OF(ibx_create_endpoint(&attr, sizeof(attr))));
	if (xrc) {
		struct node *rc = open_with(
			(struct ibx_endpoint_attr){ .transport = IBX_TRANSPORT_RC }, 1, 1);
		struct node *insistent = open_with(
			(struct ibx_endpoint_attr){ .transport = IBX_TRANSPORT_XRC }, 1, 1);

		ASSERT_EQ(0, node_send(insistent, node_peer(insistent, &rc->address), 0, 0));
		RUN_UNTIL(insistent, rc, insistent->downs);
		EXPECT_EQ(EPROTONOSUPPORT, insistent->error);
	}
}

#define PEERS 8
#define SRQS 2
#define EACH 10

struct meeting {
	struct sockaddr_storage addresses[PEERS];
	atomic_int arrived, finished;
};

static void talk_to_all(struct meeting *meeting, uint32_t name)
{
	struct node *node = open_with((struct ibx_endpoint_attr){}, SRQS, PEERS * EACH);
	const int total = (PEERS - 1) * SRQS * EACH;
	uint32_t next[PEERS][SRQS] = {};

	node->name = name;
	meeting->addresses[name] = node->address;
	meeting->arrived++;
	AWAIT(meeting->arrived == PEERS);
	for (int i = 0; i < PEERS * SRQS * EACH; i++)
		if ((uint32_t)i % PEERS != name)
			CHECK(!node_send(node, node_peer(node, &meeting->addresses[i % PEERS]),
					 i / PEERS % SRQS, i / PEERS / SRQS));

	while (node->received < total || node->sent < total) {
		int before = node->received;

		CHECK(node_step(node, 120000) && !node->downs);
		if (node->received == before)
			continue;
		CHECK(node->last.number == next[node->last.from][node->last.srq]++);
		CHECK(node->last_peer == node_peer(node, &meeting->addresses[node->last.from]));
	}
	CHECK(node_info(node).nr_qps == 2 * (PEERS - 1) * (xrc ? 1 : 1 + SRQS));
	meeting->finished++;
	RUN_UNTIL(node, NULL, meeting->finished == PEERS);
	_exit(0);
}

CASE(channels, eight_peers_all_to_all)
{
	struct meeting *meeting = shared_memory(sizeof(*meeting));
	int pids[PEERS];

	for (int i = 0; i < PEERS; i++) {
		pids[i] = fork_peer();
		if (!pids[i])
			talk_to_all(meeting, i);
	}
	for (int i = 0; i < PEERS; i++)
		ASSERT_EQ(0, child_status(pids[i]));
}

#define FIXED_PORT 7878

/* It is forked early, since the layer's threads do not survive a fork, and waits to be let go. */
static int fork_held_peer(void (*life)(struct sockaddr_storage *parent),
			  struct sockaddr_storage *parent)
{
	int pid = fork_peer(), status;

	if (!pid) {
		raise(SIGSTOP);
		life(parent);
	}
	CHECK(waitpid(pid, &status, WUNTRACED) == pid);
	return pid;
}

static void receive_forever(struct sockaddr_storage *parent)
{
	struct node *node = node_open(device, address, FIXED_PORT,
				      (struct ibx_endpoint_attr){ .keepalive_ms = 200 });

	node_add_srqs(node, 1, 8);
	*parent = node->address;
	for (;;)
		node_step(node, -1);
}

CASE(channels, a_peer_that_stops_or_restarts_is_reported_and_reconnected)
{
	struct sockaddr_storage *theirs = shared_memory(sizeof(*theirs));
	int pids[] = { fork_held_peer(receive_forever, theirs),
		       fork_held_peer(receive_forever, theirs) };
	struct node *node = open_with((struct ibx_endpoint_attr){ .keepalive_ms = 200 }, 1, 1);

	for (int i = 0; i < 2; i++) {
		int sent = node->sent, downs;

		theirs->ss_family = 0;
		kill(pids[i], SIGCONT);
		AWAIT(theirs->ss_family);
		/* A keep-alive this short can also expire by itself, under emulation. */
		while (node->sent == sent) {
			int ended = node->sent + node->flushed;

			ASSERT_EQ(0, node_send(node, node_peer(node, theirs), 0, i));
			RUN_UNTIL(node, NULL, node->sent + node->flushed > ended);
		}

		/* Its device still acknowledges everything. */
		kill(pids[i], SIGSTOP);
		downs = node->downs;
		RUN_UNTIL(node, NULL, node->downs > downs || !node_info(node).nr_qps);
		kill(pids[i], SIGKILL);
		child_status(pids[i]);
	}
	EXPECT_TRUE(node->ups >= 2 && node->downs >= 1);
	EXPECT_TRUE(node->error == ETIMEDOUT || node->error == ECONNRESET);
	EXPECT_EQ(0, node_info(node).nr_qps);
}

/* The busy one always has an event to take, and the patient one would speak once an hour. */
CASE(channels, a_busy_and_patient_peer_keeps_alive_for_an_impatient_one)
{
	struct node *impatient =
		open_with((struct ibx_endpoint_attr){ .keepalive_ms = 1000 }, 1, 1);
	struct node *busy = open_with((struct ibx_endpoint_attr){ .keepalive_ms = 3600000 }, 1, 60);

	for (int i = 0; i < 60; i++)
		ASSERT_EQ(0, node_send(impatient, node_peer(impatient, &busy->address), 0, i));
	RUN_UNTIL(impatient, busy, busy->received);
	while (busy->received < 60 && !impatient->downs) {
		usleep(100000);
		node_step(busy, 0);
		while (node_step(impatient, 0))
			continue;
	}
	EXPECT_EQ(0, impatient->downs + busy->downs);
	EXPECT_EQ(59, busy->last.number);
}

static void start_and_stall(struct sockaddr_storage *parent)
{
	struct node *node = open_with((struct ibx_endpoint_attr){}, 1, 1);

	CHECK(!node_send(node, node_peer(node, parent), 0, 0));
	while (!node_info(node).nr_qps)
		node_step(node, 0);
	pause();
}

CASE(channels, a_peer_killed_halfway_leaves_nothing)
{
	struct sockaddr_storage *ours = shared_memory(sizeof(*ours));
	int pid = fork_held_peer(start_and_stall, ours);
	struct node *node = open_with((struct ibx_endpoint_attr){}, 1, 1);

	*ours = node->address;
	kill(pid, SIGCONT);
	RUN_UNTIL(node, NULL, node_info(node).nr_qps);
	kill(pid, SIGKILL);
	child_status(pid);
	RUN_UNTIL(node, NULL, !node_info(node).nr_peers);
	EXPECT_EQ(0, node_info(node).nr_qps);
	EXPECT_EQ(0, node->ups + node->downs + node->received);
	EXPECT_EQ(0, shell("[ $(rdma resource show cm_id | grep -c 'pid %d ') = 1 ]", getpid()));
}

/* A peer that is written from the wire format, and not with the library's code. */
struct impostor {
	struct node *victim;
	struct ibx_ep *listener;
	uint32_t hello[100];
	size_t size;
	uint64_t session;
};

static struct ibx_ep *plain_ep(struct ibv_pd *pd, int flags, uint16_t port)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 64, NULL, NULL, 0);
	struct ibx_hints hints = { .flags = flags, .pd = pd };
	struct rdma_addrinfo *found;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	CHECK(!ibx_getaddrinfo(address, service, &hints, &found));
	return ibx_create_ep(found, pd,
			     &(struct ibv_qp_init_attr){
				     .send_cq = cq, .recv_cq = cq, .cap = { 2, 8, 1, 1, 0 } });
}

static void *impose(void *data)
{
	struct impostor *self = data;
	struct ibv_pd *pd = self->victim->mr->pd;
	struct ibv_mr *mr = ibv_reg_mr(pd, self, sizeof(*self), 0);
	uint32_t offer[14] = { htonl(0x49425801),
			       htonl((xrc ? 1 : 2) << 24 |
				     ntohs(rdma_get_src_port(self->listener->id))),
			       0,
			       htonl(++self->session),
			       ~0U,
			       ~0U };
	struct rdma_conn_param param = { offer, sizeof(offer), .retry_count = 7,
					 .rnr_retry_count = 7 };
	struct ibv_sge sge = { (uintptr_t)self->hello, self->size, mr->lkey };
	struct ibv_sge room = { (uintptr_t)self->victim->in, 256, self->victim->mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = xrc ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND };
	struct ibx_ep *out = plain_ep(
			      pd, 0,
			      ntohs(((struct sockaddr_in *)&self->victim->address)->sin_port)),
		      *in;
	struct ibv_recv_wr *bad_recv, recv = { .sg_list = &room, .num_sge = 1 };

	CHECK(!ibx_connect(out, &param));
	memcpy(&wr.imm_data, (const uint8_t *)out->id->event->param.conn.private_data + 16, 4);
	in = ibx_get_request(self->listener);
	for (int i = 0; i < 8; i++)
		CHECK(in && !ibv_post_recv(in->qp, &recv, &bad_recv));
	CHECK(!ibx_accept(in, &param) && !ibv_post_send(out->qp, &wr, &bad));
	return NULL;
}

CASE(channels, a_malformed_or_oversized_hello_is_refused)
{
	static const struct {
		uint32_t words[7];
		size_t size;
		int error;
	} cases[] = {
		{ { 0x49425802, 1, 0, 1, 0, 0, 5 }, 28, EPROTO },
		{ { 0x49425801, 1, 0, 1 }, 12, EPROTO },
		{ { 0x49425801, 9, 0, 2, 0, 0, 5 }, 28, EPROTO },
		{ { 0x49425801, 65537, 0, 1, 0, 0, 5 }, 28, EPROTO },
		{ { 0x49425801, 9, 8, 1, 0, 0, 5 }, 28, EPROTO },
		{ { 0x49425801, 1, 0, 1, 77, 0, 5 }, 28, EPROTO },
		{ { 0x49425801, 94, 0, 94 }, 400, 0 },
	};
	static struct impostor impostor;
	struct node *node = open_with((struct ibx_endpoint_attr){}, 1, 1);
	struct sockaddr_storage theirs = node->address;
	pthread_t thread;

	impostor.victim = node;
	impostor.listener = plain_ep(node->mr->pd, RAI_PASSIVE, 0);
	((struct sockaddr_in *)&theirs)->sin_port = rdma_get_src_port(impostor.listener->id);
	node_peer(node, &theirs);

	/* The last round is well formed, which shows that the others failed for their flaws. */
	for (int i = 0; i <= 7; i++) {
		for (int word = 0; word < 7; word++)
			impostor.hello[word] = htonl(cases[i % 7].words[word]);
		if (i == 7)
			impostor.hello[0] = htonl(0x49425801);
		/* Without SRQs, an endpoint takes only peers that say that they can ask. */
		impostor.hello[5] = htonl(!!getenv("IBX_TEST_NO_SRQ"));
		impostor.size = cases[i % 7].size;
		ASSERT_EQ(0, pthread_create(&thread, NULL, impose, &impostor));
		RUN_UNTIL(node, NULL, node->downs + node->ups > i);
		pthread_join(thread, NULL);
		ASSERT_EQ(i == 7, node->ups);
		/* siw drops the connection before the completion is read. */
		ASSERT_TRUE(i == 7 || ((!cases[i].error || node->error == cases[i].error) &&
				       !node_info(node).nr_qps));
	}
}

struct neighbour {
	atomic_uint srq_num, received;
};

CASE(channels, one_target_reaches_another_process_only_on_xrc)
{
	struct ibx_endpoint_attr attr = { .domain_path = "/tmp/ibx_domain" };
	struct neighbour *neighbour = shared_memory(sizeof(*neighbour));
	struct node *a, *b;

	if (xrc && !fork_peer()) {
		struct node *node = node_open(device, NULL, 0, attr);
		uint32_t number;

		node_add_srqs(node, 1, 4);
		CHECK(!ibv_get_srq_num(ibx_endpoint_srq(node->endpoint, 0), &number));
		neighbour->srq_num = number;
		RUN_UNTIL(node, NULL, node->received);
		neighbour->received = node->last.number;
		pause();
	}
	a = open_with((struct ibx_endpoint_attr){}, 1, 1);
	if (!xrc) {
		EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_endpoint_adopt_srq(a->endpoint, 5)));
		return;
	}

	b = open_with(attr, 1, 1);
	AWAIT(neighbour->srq_num);
	ASSERT_EQ(1, ibx_endpoint_adopt_srq(b->endpoint, neighbour->srq_num));
	ASSERT_EQ(0, node_send(a, node_peer(a, &b->address), 1, 41) |
			     node_send(a, node_peer(a, &b->address), 0, 42));
	RUN_UNTIL(a, b, b->received && neighbour->received);
	EXPECT_TRUE(neighbour->received == 41 && b->last.number == 42 && b->received == 1);
	EXPECT_EQ(2, node_info(b).nr_qps);
}

FIXTURE(lossy)
{
	bool unused;
};

ON_BOTH_DRIVERS(lossy);

FIXTURE_SETUP(lossy)
{
	lan_up(variant->driver);
	xrc = getenv("IBX_TEST_XRC_LAYER");
}

FIXTURE_TEARDOWN_PARENT(lossy)
{
	lan_down();
}

static int count_descriptors(void)
{
	return shell("exit $(ls /proc/%d/fd | wc -l)", getpid());
}

CASE(lossy, both_send_first_at_the_same_moment)
{
	struct node *a = node_open("lan2", "10.77.0.2", 0, (struct ibx_endpoint_attr){});
	struct node *b = node_open("lan3", "10.77.0.3", 0, (struct ibx_endpoint_attr){});
	int rounds = is_brief() ? 10 : 1000, descriptors = 0;
	int last_lossy_round = is_brief() ? 2 : 4;

	node_add_srqs(a, 1, 2);
	node_add_srqs(b, 1, 2);
	for (int round = 1; round <= rounds; round++) {
		struct ibx_peer *to_b = node_peer(a, &b->address),
				*to_a = node_peer(b, &a->address);

		ASSERT_EQ(0, node_send(a, to_b, 0, round) | node_send(b, to_a, 0, round));
		/* The losses hit the first requests, and then what comes after one QP and after three. */
		if (round >= 2 && round <= last_lossy_round) {
			RUN_UNTIL(a, b,
				  node_info(a).nr_qps + node_info(b).nr_qps >= (round - 2) * 2U ||
					  a->sent == round);
			lan_black_out();
		}
		RUN_UNTIL(a, b,
			  a->downs || b->downs ||
				  a->received + b->received + a->sent + b->sent == 4 * round);
		if (a->error || b->error)
			TH_LOG("The channel went down in round %d", round);
		ASSERT_EQ(0, a->error | b->error);
		ASSERT_TRUE(a->last.number == (uint32_t)round && b->last.number == (uint32_t)round);
		ASSERT_TRUE(node_info(a).nr_qps == (xrc ? 2 : 4) &&
			    node_info(b).nr_qps == (xrc ? 2 : 4));
		ibx_close_peer(to_b);
		ibx_close_peer(to_a);
		descriptors = descriptors ?: count_descriptors();
		if (round <= last_lossy_round)
			AWAIT(shell("tc qdisc | grep -q netem"));
	}
	EXPECT_GT(lan_packets_lost(), 0);
	EXPECT_EQ(descriptors, count_descriptors());
	EXPECT_EQ(0, shell("[ $(rdma resource show cm_id | grep -c 'pid %d ') = 2 ]", getpid()));
	/* The layer keeps QPs of its own. */
	if (!xrc)
		EXPECT_EQ(
			0,
			shell("qps=$(rdma resource show qp link lan2/1) && ! echo $qps | grep pid"));
}

/* Not on siw: if uverbs is told before rdma_cm, it waits there and nobody hears. */
FIXTURE(removal)
{
	bool unused;
};

FIXTURE_SETUP(removal)
{
	lan_up("RXE");
}

FIXTURE_TEARDOWN_PARENT(removal)
{
	lan_down();
}

CASE(removal, an_idle_endpoint_hears_that_its_device_has_gone)
{
	struct node *node = node_open("lan2", "10.77.0.2", 0, (struct ibx_endpoint_attr){});
	struct ibx_channel_event event;

	/* On most kernels the removal waits for this process to end. */
	if (!fork()) {
		close_range(3, ~0U, 0);
		execlp("rdma", "rdma", "link", "delete", "lan2", NULL);
		_exit(127);
	}
	EXPECT_EQ(ENODEV, ERROR_OF(ibx_endpoint_poll(node->endpoint, &event, 1, 60000)));
	ibx_destroy_endpoint(node->endpoint);
}

TEST_HARNESS_MAIN
