// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/cm.h"
#include "selftests/rig/common/fabric.h"
#include "tools/common/device.h"

union ibv_gid gid_of_address(const char *text)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	CHECK(inet_pton(AF_INET, text, gid.raw + 12) == 1 || inet_pton(AF_INET6, text, &gid) == 1);
	return gid;
}

/* The CM takes a QP number that it has seen before for a stale connection. */
struct ibx_cm_terms made_up_terms(void)
{
	static uint32_t count;
	struct ibx_cm_terms terms;

	ibx_cm_init_terms(&terms, NULL);
	terms.qp_num = 0x800000 | (getpid() & 0x7f) << 16 |
		       (__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) & 0xffff);
	return terms;
}

static void open_ends(struct cm_link *link, const char *client, const char *server)
{
	*link = (struct cm_link){
		.client_context = open_device_named(client),
		.server_context = open_device_named(server),
		.req = { .service_id = IBX_CM_ASSIGN_SERVICE_ID, .terms = made_up_terms() },
		.rep = { .terms = made_up_terms() },
	};
	CHECK(!ibx_cm_create_id(link->client_context, 1, &link->client));
	CHECK(!ibx_cm_create_id(link->server_context, 2, &link->listener));
	CHECK(!ibx_cm_listen(link->listener, &link->req.service_id, 0));
}

void cm_link_open_roce(struct cm_link *link, const char *device, const char *address)
{
	union ibv_gid gid = gid_of_address(address);

	open_ends(link, device, device);
	AWAIT(!ibx_cm_find_path(link->client_context, 0, NULL, &gid, &link->req.path));
	/* For a short time-wait. */
	link->req.path.packet_life_time = 10;
}

void cm_link_open_rxe(struct cm_link *link)
{
	cm_link_open_roce(link, machine("RXE"), machine("RXE_ADDRESS"));
}

void cm_link_open_fabric(struct cm_link *link)
{
	fabric_activate();
	open_ends(link, "hca1", "hca2");
	link->req.path = (struct ibx_cm_path){
		.sgid = gid_of_hca(1),
		.dgid = gid_of_hca(2),
		.slid = lid_of_hca(1),
		.dlid = lid_of_hca(2),
		.pkey = 0xffff,
		.mtu = IBV_MTU_2048,
		.packet_life_time = 10,
	};
}

void cm_link_close(struct cm_link *link)
{
	ibx_close_device(link->client_context);
	ibx_close_device(link->server_context);
}

struct ibx_cm_event cm_expect(struct ibx_cm_id id, enum ibx_cm_event_type type)
{
	struct ibx_cm_event event;

	CHECK(ibx_cm_get_events(id.fd, &event, 1, 60000) == 1);
	if (event.type != type)
		fprintf(stderr, "# got %s, code %u, for %s\n", ibx_cm_event_str(event.type),
			event.code, ibx_cm_event_str(type));
	CHECK(event.type == type);
	CHECK((event.listener.handle ?: event.id.handle) == id.handle);
	return event;
}

void cm_expect_nothing(struct ibx_cm_id id, int timeout_ms)
{
	struct pollfd watch = { .fd = id.fd, .events = POLLIN };

	CHECK(!poll(&watch, 1, timeout_ms));
}

void cm_await_readable(struct ibx_cm_id id)
{
	struct pollfd watch = { .fd = id.fd, .events = POLLIN };

	CHECK(poll(&watch, 1, 60000) == 1);
}

struct ibx_cm_event cm_request(struct cm_link *link)
{
	struct ibx_cm_event event;

	CHECK(!ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
	event = cm_expect(link->listener, IBX_CM_REQ_RECEIVED);
	link->server = event.id;
	return event;
}

void cm_reply(struct cm_link *link)
{
	cm_request(link);
	CHECK(!ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
	cm_expect(link->client, IBX_CM_REP_RECEIVED);
}

void cm_connect(struct cm_link *link)
{
	cm_reply(link);
	CHECK(!ibx_cm_send(link->client, IBX_CM_RTU, NULL));
	cm_expect(link->server, IBX_CM_RTU_RECEIVED);
}

void cm_qp_create(struct cm_qp *end, struct ibv_context *context, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr = { .cap = { 16, 16, 1, 1, 0 },
					 .qp_type = type,
					 .sq_sig_all = 1 };
	struct ibv_pd *pd = ibv_alloc_pd(context);

	CHECK(pd);
	end->mr = ibv_reg_mr(pd, end->buffer, sizeof(end->buffer), IBV_ACCESS_LOCAL_WRITE);
	attr.send_cq = ibv_create_cq(context, 32, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	CHECK(end->mr && attr.send_cq);
	end->qp = ibv_create_qp(pd, &attr);
	CHECK(end->qp);
}

void cm_qp_receive(struct cm_qp *end)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer, sizeof(end->buffer), end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK(!ibv_post_recv(end->qp, &wr, &bad));
}

void cm_qp_send(struct cm_qp *end, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer, length, end->mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;

	CHECK(!ibv_post_send(end->qp, &wr, &bad));
}

struct ibv_wc cm_qp_complete(struct cm_qp *end)
{
	struct ibv_wc wc;

	AWAIT(ibv_poll_cq(end->qp->send_cq, 1, &wc) == 1);
	CHECK(wc.status == IBV_WC_SUCCESS);
	return wc;
}

void cm_qp_check_transfer(struct cm_qp *from, struct cm_qp *to, uint32_t length)
{
	random_bytes(from->buffer, length);
	cm_qp_receive(to);
	cm_qp_send(from, length);
	cm_qp_complete(from);
	CHECK(cm_qp_complete(to).byte_len == length);
	CHECK(!memcmp(from->buffer, to->buffer, length));
}

void cm_connect_qps(struct cm_link *link, struct cm_qp *client, struct cm_qp *server)
{
	ibx_cm_init_terms(&link->req.terms, client->qp);
	ibx_cm_init_terms(&link->rep.terms, server->qp);
	cm_request(link);
	CHECK(!ibx_cm_ready_qp(link->server, server->qp, &link->rep.terms));
	CHECK(!ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
	cm_expect(link->client, IBX_CM_REP_RECEIVED);
	CHECK(!ibx_cm_ready_qp(link->client, client->qp, &link->req.terms));
	CHECK(!ibx_cm_send(link->client, IBX_CM_RTU, NULL));
	cm_expect(link->server, IBX_CM_RTU_RECEIVED);
}
