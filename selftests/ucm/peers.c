// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Data over QPs that ucm has connected: to ourselves, to another namespace, and to rdma_cm. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sched.h>

#include "selftests/rig/common/cm.h"
#include "tools/common/device.h"

#define UCMATOSE_SERVICE_ID ((0x0106ULL << 16) + 7471)
#define UDADDY_SERVICE_ID ((0x0111ULL << 16) + 7174)
#define UDP_QKEY 0x01234567
#define MESSAGES 10
#define MESSAGE_SIZE 100

/* How rdma_cm's private data starts. */
struct ip_header {
	uint8_t version;
	uint8_t ip_version;
	uint16_t port;
	uint8_t source[16];
	uint8_t destination[16];
};

FIXTURE(peers)
{
	struct cm_link link;
	struct cm_qp near, far;
	struct ip_header header;
};

FIXTURE_SETUP(peers)
{
	cm_link_open_rxe(&self->link);
	self->header = (struct ip_header){ .ip_version = 4 << 4, .port = 1 };
	memcpy(self->header.source + 12, self->link.req.path.sgid.raw + 12, 4);
	memcpy(self->header.destination + 12, self->link.req.path.dgid.raw + 12, 4);
}

FIXTURE_TEARDOWN(peers)
{
	cm_link_close(&self->link);
}

CASE(peers, an_ordinary_user_moves_data)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };
	struct cm_link link;

	become_user(false);
	for (size_t i = 0; i < 2; i++) {
		cm_link_open_rxe(&link);
		link.req.path.packet_life_time = 18;
		cm_qp_create(&self->near, link.client_context, types[i]);
		cm_qp_create(&self->far, link.server_context, types[i]);
		cm_connect_qps(&link, &self->near, &self->far);
		cm_qp_check_transfer(&self->near, &self->far, 4000);
		cm_qp_check_transfer(&self->far, &self->near, 33);
		cm_link_close(&link);
	}
}

static int start(const char *program, const char *option)
{
	int pid = fork();

	if (!pid)
		_exit(shell("timeout 100 %s %s %s >/dev/null", program, option,
			    machine("RXE_ADDRESS")));
	if (!strcmp(option, "-b"))
		AWAIT(!shell("rdma resource show cm_id | grep -q LISTEN"));
	return pid;
}

static void move_messages(struct cm_qp *end, bool sending)
{
	for (int i = 0; i < MESSAGES; i++) {
		struct ibv_wc wc;

		if (sending)
			cm_qp_send(end, MESSAGE_SIZE);
		else
			cm_qp_receive(end);
		wc = cm_qp_complete(end);
		CHECK(sending || wc.byte_len == MESSAGE_SIZE);
	}
}

CASE(peers, our_client_and_ucmatose)
{
	struct cm_link *link = &self->link;
	int server = start("ucmatose", "-b");

	cm_qp_create(&self->near, link->client_context, IBV_QPT_RC);
	ibx_cm_init_terms(&link->req.terms, self->near.qp);
	link->req.path.packet_life_time = 18;
	link->req.service_id = UCMATOSE_SERVICE_ID;
	link->req.data = &self->header;
	link->req.data_length = sizeof(self->header);
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
	cm_expect(link->client, IBX_CM_REP_RECEIVED);
	ASSERT_EQ(0, ibx_cm_ready_qp(link->client, self->near.qp, &link->req.terms));
	/* It sends as soon as it is connected, and does not try again. */
	for (int i = 0; i < MESSAGES; i++)
		cm_qp_receive(&self->near);
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_RTU, NULL));

	for (int i = 0; i < MESSAGES; i++)
		EXPECT_EQ(MESSAGE_SIZE, cm_qp_complete(&self->near).byte_len);
	move_messages(&self->near, true);
	cm_expect(link->client, IBX_CM_DREQ_RECEIVED);
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_DREP, NULL));
	EXPECT_EQ(0, child_status(server));
}

static struct ibx_cm_id listen_as_rdma_cm(struct cm_link *link, uint64_t service_id)
{
	struct ibx_cm_id listener;

	CHECK(!ibx_cm_create_id(link->server_context, 0, &listener));
	CHECK(!ibx_cm_listen(listener, &service_id, 0));
	return listener;
}

CASE(peers, ucmatose_and_our_server)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_id listener = listen_as_rdma_cm(link, UCMATOSE_SERVICE_ID);
	int client = start("ucmatose", "-s");
	struct ibx_cm_event req = cm_expect(listener, IBX_CM_REQ_RECEIVED);

	EXPECT_EQ(0, memcmp(req.data + 20, self->header.destination, 16));
	cm_qp_create(&self->far, link->server_context, IBV_QPT_RC);
	ibx_cm_init_terms(&link->rep.terms, self->far.qp);
	ASSERT_EQ(0, ibx_cm_ready_qp(req.id, self->far.qp, &link->rep.terms));
	ASSERT_EQ(0, ibx_cm_send(req.id, IBX_CM_REP, &link->rep));
	cm_expect(req.id, IBX_CM_RTU_RECEIVED);

	move_messages(&self->far, true);
	move_messages(&self->far, false);
	ASSERT_EQ(0, ibx_cm_send(req.id, IBX_CM_DREQ, NULL));
	cm_expect(req.id, IBX_CM_DREP_RECEIVED);
	EXPECT_EQ(0, child_status(client));
}

static void ready_datagrams(struct cm_qp *end, struct ibv_context *context)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = UDP_QKEY };

	cm_qp_create(end, context, IBV_QPT_UD);
	CHECK(!ibv_modify_qp(end->qp, &attr,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	CHECK(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	CHECK(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	for (int i = 0; i < MESSAGES; i++)
		cm_qp_receive(end);
}

static void send_datagrams(struct cm_qp *end, uint32_t qp_num, uint32_t qkey)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer, MESSAGE_SIZE, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND_WITH_IMM,
		.imm_data = htobe32(end->qp->qp_num),
		.wr.ud = { NULL, qp_num, qkey },
	};
	struct ibv_gid_entry gid;
	struct ibv_port_attr port;
	struct ibv_ah_attr path;

	CHECK(!find_port(end->qp->context, &port, &gid));
	path = path_to_self(&port, &gid);
	wr.wr.ud.ah = ibv_create_ah(end->qp->pd, &path);
	for (int i = 0; i < MESSAGES; i++)
		CHECK(wr.wr.ud.ah && !ibv_post_send(end->qp, &wr, &bad));
}

CASE(peers, our_lookup_and_udaddy)
{
	struct cm_link *link = &self->link;
	int server = start("udaddy", "-b"), received = 0;
	struct ibx_cm_event rep;

	link->req.service_id = UDADDY_SERVICE_ID;
	link->req.data = &self->header;
	link->req.data_length = sizeof(self->header);
	link->req.code = 4000;
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_SIDR_REQ, &link->req));
	rep = cm_expect(link->client, IBX_CM_SIDR_REP_RECEIVED);
	ASSERT_EQ(IBX_CM_SIDR_SUCCESS, rep.code);
	EXPECT_EQ(UDP_QKEY, rep.qkey);

	ready_datagrams(&self->near, link->client_context);
	send_datagrams(&self->near, rep.terms.qp_num, rep.qkey);
	for (int i = 0; i < 2 * MESSAGES; i++)
		received += cm_qp_complete(&self->near).opcode == IBV_WC_RECV;
	EXPECT_EQ(MESSAGES, received);
	EXPECT_EQ(0, child_status(server));
}

CASE(peers, udaddy_and_our_answer)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_id listener = listen_as_rdma_cm(link, UDADDY_SERVICE_ID);
	int client = start("udaddy", "-s");
	struct ibx_cm_event req = cm_expect(listener, IBX_CM_SIDR_REQ_RECEIVED);
	struct ibv_wc wc;

	ready_datagrams(&self->far, link->server_context);
	link->rep.terms.qp_num = self->far.qp->qp_num;
	link->rep.qkey = UDP_QKEY;
	ASSERT_EQ(0, ibx_cm_send(req.id, IBX_CM_SIDR_REP, &link->rep));
	for (int i = 0; i < MESSAGES; i++)
		wc = cm_qp_complete(&self->far);
	send_datagrams(&self->far, wc.src_qp, UDP_QKEY);
	EXPECT_EQ(0, child_status(client));
}

CASE(peers, another_namespace_neither_sends_nor_hears)
{
	struct cm_link *link = &self->link;
	struct ibv_context *foreign;
	struct ibx_cm_path path;
	struct ibx_cm_id id;

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	foreign = open_device_named(machine("RXE"));
	ASSERT_EQ(0, ibx_cm_create_id(foreign, 0, &id));
	EXPECT_EQ(EADDRNOTAVAIL, ERROR_OF(ibx_cm_send(id, IBX_CM_REQ, &link->req)));
	EXPECT_EQ(EADDRNOTAVAIL,
		  ERROR_OF(ibx_cm_find_path(foreign, 0, NULL, &link->req.path.dgid, &path)));

	link->req.service_id = 0x4343;
	ASSERT_EQ(0, ibx_cm_listen(id, &link->req.service_id, 0));
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
	EXPECT_EQ(IBX_CM_REJ_INVALID_SERVICE_ID, cm_expect(link->client, IBX_CM_REJ_RECEIVED).code);
	link->req.code = 30000;
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_SIDR_REQ, &link->req));
	EXPECT_EQ(IBX_CM_SIDR_UNSUPPORTED, cm_expect(link->client, IBX_CM_SIDR_REP_RECEIVED).code);
	cm_expect_nothing(id, 0);
}

FIXTURE(namespaces)
{
	struct cm_qp near, far;
};

FIXTURE_SETUP(namespaces)
{
	need_disposable_machine();
	machine("RXE");
	CHECK(!shell(
		"ip netns add ibx_a && ip netns add ibx_b && ip link add ibx_a netns ibx_a type veth peer ibx_b netns ibx_b"));
	for (int i = 0; i < 2; i++)
		CHECK(!shell(
			"n=ibx_%c; ip -n $n address add 203.0.113.%d/24 dev $n && ip -n $n link set $n up",
			'a' + i, 1 + i));
}

FIXTURE_TEARDOWN_PARENT(namespaces)
{
	shell("for n in ibx_a ibx_b; do nsenter --net=/run/netns/$n rdma link delete $n; ip netns delete $n; done 2>/dev/null");
}

static struct ibv_context *open_in_namespace(const char *name, struct ibx_cm_id *id)
{
	struct ibv_context *context;
	char path[32];

	snprintf(path, sizeof(path), "/run/netns/%s", name);
	CHECK(!setns(open(path, O_RDONLY), CLONE_NEWNET));
	/* Only an rxe that knows of namespaces has a socket in this one. */
	if (shell("rdma link add %s type rxe netdev %s 2>/dev/null && grep -qi ':12b7 ' /proc/net/udp",
		  name, name))
		skip_test("an rxe that works in any network namespace");
	context = open_device_named(name);
	CHECK(!ibx_cm_create_id(context, 0, id));
	return context;
}

CASE(namespaces, data_across_two_namespaces)
{
	struct cm_link link = { .req.service_id = 0x4444 };
	union ibv_gid far = gid_of_address("203.0.113.2"), nobody = gid_of_address("203.0.113.9");
	struct ibx_cm_path path;

	link.server_context = open_in_namespace("ibx_b", &link.listener);
	cm_qp_create(&self->far, link.server_context, IBV_QPT_RC);
	link.client_context = open_in_namespace("ibx_a", &link.client);
	cm_qp_create(&self->near, link.client_context, IBV_QPT_RC);

	ASSERT_EQ(0, ibx_cm_listen(link.listener, &link.req.service_id, 0));
	AWAIT(!ibx_cm_find_path(link.client_context, 0, NULL, &far, &link.req.path));
	cm_connect_qps(&link, &self->near, &self->far);
	cm_qp_check_transfer(&self->near, &self->far, 4000);
	cm_qp_check_transfer(&self->far, &self->near, 4000);
	EXPECT_EQ(EHOSTUNREACH,
		  ERROR_OF(ibx_cm_find_path(link.client_context, 0, NULL, &nobody, &path)));
	cm_link_close(&link);
}

TEST_HARNESS_MAIN
