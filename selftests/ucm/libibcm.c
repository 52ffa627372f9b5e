// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A program of the old kind: libibcm alone, and a path record made by hand. */
#include <dlfcn.h>
#include <fcntl.h>
#include <kselftest_harness.h>
#include <pthread.h>

#include <infiniband/cm.h>

#include "selftests/rig/common/cm.h"
#include "tools/common/device.h"

FIXTURE(old)
{
	struct ib_cm_device *near, *far;
	struct ib_cm_id *client, *listener;
	struct ibv_sa_path_rec path;
	struct ib_cm_req_param req;
	struct cm_qp near_qp, far_qp;
};

FIXTURE_SETUP(old)
{
	struct ib_cm_attr_param attr;

	become_user(false);
	self->near = ib_cm_open_device(open_device_named(machine("RXE")));
	self->far = ib_cm_open_device(open_device_named(machine("RXE")));
	ASSERT_TRUE(self->near && self->far);
	ASSERT_EQ(0, ib_cm_create_id(self->near, &self->client, &self->near));
	ASSERT_EQ(0, ib_cm_create_id(self->far, &self->listener, &self->far));
	ASSERT_EQ(0, ib_cm_listen(self->listener, IB_CM_ASSIGN_SERVICE_ID, 0));
	ASSERT_EQ(0, ib_cm_attr_id(self->listener, &attr));

	cm_qp_create(&self->near_qp, self->near->device_context, IBV_QPT_RC);
	cm_qp_create(&self->far_qp, self->far->device_context, IBV_QPT_RC);
	self->path = (struct ibv_sa_path_rec){
		.sgid = gid_of_address(machine("RXE_ADDRESS")),
		.dgid = gid_of_address(machine("RXE_ADDRESS")),
		.pkey = 0xffff,
		.mtu = IBV_MTU_1024,
		.packet_life_time = 18,
	};
	self->req = (struct ib_cm_req_param){
		.primary_path = &self->path,
		.service_id = attr.service_id,
		.qp_num = self->near_qp.qp->qp_num,
		.qp_type = IBV_QPT_RC,
		.starting_psn = 0xff000000 | self->near_qp.qp->qp_num,
		.private_data = "hello",
		.private_data_len = 6,
		.remote_cm_response_timeout = 20,
		.local_cm_response_timeout = 20,
		.retry_count = 5,
		.rnr_retry_count = 7,
		.max_cm_retries = 5,
	};
}

FIXTURE_TEARDOWN(old)
{
	ib_cm_close_device(self->near);
	ib_cm_close_device(self->far);
}

static struct ib_cm_event *next(struct ib_cm_device *device, enum ib_cm_event_type type)
{
	struct ib_cm_event *event;

	CHECK(!ib_cm_get_event(device, &event) && event->event == type);
	return event;
}

static void ready(struct ib_cm_id *id, struct ibv_qp *qp)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };
		int mask;

		CHECK(!ib_cm_init_qp_attr(id, &attr, &mask));
		attr.rq_psn = qp->qp_num;
		CHECK(!ibv_modify_qp(qp, &attr, mask));
	}
}

static void connect_and_transfer(FIXTURE_DATA(old) * self)
{
	struct ib_cm_rep_param rep = { .qp_num = self->far_qp.qp->qp_num,
				       .starting_psn = self->far_qp.qp->qp_num };
	struct ib_cm_event *event;
	struct ib_cm_id *server;

	CHECK(!ib_cm_send_req(self->client, &self->req));
	event = next(self->far, IB_CM_REQ_RECEIVED);
	server = event->cm_id;
	CHECK(event->param.req_rcvd.listen_id == self->listener && server != self->listener);
	CHECK(server->context == &self->far && !strcmp(event->private_data, "hello"));
	CHECK(event->param.req_rcvd.remote_qpn == self->req.qp_num);
	CHECK(event->param.req_rcvd.primary_path->mtu == IBV_MTU_1024);
	CHECK(!event->param.req_rcvd.alternate_path && !ib_cm_ack_event(event));
	ready(server, self->far_qp.qp);
	CHECK(!ib_cm_send_rep(server, &rep));

	event = next(self->near, IB_CM_REP_RECEIVED);
	CHECK(event->cm_id == self->client && event->param.rep_rcvd.remote_qpn == rep.qp_num);
	CHECK(!ib_cm_ack_event(event));
	ready(self->client, self->near_qp.qp);
	CHECK(!ib_cm_send_rtu(self->client, NULL, 0));
	event = next(self->far, IB_CM_RTU_RECEIVED);
	CHECK(event->cm_id == server && !ib_cm_ack_event(event));

	cm_qp_check_transfer(&self->near_qp, &self->far_qp, 3000);
	cm_qp_check_transfer(&self->far_qp, &self->near_qp, 3000);

	CHECK(!ib_cm_send_dreq(self->client, NULL, 0));
	CHECK(!ib_cm_ack_event(next(self->far, IB_CM_DREQ_RECEIVED)));
	CHECK(!ib_cm_send_drep(server, NULL, 0));
	CHECK(!ib_cm_ack_event(next(self->near, IB_CM_DREP_RECEIVED)));
	CHECK(!ib_cm_destroy_id(server) && !ib_cm_destroy_id(self->client));
}

CASE(old, data_by_an_ip_gid)
{
	connect_and_transfer(self);
}

CASE(old, data_by_gid_zero)
{
	ASSERT_EQ(0, ibv_query_gid(self->near->device_context, 1, 0, &self->path.sgid));
	self->path.dgid = self->path.sgid;
	connect_and_transfer(self);
}

CASE(old, reject_and_sidr)
{
	struct ib_cm_sidr_req_param lookup = {
		&self->path, self->req.service_id, 30000, NULL, 0, 3
	};
	struct ib_cm_sidr_rep_param answer = { .qp_num = self->far_qp.qp->qp_num, .qkey = 9 };
	struct ib_cm_event *event;

	ASSERT_EQ(0, ib_cm_send_req(self->client, &self->req));
	event = next(self->far, IB_CM_REQ_RECEIVED);
	ASSERT_EQ(0, ib_cm_send_mra(event->cm_id, 0x80 | 20, NULL, 0));
	ASSERT_EQ(0, ib_cm_send_rej(event->cm_id, IB_CM_REJ_NO_QP, "why", 4, "no", 3));
	event = next(self->near, IB_CM_REJ_RECEIVED);
	EXPECT_EQ(IB_CM_REJ_NO_QP, event->param.rej_rcvd.reason);
	EXPECT_STREQ("why", event->param.rej_rcvd.ari);
	EXPECT_STREQ("no", event->private_data);

	ASSERT_EQ(0, ib_cm_send_sidr_req(self->client, &lookup));
	event = next(self->far, IB_CM_SIDR_REQ_RECEIVED);
	EXPECT_TRUE(event->param.sidr_req_rcvd.listen_id == self->listener);
	ASSERT_EQ(0, ib_cm_send_sidr_rep(event->cm_id, &answer));
	event = next(self->near, IB_CM_SIDR_REP_RECEIVED);
	EXPECT_EQ(answer.qp_num, event->param.sidr_rep_rcvd.qpn);
	EXPECT_EQ(9, event->param.sidr_rep_rcvd.qkey);
}

static void *destroy(void *id)
{
	return (void *)(intptr_t)ib_cm_destroy_id(id);
}

CASE(old, destroy_waits_for_the_acknowledgement)
{
	struct ib_cm_event *event;
	pthread_t thread;
	void *result;

	ASSERT_EQ(0, ib_cm_send_req(self->client, &self->req));
	event = next(self->far, IB_CM_REQ_RECEIVED);
	ASSERT_EQ(0, pthread_create(&thread, NULL, destroy, self->listener));
	usleep(300000);
	ASSERT_EQ(EBUSY, pthread_tryjoin_np(thread, &result));
	ASSERT_EQ(0, ib_cm_ack_event(event));
	pthread_join(thread, &result);
	EXPECT_EQ(NULL, result);
}

CASE(old, errors)
{
	struct ib_cm_event *event;

	ASSERT_EQ(0, fcntl(self->near->fd, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(EAGAIN, ERROR_OF(ib_cm_get_event(self->near, &event)));
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ib_cm_listen(self->client, 0x99, 0xff)));
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ib_cm_send_lap(self->client, &self->path, NULL, 0)));
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ib_cm_send_apr(self->client, 0, NULL, 0, NULL, 0)));
	EXPECT_EQ(EINVAL, ERROR_OF(ib_cm_notify(self->client, IBV_EVENT_COMM_EST)));
	self->req.private_data_len = 93;
	EXPECT_EQ(EINVAL, ERROR_OF(ib_cm_send_req(self->client, &self->req)));
	self->req.alternate_path = &self->path;
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ib_cm_send_req(self->client, &self->req)));
}

/* The numbers are those of rdma-core 16 on 64-bit machines. */
TEST(binary_interface)
{
	void *library = dlopen("libibcm.so.1", RTLD_NOW);

	EXPECT_TRUE(library && dlvsym(library, "ib_cm_send_sidr_rep", "IBCM_1.0"));
	EXPECT_EQ(88, sizeof(struct ib_cm_event));
	EXPECT_EQ(80, offsetof(struct ib_cm_event, private_data));
	EXPECT_EQ(64, sizeof(struct ib_cm_req_param));
	EXPECT_EQ(24, sizeof(struct ib_cm_rep_param));
	EXPECT_EQ(48, sizeof(struct ib_cm_sidr_rep_param));
}

TEST_HARNESS_MAIN
