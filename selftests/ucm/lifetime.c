// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Devices and IDs that go while they are in use, and finding the right node afterwards. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include <rdma/ib_ucm.h>

#include "selftests/rig/common/cm.h"
#include "tools/common/device.h"

#define ADDRESS "203.0.113.77"

FIXTURE(lifetime)
{
	struct cm_link link;
};

static void add_rxe(const char *name)
{
	CHECK(!shell("rdma link add %s type rxe netdev ibx_cm", name));
}

/* The iWARP device comes first. */
FIXTURE_SETUP(lifetime)
{
	need_disposable_machine();
	machine("RXE");
	CHECK(!shell("ip link add ibx_cm up type dummy && ip address add " ADDRESS
		     "/24 dev ibx_cm"));
	CHECK(!shell(
		"ip link add ibx_iw up type dummy && rdma link add aaa type siw netdev ibx_iw"));
	add_rxe("ibx_cm");
	cm_link_open_roce(&self->link, "ibx_cm", ADDRESS);
}

FIXTURE_TEARDOWN_PARENT(lifetime)
{
	shell("for n in aaa ibx_cm renamed; do rdma link delete $n; done 2>/dev/null");
	shell("ip link delete ibx_cm; ip link delete ibx_iw");
}

static void check_node_is_of(struct ibv_context *context)
{
	struct ib_ucm_query_device query = { .size = sizeof(query) };

	CHECK(!ioctl(ibx_cm_get_fd(context), IB_UCM_QUERY_DEVICE, &query));
	CHECK((int)query.out_device_index == ibv_get_device_index(context->device));
}

CASE(lifetime, the_right_node_each_time)
{
	struct ibv_context *iwarp = open_device_named("aaa"), *before_renaming;
	struct ibx_cm_command create = { IBX_CM_CREATE, {}, 0, NULL };
	struct cm_link link;

	EXPECT_EQ(EOPNOTSUPP, ERROR_OF(ibx_cm_get_fd(iwarp)));
	check_node_is_of(self->link.client_context);
	create.id.fd = ibx_cm_open(self->link.client_context);
	cm_link_close(&self->link);

	/* The new device has the old one's name, GUID and node. */
	CHECK(!shell("rdma link delete ibx_cm"));
	add_rxe("ibx_cm");
	EXPECT_EQ(0, ibx_cm_submit(&create, 1));
	EXPECT_EQ(ENODEV, errno);
	cm_link_open_roce(&link, "ibx_cm", ADDRESS);
	cm_connect(&link);

	before_renaming = open_device_named("ibx_cm");
	CHECK(!shell("rdma dev set ibx_cm name renamed"));
	CHECK(!shell("grep -qx renamed /sys/class/infiniband_cm/*/ibdev"));
	check_node_is_of(before_renaming);
	EXPECT_EQ(0, shell("ibx cm ping --count 1 renamed " ADDRESS " >/dev/null"));
}

CASE(lifetime, a_context_takes_its_ids_along)
{
	struct cm_link *link = &self->link;
	struct ibv_context *later;

	cm_connect(link);
	ASSERT_EQ(0, ibx_close_device(link->client_context));
	cm_expect(link->server, IBX_CM_DREQ_RECEIVED);

	/* Even after the plain close, a later context does not inherit the listener. */
	ASSERT_EQ(0, ibv_close_device(link->server_context));
	later = open_device_named("ibx_cm");
	link->listener.fd = ibx_cm_get_fd(later);
	EXPECT_EQ(ENOENT, ERROR_OF(ibx_cm_set_user_data(link->listener, 0)));
}

static void *read_until_error(void *fd)
{
	struct ib_ucm_event record;

	while (read(*(int *)fd, &record, sizeof(record)) > 0)
		continue;
	return (void *)(uintptr_t)errno;
}

CASE(lifetime, the_device_goes_under_a_blocked_caller)
{
	struct cm_link *link = &self->link;
	struct pollfd watch = { .fd = link->client.fd };
	struct ibx_cm_event event;
	struct ibx_cm_id waiting;
	int count, gone = 0;
	pthread_t reader;
	void *error;

	cm_connect(link);
	/* This one would be sent again for days. */
	link->req.terms = made_up_terms();
	link->req.terms.remote_cm_response_timeout = 31;
	ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &waiting));
	ASSERT_EQ(0, ibx_cm_send(waiting, IBX_CM_REQ, &link->req));
	cm_await_readable(link->listener);
	ASSERT_EQ(0, pthread_create(&reader, NULL, read_until_error, &link->client.fd));
	usleep(100000);

	/* uverbs, which comes after us, waits until rxe's contexts are closed. */
	CHECK(!shell("rdma link delete ibx_cm &"));
	pthread_join(reader, &error);
	EXPECT_EQ(ENODEV, (intptr_t)error);
	EXPECT_EQ(1, poll(&watch, 1, 0));
	EXPECT_EQ(POLLHUP, watch.revents);
	EXPECT_EQ(ENODEV, ERROR_OF(ibx_cm_send(link->client, IBX_CM_DREQ, NULL)));
	EXPECT_EQ(0, ibx_cm_destroy_id(link->client));
	EXPECT_EQ(0, ibx_cm_destroy_id(link->listener));

	while ((count = ibx_cm_get_any_events(&event, 1, 0)))
		gone += count < 0 && errno == ENODEV;
	EXPECT_EQ(2, gone);
	EXPECT_EQ(ENODEV, ERROR_OF(ibx_cm_open(link->client_context)));
	cm_link_close(link);
	AWAIT(access("/sys/class/infiniband/ibx_cm", F_OK));
}

struct race {
	struct cm_link *link;
	atomic_bool stop;
	atomic_int requests;
};

static void *answer_requests(void *data)
{
	struct race *race = data;
	struct ibx_cm_event event;

	while (!race->stop) {
		struct ibx_cm_message rep = { .terms = made_up_terms() };

		if (ibx_cm_get_events(race->link->listener.fd, &event, 1, 20) != 1)
			continue;
		if (event.type == IBX_CM_REQ_RECEIVED && race->requests++ % 3)
			ibx_cm_send(event.id, IBX_CM_REP, &rep);
		else
			ibx_cm_destroy_id(event.id);
	}
	return NULL;
}

/* Whatever was on its way, nothing of an ID is read after it is destroyed. */
CASE(lifetime, destroy_races_with_delivery)
{
	struct cm_link *link = &self->link;
	struct race race = { .link = link };
	struct ibx_cm_id listener = link->listener;
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, answer_requests, &race));
	for (int i = 0; i < scaled(300); i++) {
		link->req.terms = made_up_terms();
		link->req.terms.remote_cm_response_timeout = i % 2 ? 0 : 20;
		link->req.terms.max_cm_retries = 1;
		link->req.path.packet_life_time = 0;
		ASSERT_EQ(0, ibx_cm_create_id(link->client_context, 0, &link->client));
		ASSERT_EQ(0, ibx_cm_send(link->client, IBX_CM_REQ, &link->req));
		usleep(i % 17 * 500);
		if (i % 5 == 0) {
			ASSERT_EQ(0, ibx_cm_destroy_id(listener));
			link->req.service_id = IBX_CM_ASSIGN_SERVICE_ID;
			ASSERT_EQ(0, ibx_cm_create_id(link->server_context, 0, &listener));
			ASSERT_EQ(0, ibx_cm_listen(listener, &link->req.service_id, 0));
		}
		ASSERT_EQ(0, ibx_cm_destroy_id(link->client));
		cm_expect_nothing(link->client, 0);
	}
	race.stop = true;
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	EXPECT_GT(race.requests, 0);
}

TEST_HARNESS_MAIN
