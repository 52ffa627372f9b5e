// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * On siw a connect waits in the kernel for TCP's handshake, which takes minutes
 * if the peer is silent. No other member may have to wait behind it.
 */
#include <kselftest_harness.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>

#include "selftests/rig/common/share.h"

#define BACKLOG 1

/* Not in the fixture, which the harness shares between processes. */
static struct shared shared;

FIXTURE(stalled_connect)
{
	bool unused;
};

FIXTURE_SETUP(stalled_connect)
{
	become_user(false);
	shared_prepare(&shared, "SIW");
	shared_create_objects(&shared);
}

FIXTURE_TEARDOWN_PARENT(stalled_connect)
{
	AWAIT(no_group_is_left());
}

static unsigned int unaccepted_connections(int listener)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	CHECK(!getsockopt(listener, IPPROTO_TCP, TCP_INFO, &info, &size));
	return info.tcpi_unacked;
}

/*
 * Returns the address of a TCP listener whose queue is full, so that it ignores
 * further requests. Its sockets stay open until the test ends.
 */
static struct sockaddr_in listen_in_silence(void)
{
	struct sockaddr_in address = shared.far.address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	address.sin_port = 0;
	CHECK(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, BACKLOG));
	CHECK(!getsockname(listener, (struct sockaddr *)&address, &size));

	/* Linux queues one more connection than it is asked to. */
	for (unsigned int queued = 1; queued <= BACKLOG + 1; queued++) {
		CHECK(!connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, size));
		AWAIT(unaccepted_connections(listener) == queued);
	}
	return address;
}

static int connect_as_another_member(struct sockaddr_in address)
{
	int pid = fork();

	if (!pid) {
		struct ibx_group *group = ibx_join_group(ibx_group_fd(shared.group));

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		CHECK(group);
		_exit(ERROR_OF(ibx_group_connect(group, shared.qp, NULL,
						 (struct sockaddr *)&address, NULL, 0)));
	}
	return pid;
}

CASE(stalled_connect, a_destroy_is_refused_and_does_not_wait)
{
	int connector = connect_as_another_member(listen_in_silence());

	AWAIT(object_of(shared.group, shared.qp).state == IBX_OBJECT_CONNECTING);
	/* A destroy that waited would succeed, once TCP had given up. */
	ASSERT_EQ(EBUSY, ERROR_OF(ibx_group_destroy(shared.group, shared.qp)));
	EXPECT_EQ(IBX_OBJECT_CONNECTING, object_of(shared.group, shared.qp).state);

	ASSERT_EQ(0, kill(connector, SIGKILL));
	ASSERT_EQ(128 + SIGKILL, child_status(connector));
	EXPECT_EQ(0, ERROR_OF(ibx_group_destroy(shared.group, shared.qp)));
}

TEST_HARNESS_MAIN
