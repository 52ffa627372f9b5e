// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A burst of set-ups is slow, and not fatal. */
#include <kselftest_harness.h>

#include "selftests/rig/common/crowd.h"

FIXTURE(crowd)
{
	bool unused;
};

FIXTURE_SETUP(crowd)
{
	become(0);
}

FIXTURE_TEARDOWN(crowd)
{
}

/* A set-up has less time than the whole burst takes under emulation. */
TEST_F_TIMEOUT(crowd, all_peers_started_at_once_come_up, 2400)
{
	const char *device = machine("RXE"), *address = machine("RXE_ADDRESS");
	struct crowd *crowd = crowd_gather(device, address, scaled(1000), 60000);
	struct node *hub =
		node_open(device, address, 0,
			  (struct ibx_endpoint_attr){ .max_peers = 1000,
						      .setup_timeout_ms = crowd_setup_timeout_ms(),
						      .keepalive_ms = 60000 });

	crowd_greet(crowd, hub);
	EXPECT_EQ(crowd->size, hub->sent);
	EXPECT_EQ(0, hub->downs);
	EXPECT_EQ(0, hub->error);
	AWAIT(crowd->nr_received == hub->sent);
	crowd_disperse(crowd);
}

/* Endpoints that are never polled take requests, and do not answer them. */
CASE(crowd, silent_peers_do_not_hold_up_the_line)
{
	const char *device = machine("RXE"), *address = machine("RXE_ADDRESS");
	struct crowd *silent = crowd_gather(device, address, 20, 60000);
	struct node *hub =
		node_open(device, address, 0, (struct ibx_endpoint_attr){ .max_peers = 32 });
	struct node *last = node_open(device, address, 0, (struct ibx_endpoint_attr){});

	node_add_srqs(last, 1, 1);
	ASSERT_EQ(0, kill(silent->pid, SIGSTOP));
	for (int i = 0; i < silent->size; i++)
		ASSERT_EQ(0, node_send(hub, node_peer(hub, &silent->addresses[i]), 0, i));
	/* One that is closed while it stands in line. */
	ibx_close_peer(node_peer(hub, &silent->addresses[19]));
	ASSERT_EQ(0, node_send(hub, node_peer(hub, &last->address), 0, 0));
	RUN_UNTIL(hub, last, last->received);
	EXPECT_EQ(0, hub->downs);
	EXPECT_EQ(1, hub->flushed);
	crowd_disperse(silent);
}

TEST_HARNESS_MAIN
