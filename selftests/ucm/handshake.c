// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each message of the CM, on RoCE and on the InfiniBand fabric. */
#include <kselftest_harness.h>
#include <signal.h>

#include "selftests/rig/common/cm.h"
#include "selftests/rig/common/fabric.h"
#include "selftests/rig/common/rig.h"

FIXTURE(cm)
{
	struct cm_link link;
};

FIXTURE_VARIANT(cm)
{
	typeof(&cm_link_open_rxe) open;
};

FIXTURE_VARIANT_ADD(cm, rxe) VARIANT_IS(cm_link_open_rxe);
FIXTURE_VARIANT_ADD(cm, fabric) VARIANT_IS(cm_link_open_fabric);

FIXTURE_SETUP(cm)
{
	become(0);
	variant->open(&self->link);
}

FIXTURE_TEARDOWN(cm)
{
	cm_link_close(&self->link);
}

/* Sends the most private data that @op takes, after one byte more was refused. */
static struct ibx_cm_event exchange(struct ibx_cm_id from, enum ibx_cm_op op,
				    struct ibx_cm_message message, size_t most, struct ibx_cm_id to,
				    enum ibx_cm_event_type type)
{
	struct ibx_cm_event event;
	uint8_t data[256];

	random_bytes(data, sizeof(data));
	message.data = data;
	message.data_length = most + 1;
	CHECK(ERROR_OF(ibx_cm_send(from, op, &message)) == EMSGSIZE);
	message.data_length = most;
	CHECK(!ibx_cm_send(from, op, &message));

	event = cm_expect(to, type);
	CHECK(event.data_length == most && !memcmp(event.data, data, most));
	return event;
}

CASE(cm, a_whole_life_with_the_most_private_data)
{
	struct cm_link *link = &self->link;
	const struct ibx_cm_message empty = {};
	struct ibx_cm_id_attr ours, theirs;
	struct ibx_cm_event event;

	link->req.terms.responder_resources = 3;
	link->req.terms.retry_count = 5;
	event = exchange(link->client, IBX_CM_REQ, link->req, 92, link->listener,
			 IBX_CM_REQ_RECEIVED);
	link->server = event.id;
	EXPECT_EQ(2, event.user_data);
	EXPECT_EQ(1, event.port);
	EXPECT_TRUE(event.context == link->server_context);
	EXPECT_EQ(link->req.service_id, event.service_id);
	EXPECT_EQ(be64toh(ibv_get_device_guid(link->client_context->device)), event.remote_guid);
	EXPECT_EQ(link->req.terms.qp_num, event.terms.qp_num);
	EXPECT_EQ(link->req.terms.starting_psn, event.terms.starting_psn);
	EXPECT_EQ(3, event.terms.initiator_depth);
	EXPECT_EQ(5, event.terms.retry_count);
	EXPECT_EQ(link->req.path.slid, event.path.dlid);
	EXPECT_EQ(0, memcmp(&event.path.dgid, &link->req.path.sgid, 16));

	ASSERT_EQ(0, ibx_cm_set_user_data(link->server, 77));
	event = exchange(link->server, IBX_CM_REP, link->rep, 196, link->client,
			 IBX_CM_REP_RECEIVED);
	EXPECT_EQ(1, event.user_data);
	EXPECT_EQ(link->rep.terms.qp_num, event.terms.qp_num);
	event = exchange(link->client, IBX_CM_RTU, empty, 224, link->server, IBX_CM_RTU_RECEIVED);
	EXPECT_EQ(77, event.user_data);
	EXPECT_EQ(EISCONN, ERROR_OF(ibx_cm_notify(link->server, IBV_EVENT_COMM_EST)));

	ASSERT_EQ(0, ibx_cm_query_id(link->client, &ours, sizeof(ours)));
	ASSERT_EQ(0, ibx_cm_query_id(link->server, &theirs, sizeof(theirs)));
	EXPECT_EQ(ours.local_comm_id, theirs.remote_comm_id);
	EXPECT_EQ(link->req.service_id, theirs.service_id);

	exchange(link->server, IBX_CM_DREQ, empty, 220, link->client, IBX_CM_DREQ_RECEIVED);
	exchange(link->client, IBX_CM_DREP, empty, 224, link->server, IBX_CM_DREP_RECEIVED);
	cm_expect(link->client, IBX_CM_TIMEWAIT_EXIT);
	cm_expect(link->server, IBX_CM_TIMEWAIT_EXIT);

	/* An idle ID serves again. */
	cm_connect(link);
}

CASE(cm, qp_types_and_their_attributes)
{
	static const uint8_t types[][2] = { { IBV_QPT_RC, IBV_QPT_RC },
					    { IBV_QPT_UC, IBV_QPT_UC },
					    { IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV } };
	struct cm_link *link = &self->link;

	for (size_t i = 0; i < 3; i++) {
		struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
		int mask;

		ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &link->client));
		link->req.terms = made_up_terms();
		link->rep.terms = made_up_terms();
		link->req.terms.qp_type = types[i][0];
		EXPECT_EQ(types[i][1], cm_request(link).terms.qp_type);
		ASSERT_EQ(0, ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
		cm_expect(link->client, IBX_CM_REP_RECEIVED);

		ASSERT_EQ(0, ibx_cm_init_qp_attr(link->client, &attr, &mask));
		EXPECT_EQ(link->rep.terms.qp_num, attr.dest_qp_num);
		EXPECT_EQ(link->req.terms.starting_psn, attr.rq_psn);
		EXPECT_EQ(link->req.path.dlid, attr.ah_attr.dlid);
		EXPECT_EQ(types[i][0] == IBV_QPT_RC, !!(mask & IBV_QP_MAX_DEST_RD_ATOMIC));
		attr.qp_state = IBV_QPS_RTS;
		ASSERT_EQ(0, ibx_cm_init_qp_attr(link->client, &attr, &mask));
		EXPECT_EQ(link->rep.terms.starting_psn, attr.sq_psn);
		EXPECT_EQ(types[i][0] != IBV_QPT_UC, !!(mask & IBV_QP_RETRY_CNT));
	}
}

CASE(cm, rejects)
{
	struct cm_link *link = &self->link;
	uint8_t info[73];
	struct ibx_cm_message rej = { .code = 3, .info = info, .info_length = sizeof(info) };
	struct ibx_cm_event event;

	random_bytes(info, sizeof(info));
	cm_request(link);
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_send(link->client, IBX_CM_REJ, NULL)));
	EXPECT_EQ(EMSGSIZE, ERROR_OF(ibx_cm_send(link->server, IBX_CM_REJ, &rej)));
	rej.info_length = 72;
	event = exchange(link->server, IBX_CM_REJ, rej, 148, link->client, IBX_CM_REJ_RECEIVED);
	EXPECT_EQ(3, event.code);
	EXPECT_EQ(72, event.info_length);
	EXPECT_EQ(0, memcmp(info, event.info, 72));

	cm_reply(link);
	exchange(link->client, IBX_CM_REJ, rej, 148, link->server, IBX_CM_REJ_RECEIVED);

	link->req.service_id = 0x7777000000000001;
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
	EXPECT_EQ(IBX_CM_REJ_INVALID_SERVICE_ID, cm_expect(link->client, IBX_CM_REJ_RECEIVED).code);
}

CASE(cm, silence_times_out)
{
	struct cm_link *link = &self->link;

	link->req.terms.max_cm_retries = 1;
	link->req.terms.remote_cm_response_timeout = 14;
	cm_request(link);
	EXPECT_EQ(IBV_WC_RESP_TIMEOUT_ERR, cm_expect(link->client, IBX_CM_REQ_ERROR).code);

	link->req.terms = made_up_terms();
	link->req.terms.max_cm_retries = 1;
	link->req.terms.local_cm_response_timeout = 14;
	cm_reply(link);
	EXPECT_EQ(IBV_WC_RESP_TIMEOUT_ERR, cm_expect(link->server, IBX_CM_REP_ERROR).code);
}

CASE(cm, an_mra_buys_time)
{
	struct ibx_cm_message mra = { .code = 24, .data = "x", .data_length = 1 };
	struct cm_link *link = &self->link;
	struct ibx_cm_attr attr;

	ASSERT_EQ(0, ibx_cm_query(link->server_context, &attr, sizeof(attr)));
	link->req.terms.remote_cm_response_timeout = 17;
	cm_request(link);
	if (attr.caps & IBX_CM_CAP_FULL_MRA) {
		EXPECT_EQ(24, exchange(link->server, IBX_CM_MRA, mra, 222, link->client,
				       IBX_CM_MRA_RECEIVED)
				      .code);
	} else {
		EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_cm_send(link->server, IBX_CM_MRA, &mra)));
		ASSERT_EQ(0, ibx_cm_send(link->server, IBX_CM_MRA, NULL));
		EXPECT_EQ(24, cm_expect(link->client, IBX_CM_MRA_RECEIVED).code);
	}
	ASSERT_EQ(0, ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
	cm_expect(link->client, IBX_CM_REP_RECEIVED);
}

CASE(cm, notify_stands_in_for_the_rtu)
{
	struct cm_link *link = &self->link;

	cm_reply(link);
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_cm_notify(link->server, IBV_EVENT_PATH_MIG)));
	ASSERT_EQ(0, ibx_cm_notify(link->server, IBV_EVENT_COMM_EST));
	cm_expect(link->server, IBX_CM_USER_ESTABLISHED);
	EXPECT_EQ(EISCONN, ERROR_OF(ibx_cm_notify(link->server, IBV_EVENT_COMM_EST)));
	EXPECT_EQ(EAGAIN, ERROR_OF(ibx_cm_send(link->server, IBX_CM_DREQ, NULL)));
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_RTU, NULL));
	AWAIT(!ibx_cm_send(link->server, IBX_CM_DREQ, NULL));
	cm_expect(link->client, IBX_CM_DREQ_RECEIVED);
	cm_expect_nothing(link->server, 100);
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_cm_send(link->server, IBX_CM_LAP, NULL)));
	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_cm_send(link->server, IBX_CM_APR, NULL)));
}

CASE(cm, sidr)
{
	struct ibx_cm_message rep = {
		.terms.qp_num = 0x1234, .qkey = 0x5678, .info = "abc", .info_length = 3
	};
	struct cm_link *link = &self->link;
	struct ibx_cm_event event;

	link->req.code = 30000;
	event = exchange(link->client, IBX_CM_SIDR_REQ, link->req, 216, link->listener,
			 IBX_CM_SIDR_REQ_RECEIVED);
	EXPECT_EQ(0xffff, event.path.pkey);
	event = exchange(event.id, IBX_CM_SIDR_REP, rep, 136, link->client,
			 IBX_CM_SIDR_REP_RECEIVED);
	EXPECT_EQ(IBX_CM_SIDR_SUCCESS, event.code);
	EXPECT_EQ(0x1234, event.terms.qp_num);
	EXPECT_EQ(0x5678, event.qkey);

	link->req.code = 20;
	link->req.terms.max_cm_retries = 0;
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_SIDR_REQ, &link->req));
	cm_expect(link->client, IBX_CM_SIDR_REQ_ERROR);
}

CASE(cm, a_full_backlog_makes_the_client_try_again)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_event events[4];
	struct ibx_cm_id client;

	ASSERT_EQ(0, ibx_cm_create_id(link->server_context, 0, &link->listener));
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_listen(link->listener, &link->req.service_id, 16385)));
	link->req.service_id = 0x4242;
	ASSERT_EQ(0, ibx_cm_listen(link->listener, &link->req.service_id, 2));
	ASSERT_EQ(0, ibx_cm_create_id(link->server_context, 0, &client));
	EXPECT_EQ(EBUSY, ERROR_OF(ibx_cm_listen(client, &link->req.service_id, 0)));

	for (int i = 0; i < 3; i++) {
		link->req.terms = made_up_terms();
		link->req.terms.remote_cm_response_timeout = 18;
		ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &client));
		ASSERT_EQ(0, ibx_cm_send(client, IBX_CM_REQ, &link->req));
	}
	cm_await_readable(link->listener);
	cm_expect_nothing(client, 500);
	EXPECT_EQ(2, ibx_cm_get_events(link->listener.fd, events, 4, 0));
	cm_expect(link->listener, IBX_CM_REQ_RECEIVED);
}

CASE(cm, destroying_a_listener_rejects_only_unread_requests)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_id second;

	cm_request(link);
	link->req.terms = made_up_terms();
	ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &second));
	ASSERT_EQ(0, ibx_cm_send(second, IBX_CM_REQ, &link->req));
	cm_await_readable(link->listener);

	ASSERT_EQ(0, ibx_cm_destroy_id(link->listener));
	cm_expect_nothing(link->listener, 0);
	EXPECT_EQ(ENOENT, ERROR_OF(ibx_cm_destroy_id(link->listener)));
	EXPECT_EQ(IBX_CM_REJ_CONSUMER_DEFINED, cm_expect(second, IBX_CM_REJ_RECEIVED).code);
	ASSERT_EQ(0, ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
	cm_expect(link->client, IBX_CM_REP_RECEIVED);
}

CASE(cm, a_killed_process_disconnects)
{
	struct cm_link *link = &self->link;
	int pid = fork();

	if (!pid) {
		CHECK(!ibx_cm_create_id(link->client_context, 0, &link->client));
		CHECK(!ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
		cm_expect(link->client, IBX_CM_REP_RECEIVED);
		CHECK(!ibx_cm_send(link->client, IBX_CM_RTU, NULL));
		pause();
	}
	link->server = cm_expect(link->listener, IBX_CM_REQ_RECEIVED).id;
	ASSERT_EQ(0, ibx_cm_send(link->server, IBX_CM_REP, &link->rep));
	cm_expect(link->server, IBX_CM_RTU_RECEIVED);
	kill(pid, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, child_status(pid));
	cm_expect(link->server, IBX_CM_DREQ_RECEIVED);
}

CASE(cm, batches_and_events_from_any_device)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_command commands[80];
	struct ibx_cm_message reqs[40];
	struct ibx_cm_event events[40];
	uint64_t seen = 0;

	for (int i = 0; i < 40; i++)
		commands[i] = (struct ibx_cm_command){ IBX_CM_CREATE, link->client, i, NULL };
	ASSERT_EQ(40, ibx_cm_submit(commands, 40));
	for (int i = 0; i < 40; i++) {
		reqs[i] = link->req;
		reqs[i].terms = made_up_terms();
		commands[i].op = IBX_CM_REQ;
		commands[i].message = &reqs[i];
	}
	reqs[35].data_length = 93;
	ASSERT_EQ(35, ibx_cm_submit(commands, 40));
	EXPECT_EQ(EMSGSIZE, errno);

	while (seen != (1ULL << 35) - 1) {
		int count = ibx_cm_get_any_events(events, 40, 60000);

		ASSERT_GT(count, 0);
		for (int i = 0; i < count; i++) {
			bool is_req = events[i].type == IBX_CM_REQ_RECEIVED;

			ASSERT_TRUE(events[i].context ==
				    (is_req ? link->server_context : link->client_context));
			if (is_req)
				ibx_cm_destroy_id(events[i].id);
			else
				seen ^= 1ULL << events[i].user_data;
		}
	}
	EXPECT_EQ(0, ibx_cm_get_any_events(events, 40, 50));
}

CASE(cm, a_closed_context_gets_no_event)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_event event;

	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
	cm_await_readable(link->listener);
	ASSERT_EQ(0, ibv_close_device(link->server_context));
	link->server_context = NULL;
	ASSERT_EQ(1, ibx_cm_get_any_events(&event, 1, 60000));
	EXPECT_TRUE(event.type == IBX_CM_REJ_RECEIVED && event.context == link->client_context);
}

FIXTURE(fabric)
{
	struct cm_link link;
};

FIXTURE_SETUP(fabric)
{
	become(0);
	cm_link_open_fabric(&self->link);
	self->link.req.terms.local_cm_response_timeout = 16;
	self->link.req.terms.remote_cm_response_timeout = 16;
}

FIXTURE_TEARDOWN(fabric)
{
	fabric_command("losecm 1 0 0");
	cm_link_close(&self->link);
}

CASE(fabric, lost_packets_are_sent_again)
{
	static const int attributes[] = { ATTR_REQ, ATTR_REP, ATTR_RTU };
	struct cm_link *link = &self->link;

	for (size_t i = 0; i < 3; i++) {
		fabric_command("losecm 1 %d 2", attributes[i]);
		ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &link->client));
		link->req.terms.qp_num += 100;
		link->rep.terms.qp_num += 100;
		cm_connect(link);
		EXPECT_EQ(0, losses_to_come(1));
	}
	cm_expect_nothing(link->client, 300);
	cm_expect_nothing(link->server, 0);

	fabric_command("losecm 1 %d 16", ATTR_DREQ);
	ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_DREQ, NULL));
	cm_expect(link->client, IBX_CM_DREQ_ERROR);
}

CASE(fabric, a_path_from_the_sa)
{
	struct cm_link *link = &self->link;
	union ibv_gid gid = gid_of_hca(2), nobody = gid_of_hca(9);
	struct ibx_cm_path path;
	int sm;

	fabric_command("lose 1 1 1000");
	EXPECT_EQ(ETIMEDOUT,
		  ERROR_OF(ibx_cm_find_path(link->client_context, 1, NULL, &gid, &path)));
	fabric_command("lose 1 1 0");
	sm = opensm_start(0, "");
	become_user(false);
	AWAIT(!ibx_cm_find_path(link->client_context, 0, NULL, &gid, &link->req.path));
	EXPECT_EQ(lid_of_hca(2), link->req.path.dlid);
	EXPECT_EQ(lid_of_hca(1), link->req.path.slid);
	EXPECT_EQ(EHOSTUNREACH,
		  ERROR_OF(ibx_cm_find_path(link->client_context, 1, NULL, &nobody, &path)));
	EXPECT_EQ(EADDRNOTAVAIL,
		  ERROR_OF(ibx_cm_find_path(link->client_context, 1, &gid, &gid, &path)));
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_find_path(link->client_context, 2, NULL, &gid, &path)));
	become(0);
	opensm_kill(sm);
	cm_connect(link);
}

TEST_HARNESS_MAIN
