// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/share.h"
#include "tools/common/device.h"

#define ALL_ACCESS                                                                   \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

static void await_readable(int fd)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	CHECK(poll(&watch, 1, 60000) == 1);
}

void far_listen(struct far_end *far, const char *address)
{
	*far = (struct far_end){ .channel = rdma_create_event_channel(),
				 .address.sin_family = AF_INET };
	CHECK(far->channel && inet_pton(AF_INET, address, &far->address.sin_addr) == 1);
	CHECK(!rdma_create_id(far->channel, &far->listener, NULL, RDMA_PS_TCP));
	CHECK(!rdma_bind_addr(far->listener, (struct sockaddr *)&far->address));
	CHECK(!rdma_listen(far->listener, 16));
	far->address.sin_port = rdma_get_src_port(far->listener);

	far->pd = ibv_alloc_pd(far->listener->verbs);
	far->cq = ibv_create_cq(far->listener->verbs, 2 * SHARE_DEPTH, NULL, NULL, 0);
	far->bytes = shared_memory(SHARE_SIZE);
	CHECK(far->pd && far->cq);
	far->mr = ibv_reg_mr(far->pd, far->bytes, SHARE_SIZE, ALL_ACCESS);
	CHECK(far->mr);
}

const char *far_expect(struct far_end *far, enum rdma_cm_event_type type)
{
	static char data[32];
	struct rdma_cm_event *event;

	await_readable(far->channel->fd);
	CHECK(!rdma_get_cm_event(far->channel, &event));
	if (event->event != type)
		fprintf(stderr, "# the far end got %s\n", rdma_event_str(event->event));
	CHECK(event->event == type);
	snprintf(data, sizeof(data), "%.*s", event->param.conn.private_data_len,
		 (const char *)event->param.conn.private_data ?: "");
	far->id = event->id;
	rdma_ack_cm_event(event);
	return data;
}

static struct rdma_conn_param add_qp(struct far_end *far, const char *data)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = far->cq,
		.recv_cq = far->cq,
		.cap = { SHARE_DEPTH, SHARE_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	CHECK(!rdma_create_qp(far->id, far->pd, &attr));
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = data ? strlen(data) + 1 : 0,
		.responder_resources = 16,
		.initiator_depth = 16,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
}

void far_accept(struct far_end *far, const char *data)
{
	struct rdma_conn_param param = add_qp(far, data);

	CHECK(!rdma_accept(far->id, &param));
}

void far_connect(struct far_end *far, uint16_t port, const char *data)
{
	struct sockaddr_in address = far->address;
	struct rdma_conn_param param;

	address.sin_port = htons(port);
	CHECK(!rdma_create_id(far->channel, &far->id, NULL, RDMA_PS_TCP));
	CHECK(!rdma_resolve_addr(far->id, NULL, (struct sockaddr *)&address, 10000));
	far_expect(far, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_resolve_route(far->id, 10000));
	far_expect(far, RDMA_CM_EVENT_ROUTE_RESOLVED);
	param = add_qp(far, data);
	CHECK(!rdma_connect(far->id, &param));
}

void far_hang_up(struct rdma_cm_id *id)
{
	rdma_disconnect(id);
	rdma_destroy_qp(id);
	CHECK(!rdma_destroy_id(id));
}

void far_receive(struct far_end *far, uint64_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)far->bytes + offset, length, far->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = offset, .sg_list = &sge, .num_sge = 1 }, *bad;

	CHECK(!ibv_post_recv(far->id->qp, &wr, &bad));
}

void far_post(struct far_end *far, enum ibv_wr_opcode opcode, uint64_t offset, uint32_t length,
	      uint64_t remote_addr, uint32_t rkey)
{
	struct ibv_sge sge = { (uintptr_t)far->bytes + offset, length, far->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = opcode, .wr.rdma = { remote_addr, rkey }
	};

	CHECK(!ibv_post_send(far->id->qp, &wr, &bad));
}

struct ibv_wc far_complete(struct far_end *far)
{
	struct ibv_wc wc;

	for (int tries = 0; ibv_poll_cq(far->cq, 1, &wc) != 1; tries++) {
		CHECK(tries < 200000);
		usleep(200);
	}
	return wc;
}

void shared_prepare(struct shared *shared, const char *driver)
{
	char name[16];

	snprintf(name, sizeof(name), "%s_ADDRESS", driver);
	*shared = (struct shared){ .is_rxe = !strcmp(driver, "RXE"),
				   .context = open_device_named(machine(driver)) };
	far_listen(&shared->far, machine(name));
}

int shared_new_qp(struct shared *shared, int srq)
{
	struct ibx_qp_init_attr attr = {
		shared->cq, shared->cq, srq, SHARE_DEPTH, srq ? 0 : SHARE_DEPTH, 4
	};
	int qp = ibx_group_create_qp(shared->group, &attr, 0);

	CHECK(qp > 0);
	return qp;
}

void shared_create_objects(struct shared *shared)
{
	shared->group = shared->group ?: ibx_create_group(shared->context);
	CHECK(shared->group);
	shared->mr = ibx_group_alloc_buffer(shared->group, SHARE_SIZE, ALL_ACCESS, 'm');
	shared->cq = ibx_group_create_cq(shared->group, 2 * SHARE_DEPTH, 'c');
	CHECK(shared->mr > 0 && shared->cq > 0);
	shared->qp = shared_new_qp(shared, 0);
	shared->bytes = ibx_group_map_buffer(shared->group, shared->mr, NULL);
	CHECK(shared->bytes);
}

void shared_connect(struct shared *shared, int qp)
{
	CHECK(!ibx_group_connect(shared->group, qp, NULL, (struct sockaddr *)&shared->far.address,
				 "ping", 5));
	CHECK(!strcmp(far_expect(&shared->far, RDMA_CM_EVENT_CONNECT_REQUEST), "ping"));
	far_accept(&shared->far, "pong");
	far_expect(&shared->far, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(!ibx_group_await_qp(shared->group, qp, 60000));
}

void shared_open(struct shared *shared, const char *driver)
{
	shared_prepare(shared, driver);
	shared_create_objects(shared);
	shared_connect(shared, shared->qp);
}

struct ibx_object object_of(struct ibx_group *group, uint32_t id)
{
	struct ibx_object object;

	CHECK(!ibx_group_query(group, id, &object, sizeof(object)));
	return object;
}

int shared_post(struct shared *shared, enum ibv_wr_opcode opcode, struct ibx_sge sge,
		unsigned int flags)
{
	struct ibx_send_wr wr = {
		.wr_id = sge.offset,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = flags,
		.remote_addr = (uintptr_t)shared->far.bytes + sge.offset,
		.rkey = shared->far.mr->rkey,
	};

	return ERROR_OF(ibx_group_post_send(shared->group, shared->qp, &wr, NULL));
}

int shared_receive(struct shared *shared, uint32_t queue, struct ibx_sge sge)
{
	struct ibx_recv_wr wr = { .wr_id = sge.offset, .sg_list = &sge, .num_sge = 1 };

	return ERROR_OF(ibx_group_post_recv(shared->group, queue, &wr, NULL));
}

struct ibx_wc shared_complete(struct shared *shared)
{
	int fd = ibx_group_wait_fd(shared->group, shared->cq);
	struct ibx_wc wc;

	await_readable(fd);
	CHECK(ibx_group_poll_cq(shared->group, shared->cq, 1, &wc) == 1);
	close(fd);
	return wc;
}

struct ibx_group_event expect_event(struct ibx_group *group, enum ibx_group_event_type type)
{
	struct ibx_group_event event;

	do {
		await_readable(ibx_group_fd(group));
		CHECK(!ibx_group_get_event(group, &event));
	} while (event.type != type);
	return event;
}

void shared_check_write(struct shared *shared)
{
	random_bytes(shared->bytes, 1000);
	CHECK(!shared_post(shared, IBV_WR_RDMA_WRITE, (struct ibx_sge){ 0, 1000, shared->mr },
			   IBV_SEND_SIGNALED));
	CHECK(shared_complete(shared).status == IBV_WC_SUCCESS);
	AWAIT(!memcmp(shared->bytes, shared->far.bytes, 1000));
}

bool no_group_is_left(void)
{
	struct ibx_object object;

	return ERROR_OF(ibx_next_shared(0, 0, &object, sizeof(object))) == ENOENT;
}
