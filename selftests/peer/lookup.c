// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibx_getaddrinfo(), and connecting on a PD that librdmacm does not own. */
#include <arpa/inet.h>
#include <kselftest_harness.h>
#include <net/if.h>
#include <netdb.h>
#include <pthread.h>

#include "selftests/rig/common/cm.h"
#include "selftests/rig/common/lan.h"
#include "selftests/rig/common/rig.h"
#include "tools/common/device.h"

FIXTURE(lookup)
{
	bool is_rxe;
	struct ibx_hints hints;
};

ON_BOTH_DRIVERS(lookup);

static struct ibv_pd *pd_on(const char *device)
{
	struct ibv_context *context = open_device_named(device);

	CHECK(context);
	return ibv_alloc_pd(context);
}

FIXTURE_SETUP(lookup)
{
	self->is_rxe = !strcmp(variant->driver, "RXE");
	lan_up(variant->driver);
	become_user(false);
}

FIXTURE_TEARDOWN_PARENT(lookup)
{
	shell("for n in extra twin; do rdma link delete $n; done 2>/dev/null; for n in vlan5 bond7 slave; do ip link delete $n; done 2>/dev/null");
	lan_down();
}

/* All results as "SOURCE>DESTINATION:PORT ...", or the errno's name. */
static const char *found(const char *node, struct ibx_hints hints)
{
	static char text[512];
	struct rdma_addrinfo *results;
	char *end = text;

	if (ibx_getaddrinfo(node, "77", &hints, &results))
		return strerrorname_np(errno);

	for (struct rdma_addrinfo *each = results; each; each = each->ai_next) {
		char host[64], port[8];

		CHECK(!getnameinfo(each->ai_src_addr, each->ai_src_len, host, sizeof(host), port,
				   sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV));
		if (each->ai_dst_addr) {
			end += sprintf(end, "%s>", host);
			CHECK(!getnameinfo(each->ai_dst_addr, each->ai_dst_len, host, sizeof(host),
					   port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV));
		}
		end += sprintf(end, "%s:%s%s", host, port, each->ai_next ? " " : "");
	}
	ibx_freeaddrinfo(results);
	return text;
}

struct side {
	struct ibx_ep *ep;
	struct cm_qp end;
};

static void open_side(struct side *side, const char *device, const char *node, int flags)
{
	struct ibx_hints hints = { .flags = flags, .pd = pd_on(device) };
	struct ibv_cq *cq = ibv_create_cq(hints.pd->context, 8, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 2, 2, 1, 1, 0 }, .sq_sig_all = 1
	};
	struct rdma_addrinfo *address;

	AWAIT(!ibx_getaddrinfo(node, "7777", &hints, &address));
	side->ep = ibx_create_ep(address, hints.pd, &attr);
	side->end.mr = ibv_reg_mr(hints.pd, side->end.buffer, sizeof(side->end.buffer),
				  IBV_ACCESS_LOCAL_WRITE);
	CHECK(side->ep && side->end.mr);
	CHECK(NULL_ERROR_OF(ibx_create_ep(address, pd_on("lan1"), &attr)) ==
	      (flags ? EADDRINUSE : EXDEV));
	side->end.qp = side->ep->qp;
	ibx_freeaddrinfo(address);
}

static void *accept_one(void *data)
{
	struct side *server = data;
	struct ibx_ep *ep = ibx_get_request(server->ep);

	CHECK(ep && !strcmp(ep->id->event->param.conn.private_data, "hi") && !ibx_accept(ep, NULL));
	server->end.qp = ep->qp;
	return ep;
}

/* From lan2 to lan3. */
static void check_data_flows(const char *node)
{
	struct rdma_conn_param param = {
		.private_data = "hi", .private_data_len = 3, .retry_count = 7, .rnr_retry_count = 7
	};
	static struct side client, server;
	pthread_t thread;
	void *accepted;

	open_side(&server, "lan3", node, RAI_PASSIVE);
	open_side(&client, "lan2", node, 0);
	CHECK(!pthread_create(&thread, NULL, accept_one, &server));
	CHECK(!ibx_connect(client.ep, &param) && !pthread_join(thread, &accepted));
	CHECK(!strcmp(client.ep->id->verbs->device->name, "lan2") &&
	      client.ep->id->verbs != client.ep->qp->context);
	for (int i = 0; i < 20; i++)
		cm_qp_check_transfer(&client.end, &server.end, 4000);
	cm_qp_check_transfer(&server.end, &client.end, 100);
	ibx_destroy_ep(client.ep);
	ibx_destroy_ep(accepted);
	ibx_destroy_ep(server.ep);
}

CASE(lookup, data_flows_over_the_pds_device_though_routing_prefers_another)
{
	struct ibx_hints hints = { .pd = pd_on("lan2") };
	long long before = lan_packets_sent(2);

	ASSERT_EQ(0, shell("ip route get 10.77.0.3 | grep -q 'dev lan1'"));
	check_data_flows("10.77.0.3");
	/* siw's TCP goes by the routing table, whichever device has the QP. */
	if (self->is_rxe)
		EXPECT_GE(lan_packets_sent(2) - before, 80);

	ASSERT_EQ(0, shell("ip route add 10.88.0.0/16 via 10.77.0.9 dev lan1"));
	EXPECT_STREQ("10.77.0.1>10.88.1.1:77",
		     found("10.88.1.1", (struct ibx_hints){ .pd = pd_on("lan1") }));
	EXPECT_STREQ("ENETUNREACH", found("10.88.1.1", hints));
	EXPECT_TRUE(strstr(ibx_peer_strerror(ENETUNREACH), "from this RDMA device"));
}

CASE(lookup, every_kind_of_hint)
{
	struct ibv_pd *pd = pd_on("lan2"), *other = pd_on("lan3");
	struct ibv_device *device = pd->context->device;
	__be64 guid = ibv_get_device_guid(device);

	EXPECT_STREQ("10.77.0.2>10.77.0.9:77",
		     found("10.77.0.9", (struct ibx_hints){ .device = device, .port = 1 }));
	EXPECT_STREQ("10.77.0.2>10.77.0.9:77",
		     found("::ffff:10.77.0.9", (struct ibx_hints){ .guid = guid }));
	EXPECT_STREQ("EADDRNOTAVAIL",
		     found("10.77.0.9", (struct ibx_hints){ .device = device, .port = 2 }));
	EXPECT_STREQ("ENODEV", found("10.77.0.9", (struct ibx_hints){ .guid = 1 }));
	EXPECT_STREQ("EINVAL",
		     found("10.77.0.9", (struct ibx_hints){ .pd = other, .device = device }));
	EXPECT_STREQ("EINVAL", found("10.77.0.9", (struct ibx_hints){ .pd = other, .guid = guid }));
	EXPECT_STREQ("ENXIO",
		     found("nowhere", (struct ibx_hints){ .flags = RAI_NUMERICHOST, .pd = pd }));
	EXPECT_STREQ("ENETUNREACH", found("127.0.0.1", (struct ibx_hints){ .pd = pd }));

	ASSERT_EQ(0, shell("ip address add 10.66.0.2/24 dev lan2"));
	AWAIT(!strcmp("10.77.0.2:77 10.66.0.2:77",
		      found(NULL, (struct ibx_hints){ RAI_PASSIVE, AF_INET, .pd = pd })));
	EXPECT_STREQ("10.66.0.2>10.66.0.9:77", found("10.66.0.9", (struct ibx_hints){ .pd = pd }));
	EXPECT_STREQ("10.66.0.2:77",
		     found("10.66.0.2", (struct ibx_hints){ RAI_PASSIVE, .pd = pd }));
	EXPECT_STREQ("EADDRNOTAVAIL",
		     found("10.77.0.1", (struct ibx_hints){ RAI_PASSIVE, .pd = pd }));

	/* rdma_cm gives a shared interface to its first device. */
	ASSERT_EQ(0, shell("rdma link add twin type %s netdev lan2", self->is_rxe ? "siw" : "rxe"));
	EXPECT_STREQ("EADDRNOTAVAIL",
		     found("10.77.0.9", (struct ibx_hints){ .pd = pd_on("twin") }));
}

CASE(lookup, ipv6_and_link_local)
{
	struct ibx_hints hints = { .pd = pd_on("lan2") };

	EXPECT_STREQ("EADDRNOTAVAIL", found("fd77::9", hints));
	ASSERT_EQ(
		0,
		shell("for n in 1 2; do ip address add fd77::$n/64 dev lan$n && ip address flush dev lan$n scope link && "
		      "ip address add fe80::$n/64 dev lan$n; done"));
	AWAIT(!strcmp("fd77::2>fd77::9:77", found("fd77::9", hints)));
	AWAIT(!strcmp("fe80::2%lan2>fe80::9%lan2:77", found("fe80::9", hints)));
	EXPECT_STREQ("fe80::2%lan2>fe80::9%lan2:77", found("fe80::9%lan2", hints));
	EXPECT_STREQ("EADDRNOTAVAIL", found("fe80::9%lan1", hints));
	ASSERT_EQ(0, shell("ip route add fd88::/64 via fd77::9 dev lan1"));
	EXPECT_STREQ("ENETUNREACH", found("fd88::1", hints));
	hints.flags = RAI_PASSIVE;
	EXPECT_STREQ("fd77::2:77 fe80::2%lan2:77", found("::", hints));
}

/* RoCE follows its interface's VLANs and bond. siw is put on them. */
CASE(lookup, vlans_and_bonds)
{
	const char *type = self->is_rxe ? "rxe" : "siw";
	struct ibx_hints hints;

	ASSERT_EQ(
		0,
		shell("modprobe -a 8021q bonding && ip link add bond7 type bond mode active-backup && "
		      "ip link add slave type dummy && ip link set slave master bond7 && ip link set bond7 up && "
		      "ip link add vlan5 up link lan2 type vlan id 5 && ip address add 10.5.0.2/24 dev vlan5 && "
		      "ip address add 10.7.0.2/24 dev bond7 && rdma link add extra type %s netdev %s",
		      type, self->is_rxe ? "slave" : "bond7"));
	ASSERT_TRUE(self->is_rxe || !shell("rdma link add twin type siw netdev vlan5"));

	hints = (struct ibx_hints){ .pd = pd_on("extra") };
	AWAIT(!strcmp("10.7.0.2>10.7.0.9:77", found("10.7.0.9", hints)));
	EXPECT_STREQ("ENETUNREACH", found("10.5.0.9", hints));
	/* Newer kernels give a VLAN to the siw of its parent, if that comes first. */
	hints.pd = pd_on("lan2");
	AWAIT(!strcmp("10.5.0.2>10.5.0.9:77", found("10.5.0.9", hints)) ||
	      (!self->is_rxe &&
	       !strcmp("10.5.0.2>10.5.0.9:77",
		       found("10.5.0.9", (struct ibx_hints){ .pd = pd_on("twin") }))));
}

FIXTURE(ipoib)
{
	bool unused;
};

FIXTURE_SETUP(ipoib)
{
	need_disposable_machine();
	machine("FABRIC");
	CHECK(!shell(
		"modprobe ib_ipoib && for n in 1 2; do ip address add 10.99.0.$n/24 dev ib$n; done"));
}

FIXTURE_TEARDOWN_PARENT(ipoib)
{
	shell("rmmod ib_ipoib");
}

/* The test fabric carries no IP, so its interfaces stay down. */
CASE(ipoib, addresses_by_device_and_by_guid)
{
	struct ibx_hints hints = { .flags = RAI_PASSIVE, .pd = pd_on("hca2") };

	EXPECT_STREQ("10.99.0.2:77", found(NULL, hints));
	EXPECT_STREQ("EADDRNOTAVAIL", found("10.99.0.1", hints));
	EXPECT_STREQ("10.99.0.1:77",
		     found(NULL,
			   (struct ibx_hints){ RAI_PASSIVE, .guid = htobe64(0x0200000000001001) }));
	hints.flags = 0;
	EXPECT_STREQ("ENETUNREACH", found("10.99.0.9", hints));
}

TEST_HARNESS_MAIN
