// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Channels between unlike devices: with XRC and without, and with SRQs and without. */
#include <kselftest_harness.h>
#include <libgen.h>

#include "selftests/rig/common/channel.h"
#include "selftests/rig/common/rig.h"

enum kind {
	/* Both take the default transport. */
	HAS_XRC,
	HAS_NO_SRQ,
	/* As a device without XRC would. */
	USES_RC,
};

FIXTURE(unlike)
{
	struct node *pooled;
};

FIXTURE_VARIANT(unlike)
{
	enum kind kind;
};

FIXTURE_VARIANT_ADD(unlike, xrc) VARIANT_IS(HAS_XRC);
FIXTURE_VARIANT_ADD(unlike, no_srq) VARIANT_IS(HAS_NO_SRQ);

static struct node *open_kind(enum kind kind, int srqs, int depth)
{
	struct ibx_endpoint_attr attr = {};
	struct node *node;

	if (kind != HAS_XRC)
		attr.transport = IBX_TRANSPORT_RC;
	if (kind == HAS_NO_SRQ)
		setenv("IBX_TEST_NO_SRQ", "1", 1);
	node = node_open(machine("RXE"), machine("RXE_ADDRESS"), 0, attr);
	node_add_srqs(node, srqs, depth);
	unsetenv("IBX_TEST_NO_SRQ");
	return node;
}

FIXTURE_SETUP(unlike)
{
	become_user(false);
	self->pooled = open_kind(variant->kind, 2, 1);
}

FIXTURE_TEARDOWN(unlike)
{
	ibx_destroy_endpoint(self->pooled->endpoint);
}

static void send_to(struct node *from, struct node *to, uint32_t srq, uint32_t number)
{
	CHECK(!node_send(from, node_peer(from, &to->address), srq, number));
}

static void check_exchange(struct node *first, struct node *second, bool at_once)
{
	send_to(first, second, 1, 11);
	if (!at_once)
		RUN_UNTIL(first, second, second->received || first->downs);
	send_to(second, first, 1, 22);
	RUN_UNTIL(first, second,
		  (first->received && second->received) || first->downs || second->downs);
	CHECK(!first->downs && !second->downs);
	CHECK(second->last.number == 11 && first->last.number == 22);
}

CASE(unlike, it_starts)
{
	check_exchange(self->pooled, open_kind(USES_RC, 2, 1), false);
}

CASE(unlike, the_other_starts)
{
	check_exchange(open_kind(USES_RC, 2, 1), self->pooled, false);
}

CASE(unlike, both_start_at_once_and_the_other_has_no_srqs)
{
	check_exchange(self->pooled, open_kind(HAS_NO_SRQ, 2, 1), true);
}

/* Each SRQ has one receive, so none may lie idle at either peer. */
CASE(unlike, two_peers_of_two_kinds_share_one_receive)
{
	struct node *senders[] = { open_kind(USES_RC, 1, 1), open_kind(variant->kind, 1, 1) };
	struct node *receiver = self->pooled;
	const int each = 12;
	uint32_t next[2][2] = {};

	for (int i = 0; i < 2 * each; i++) {
		senders[i % 2]->name = i % 2;
		send_to(senders[i % 2], receiver, i / 2 % 2, i / 4);
	}
	while (receiver->received < 2 * each) {
		int before = receiver->received;

		node_step(senders[0], 0);
		node_step(senders[1], 0);
		node_step(receiver, 1);
		ASSERT_EQ(0, receiver->downs + senders[0]->downs + senders[1]->downs);
		if (receiver->received == before)
			continue;
		ASSERT_EQ(next[receiver->last.from][receiver->last.srq], receiver->last.number);
		next[receiver->last.from][receiver->last.srq]++;
		ASSERT_EQ(node_peer(receiver, &senders[receiver->last.from]->address),
			  receiver->last_peer);
	}
	/* A peer that has XRC too keeps to it, with one QP each way. */
	if (variant->kind == HAS_XRC)
		EXPECT_EQ(2, node_info(senders[1]).nr_qps);
}

CASE(unlike, a_receive_that_a_dead_peer_was_granted_serves_the_next)
{
	struct node *first = open_kind(USES_RC, 2, 1), *second = open_kind(USES_RC, 1, 1);
	struct node *receiver = self->pooled;

	check_exchange(first, receiver, false);
	RUN_UNTIL(first, receiver, first->sent);
	while (node_step(first, 200) | node_step(receiver, 200))
		continue;

	/* The ask goes at once, but the sender never hears of the grant. */
	send_to(first, receiver, 1, 33);
	for (int i = 0; i < 10; i++)
		node_step(receiver, 50);
	ibx_destroy_endpoint(first->endpoint);
	RUN_UNTIL(receiver, NULL, receiver->downs);

	send_to(second, receiver, 1, 44);
	RUN_UNTIL(second, receiver, receiver->received == 2);
	EXPECT_EQ(44, receiver->last.number);
}

CASE(unlike, posting_follows_the_rules_of_an_srq)
{
	struct ibv_srq_init_attr size = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq *ours = ibx_endpoint_srq(self->pooled->endpoint, 0);
	struct ibv_srq *other = ibv_create_srq(self->pooled->mr->pd, &size);
	struct ibv_sge sges[2] = {};
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = 1 }, *bad = NULL;

	EXPECT_EQ(ENOMEM, ibv_post_srq_recv(ours, &wr, &bad));
	EXPECT_EQ(&wr, bad);
	/* The application's own SRQs on that context are still the provider's. */
	EXPECT_EQ(0, ibv_post_srq_recv(other, &wr, &bad));
	wr.num_sge = 2;
	EXPECT_EQ(EINVAL, ibv_post_srq_recv(ours, &wr, &bad));
}

/* The two layers have to be there from the start. */
__attribute__((constructor)) static void start_again_with_layers(__attribute__((unused)) int argc,
								 char **argv)
{
	char *here = dirname(strdup(argv[0])), *layers;

	if (getenv("LD_PRELOAD"))
		return;
	CHECK(asprintf(&layers, "%s/libquirks.so:%s/libxrclayer.so", here, here) > 0);
	setenv("LD_PRELOAD", layers, 1);
	CHECK(!execv(argv[0], argv));
}

TEST_HARNESS_MAIN
