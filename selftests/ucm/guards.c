// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the node refuses: bad structs, the kernel's services, others' QPs, and the CM's traps. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <pthread.h>

#include <rdma/ib_ucm.h>

#include "selftests/rig/common/cm.h"
#include "selftests/rig/common/command.h"
#include "selftests/rig/common/fabric.h"
#include "selftests/rig/common/faults.h"

FIXTURE(guards)
{
	struct cm_link link;
	struct cm_qp qp;
	long long max_unanswered;
};

FIXTURE_SETUP(guards)
{
	self->max_unanswered = get_parameter("max_cm_unanswered");
	become(0);
	cm_link_open_rxe(&self->link);
}

FIXTURE_TEARDOWN_PARENT(guards)
{
	set_parameter("max_cm_unanswered", self->max_unanswered);
	set_parameter("max_cm_ids", 65536);
}

static int req_error(struct cm_link *link, struct ibx_cm_message req)
{
	return ERROR_OF(ibx_cm_send(link->client, IBX_CM_REQ, &req));
}

CASE(guards, every_command_follows_the_rules)
{
	static const uint32_t ids[] = { IB_UCM_CREATE_ID, IB_UCM_DESTROY_ID, IB_UCM_SET_USER_DATA,
					IB_UCM_NOTIFY_ESTABLISHED };
	int fd = self->link.client.fd;

	for (size_t i = 0; i < 4; i++)
		check_command_rules(fd, ids[i], sizeof(struct ib_ucm_id));
	for (uint32_t number = IB_UCM_SEND_REQ; number <= IB_UCM_SEND_SIDR_REP; number++)
		check_command_rules(fd, number, sizeof(struct ib_ucm_message));
	check_command_rules(fd, IB_UCM_QUERY_DEVICE, sizeof(struct ib_ucm_query_device));
	check_command_rules(fd, IB_UCM_FIND_PATH, sizeof(struct ib_ucm_find_path));
	check_command_rules(fd, IB_UCM_QUERY_ID, sizeof(struct ib_ucm_query_id));
	check_command_rules(fd, IB_UCM_LISTEN, sizeof(struct ib_ucm_listen));
	check_command_rules(fd, IB_UCM_QP_ATTR, sizeof(struct ib_ucm_qp_attr));
	check_command_rules(fd, IB_UCM_TAKE_EVENTS, sizeof(struct ib_ucm_batch));
	check_command_rules(fd, IB_UCM_SUBMIT, sizeof(struct ib_ucm_batch));
	EXPECT_EQ(ENOTTY, ioctl_error(fd, IB_UCM_SUBMIT + 1, NULL));
	EXPECT_EQ(IB_UCM_ABI_VERSION, read_number("/sys/class/infiniband_cm/abi_version"));
}

static void draw_psns(uint32_t *psns, int count)
{
	for (int i = 0; i < count; i++)
		psns[i] = made_up_terms().starting_psn;
}

TEST(psns_do_not_repeat_even_in_a_child)
{
	const int each = 50;
	uint32_t *psns = shared_memory(2 * each * sizeof(*psns));
	int repeats = 0, child;

	draw_psns(psns, 1);
	child = fork();
	if (!child) {
		draw_psns(psns + each, each);
		_exit(0);
	}
	draw_psns(psns, each);
	ASSERT_EQ(0, child_status(child));

	for (int i = 0; i < 2 * each; i++)
		for (int j = 0; j < i; j++)
			repeats += psns[i] == psns[j];
	/* Chance gives one repeat in about 3,000 runs. */
	EXPECT_GE(2, repeats);
}

CASE(guards, read_keeps_an_event_that_it_could_not_deliver)
{
	struct cm_link *link = &self->link;
	struct ib_ucm_event records[2];
	void *volatile nowhere = NULL;

	ASSERT_EQ(0, fcntl(link->listener.fd, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(EAGAIN, ERROR_OF(read(link->listener.fd, records, sizeof(records))));
	ASSERT_EQ(0, req_error(link, link->req));
	cm_await_readable(link->listener);
	EXPECT_EQ(EINVAL, ERROR_OF(read(link->listener.fd, records, sizeof(*records) - 1)));
	EXPECT_EQ(EFAULT, ERROR_OF(read(link->listener.fd, nowhere, sizeof(records))));
	ASSERT_EQ((ssize_t)sizeof(*records), read(link->listener.fd, records, sizeof(records)));
	EXPECT_EQ(link->req.terms.qp_num, records->terms.qp_num);
}

CASE(guards, an_id_is_only_its_files)
{
	struct ibx_cm_id stolen = { self->link.client.fd, self->link.listener.handle };

	EXPECT_EQ(ENOENT, ERROR_OF(ibx_cm_destroy_id(stolen)));
	EXPECT_EQ(ENOENT, ERROR_OF(ibx_cm_set_user_data(stolen, 5)));
	EXPECT_EQ(2, cm_request(&self->link).user_data);
}

static void reopen_as_user(FIXTURE_DATA(guards) * self)
{
	become_user(false);
	cm_link_open_rxe(&self->link);
	cm_qp_create(&self->qp, self->link.client_context, IBV_QPT_RC);
	ibx_cm_init_terms(&self->link.req.terms, self->qp.qp);
}

CASE(guards, the_kernels_service_ids_need_the_capability)
{
	struct cm_link *link = &self->link;
	uint64_t ids[] = {
		0x01061234,	    0x01111234,
		0x013f0001,	    0x00021234,
		0x1000000000000048, be64toh(ibv_get_device_guid(link->client_context->device))
	};
	struct ibx_cm_id opened_by_root = link->client;

	reopen_as_user(self);
	for (size_t i = 0; i < sizeof(ids) / sizeof(*ids); i++) {
		link->req.service_id = ids[i];
		link->req.code = 0;
		EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_listen(link->client, &ids[i], 0)));
		EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_listen(opened_by_root, &ids[i], 0)));
		EXPECT_EQ(EPERM, req_error(link, link->req));
		link->req.code = 1000;
		EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_send(link->client, IBX_CM_SIDR_REQ, &link->req)));
	}

	become(0);
	EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_listen(link->client, ids, 0)));
	EXPECT_EQ(0, ibx_cm_listen(opened_by_root, ids, 0));
}

CASE(guards, another_processs_qp_cannot_be_named)
{
	struct cm_link *link = &self->link;
	uint32_t numbers[] = { 0, 1, 0xabcdef };
	int pid;

	cm_qp_create(&self->qp, link->client_context, IBV_QPT_RC);
	numbers[0] = self->qp.qp->qp_num;
	pid = fork();
	if (!pid) {
		reopen_as_user(self);
		cm_request(link);
		CHECK(!ibx_cm_create_id(link->client_context, 0, &link->client));
		for (size_t i = 0; i < 3; i++) {
			link->req.terms.qp_num = numbers[i];
			CHECK(req_error(link, link->req) == EPERM);
			CHECK(ERROR_OF(ibx_cm_send(link->server, IBX_CM_REP, &link->req)) == EPERM);
			CHECK(ERROR_OF(ibx_cm_send(link->server, IBX_CM_SIDR_REP, &link->req)) ==
			      EPERM);
		}
		_exit(0);
	}
	EXPECT_EQ(0, child_status(pid));
}

/* No provider here knows XRC, so this talks to uverbs itself. */
static void uverbs_write(int fd, uint32_t command, const void *args, size_t size, size_t reply_size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint8_t args[128];
	} request = { .header = { command, (sizeof(request.header) + size) / 4, reply_size / 4 } };

	memcpy(request.args, args, size);
	CHECK(write(fd, &request, sizeof(request.header) + size) > 0);
}

static uint32_t create_xrc_target(struct ibv_context *context, int domain_file)
{
	struct ib_uverbs_open_xrcd_resp domain;
	struct ib_uverbs_create_qp_resp qp;
	struct ib_uverbs_open_xrcd open = { .response = (uintptr_t)&domain,
					    .fd = domain_file,
					    .oflags = O_CREAT };
	struct ib_uverbs_create_qp create = { .response = (uintptr_t)&qp,
					      .qp_type = IBV_QPT_XRC_RECV };

	uverbs_write(context->cmd_fd, IB_USER_VERBS_CMD_OPEN_XRCD, &open, sizeof(open),
		     sizeof(domain));
	create.pd_handle = domain.xrcd_handle;
	uverbs_write(context->cmd_fd, IB_USER_VERBS_CMD_CREATE_QP, &create, sizeof(create),
		     sizeof(qp));
	return qp.qpn;
}

CASE(guards, an_xrc_target_and_a_source_lid_need_proof)
{
	int file = open("/tmp", O_TMPFILE | O_RDWR, 0600),
	    other = open("/tmp", O_TMPFILE | O_RDWR, 0600);
	struct cm_link link;

	cm_link_open_fabric(&link);
	link.req.terms.qp_type = IBV_QPT_XRC_SEND;
	link.rep.terms.qp_num = create_xrc_target(link.server_context, file);
	cm_request(&link);

	become_user(false);
	link.req.code = 1000;
	link.req.path.slid = lid_of_hca(3);
	ASSERT_EQ(0, ibx_cm_create_id(link.client_context, 0, &link.listener));
	EXPECT_EQ(EADDRNOTAVAIL, ERROR_OF(ibx_cm_send(link.listener, IBX_CM_SIDR_REQ, &link.req)));
	link.rep.owner_fd = other;
	EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_send(link.server, IBX_CM_REP, &link.rep)));
	link.rep.owner_fd = file;
	/* An old ib_core does not list XRC targets, so there the proof cannot be checked. */
	if (is_old_kernel()) {
		EXPECT_EQ(EPERM, ERROR_OF(ibx_cm_send(link.server, IBX_CM_REP, &link.rep)));
		return;
	}
	ASSERT_EQ(0, ibx_cm_send(link.server, IBX_CM_REP, &link.rep));
	EXPECT_EQ(link.rep.terms.qp_num, cm_expect(link.client, IBX_CM_REP_RECEIVED).terms.qp_num);
}

#define REQ_WITH(field, value)                          \
	({                                              \
		struct ibx_cm_message req_ = link->req; \
		req_.field = value;                     \
		req_error(link, req_);                  \
	})

CASE(guards, bad_fields_leave_the_id_usable)
{
	struct cm_link *link = &self->link;
	int log = log_watch();

	EXPECT_EQ(EINVAL, REQ_WITH(terms.qp_num, 1 << 24));
	EXPECT_EQ(EINVAL, REQ_WITH(terms.qp_type, IBV_QPT_UD));
	EXPECT_EQ(EINVAL, REQ_WITH(terms.remote_cm_response_timeout, 32));
	EXPECT_EQ(EINVAL, REQ_WITH(path.mtu, 6));
	EXPECT_EQ(EINVAL, REQ_WITH(path.sl, 16));
	EXPECT_EQ(EINVAL, REQ_WITH(path.rate, 64));
	EXPECT_EQ(EINVAL, REQ_WITH(path.flow_label, 1 << 20));
	EXPECT_EQ(EINVAL, REQ_WITH(path.packet_life_time, 23));
	EXPECT_EQ(EINVAL, REQ_WITH(path.dgid, gid_of_address("ff02::1")));
	EXPECT_EQ(EINVAL, REQ_WITH(path.dgid, gid_of_address("224.0.0.1")));
	EXPECT_EQ(EINVAL, REQ_WITH(path.dgid, gid_of_address("2001:db8::1")));
	EXPECT_EQ(EADDRNOTAVAIL, REQ_WITH(path.pkey, 0x8123));
	EXPECT_EQ(EADDRNOTAVAIL, REQ_WITH(path.sgid, gid_of_hca(1)));
	EXPECT_EQ(EFAULT, REQ_WITH(data_length, 1));
	for (enum ibx_cm_op op = IBX_CM_REP; op <= IBX_CM_SIDR_REP; op++)
		EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_send(link->client, op, &link->req)));

	/* In the CM this one would corrupt the tree of listeners. */
	link->req.code = 1000;
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_send(link->listener, IBX_CM_SIDR_REQ, &link->req)));
	link->req.code = 0;
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_send(link->listener, IBX_CM_REQ, &link->req)));

	cm_request(link);
	link->rep.terms.qp_num |= 1 << 24;
	EXPECT_EQ(EINVAL, ERROR_OF(ibx_cm_send(link->server, IBX_CM_REP, &link->rep)));
	EXPECT_TRUE(log_is_silent(log));
}

static void *try_to_listen(void *id)
{
	uint64_t service_id = IBX_CM_ASSIGN_SERVICE_ID;

	return (void *)(uintptr_t)!ibx_cm_listen(*(struct ibx_cm_id *)id, &service_id, 0);
}

CASE(guards, of_a_racing_req_and_listen_one_wins)
{
	struct cm_link *link = &self->link;

	for (int i = 0; i < 100; i++) {
		pthread_t thread;
		void *listened;
		bool sent;

		link->req.terms = made_up_terms();
		ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &link->client));
		ASSERT_EQ(0, pthread_create(&thread, NULL, try_to_listen, &link->client));
		usleep(i % 2 * i);
		sent = !req_error(link, link->req);
		pthread_join(thread, &listened);
		ASSERT_EQ(1, sent + !!listened);
	}
}

CASE(guards, the_limit_on_ids_is_each_users)
{
	struct cm_link *link = &self->link, root = *link;
	struct ibx_cm_id id;

	set_parameter("max_cm_ids", 3);
	reopen_as_user(self);
	ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &id));
	EXPECT_EQ(EDQUOT, ERROR_OF(ibx_cm_create_id(link->client_context, 0, &id)));

	link->req.terms.remote_cm_response_timeout = 18;
	ASSERT_EQ(0, req_error(link, link->req));
	cm_expect_nothing(link->listener, 300);
	ASSERT_EQ(0, ibx_cm_destroy_id(id));
	cm_expect(link->listener, IBX_CM_REQ_RECEIVED);

	become(0);
	cm_request(&root);
}

static int ask_a_silent_listener(struct cm_link *link, struct ibx_cm_id *id)
{
	CHECK(!ibx_cm_create_id(link->client_context, 0, id));
	link->req.code = 600000;
	return ERROR_OF(ibx_cm_send(*id, IBX_CM_SIDR_REQ, &link->req));
}

CASE(guards, unanswered_requests_leave_room_for_others)
{
	struct cm_link *link = &self->link, root = *link;
	struct ibx_cm_event request;
	/* Each holds an address handle, of which an old rxe has only 100. */
	const int limit = is_old_kernel() ? 50 : 100;
	struct ibx_cm_id ids[101];

	/* 7.3 would hold up everyone at 128. */
	if (self->max_unanswered > limit)
		set_parameter("max_cm_unanswered", limit);
	reopen_as_user(self);
	for (int i = 0; i < limit; i++)
		ASSERT_EQ(0, ask_a_silent_listener(link, &ids[i]));
	for (int i = 0; i < 50; i++)
		ASSERT_EQ(EAGAIN, ask_a_silent_listener(link, &ids[limit]));

	/* An answer makes room, and so does a destroy. */
	request = cm_expect(link->listener, IBX_CM_SIDR_REQ_RECEIVED);
	ASSERT_EQ(0, ERROR_OF(ibx_cm_send(request.id, IBX_CM_SIDR_REP, NULL)));
	AWAIT(!ibx_cm_send(ids[limit], IBX_CM_SIDR_REQ, &link->req));
	EXPECT_EQ(EAGAIN, ask_a_silent_listener(link, &ids[0]));
	ASSERT_EQ(0, ibx_cm_destroy_id(ids[limit]));
	EXPECT_EQ(0, ask_a_silent_listener(link, &ids[0]));

	become(0);
	cm_connect(&root);
}

CASE(guards, events_past_the_bound_are_counted)
{
	struct cm_link *link = &self->link;
	struct ibx_cm_event events[20];
	uint64_t total = 0;

	link->req.service_id = 0x7777;
	link->req.code = 30000;
	for (int i = 0; i < 20; i++) {
		AWAIT(!ibx_cm_send(link->client, IBX_CM_SIDR_REQ, &link->req));
		usleep(50000);
	}
	ASSERT_GE(ibx_cm_get_events(link->client.fd, events, 20, 0), 17);
	/* The first sixteen were kept, so the loss comes after them. */
	ASSERT_EQ(IBX_CM_LOST, events[16].type);
	for (int i = 0; i < 16; i++)
		total += events[i].type == IBX_CM_SIDR_REP_RECEIVED;
	EXPECT_EQ(16, total);
	EXPECT_GE(4, events[16].lost);
}

/* Returns whether it got through. */
static bool connect_with_faults(struct cm_link *link, int nth, bool *reached)
{
	struct ibx_cm_command create = { .op = IBX_CM_CREATE };
	uint64_t service_id = IBX_CM_ASSIGN_SERVICE_ID;
	struct ibx_cm_id spare;
	bool done;

	link->req.terms = made_up_terms();
	fault_arm(nth);
	create.id.fd = ibx_cm_open(link->client_context);
	done = create.id.fd >= 0 && ibx_cm_submit(&create, 1) == 1 &&
	       !ibx_cm_listen(create.id, &service_id, 0) && ibx_cm_submit(&create, 1) == 1 &&
	       !ibx_cm_send(create.id, IBX_CM_REQ, &link->req);
	spare = create.id;
	*reached = fault_disarm();
	if (done)
		CHECK(cm_expect(spare, IBX_CM_REJ_RECEIVED).code == IBX_CM_REJ_INVALID_SERVICE_ID);
	close(spare.fd);
	return done;
}

CASE(guards, fail_nth)
{
	bool reached = true, done = false;
	int nth;

	faults_prepare();
	self->link.req.service_id = 0x7777;
	for (nth = 1; reached; nth++)
		done = connect_with_faults(&self->link, nth, &reached);
	EXPECT_TRUE(done);
	EXPECT_GT(nth, 10);

	/* No ID is left charged. */
	set_parameter("max_cm_ids", 3);
	EXPECT_EQ(0, ibx_cm_create_id(self->link.client_context, 0, &self->link.server));
}

TEST_HARNESS_MAIN
