// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Two threads poll one endpoint. One has found nothing and is about to sleep when
 * the other takes the notice that would have woken it. It must still wake for
 * the next event. This program replaces poll(), to hold a thread at that point.
 *
 * It runs on rxe only: on siw a new channel's timers would wake the thread anyway.
 */
#include <kselftest_harness.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "selftests/rig/common/channel.h"

#define WAIT_MS 60000
/* No keep-alive may come to a sleeper's rescue. */
#define KEEPALIVE_MS (10 * WAIT_MS)

static __thread bool is_sleeper;
static atomic_bool sleeper_is_held, sleeper_may_go, sleeper_got_message;

__attribute__((visibility("default"))) int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct timespec timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };

	if (is_sleeper) {
		sleeper_is_held = true;
		AWAIT(sleeper_may_go);
	}
	return ppoll(fds, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}

/* Returns whether a message came in time. It takes one event at a time. */
static bool take_message(struct node *node)
{
	struct ibx_channel_event event;

	while (ibx_endpoint_poll(node->endpoint, &event, 1, WAIT_MS) == 1)
		if (event.type == IBX_CHANNEL_RECEIVED)
			return event.status == IBV_WC_SUCCESS;
	return false;
}

FIXTURE(sleepers)
{
	struct node *sender, *receiver;
	struct ibx_peer *peer;
	pthread_t sleeper;
};

static void *sleep_for_message(void *node)
{
	is_sleeper = true;
	sleeper_got_message = take_message(node);
	return NULL;
}

static struct node *open_node(void)
{
	struct ibx_endpoint_attr attr = { .keepalive_ms = KEEPALIVE_MS,
					  .setup_timeout_ms = KEEPALIVE_MS };
	struct node *node = node_open(machine("RXE"), machine("RXE_ADDRESS"), 0, attr);

	node_add_srqs(node, 1, 8);
	return node;
}

FIXTURE_SETUP(sleepers)
{
	become_user(false);
	self->sender = open_node();
	self->receiver = open_node();
	self->peer = node_peer(self->sender, &self->receiver->address);
	ASSERT_EQ(0, node_send(self->sender, self->peer, 0, 0));
	RUN_UNTIL(self->sender, self->receiver,
		  self->sender->sent && self->receiver->received && self->receiver->ups);

	ASSERT_EQ(0, pthread_create(&self->sleeper, NULL, sleep_for_message, self->receiver));
	AWAIT(sleeper_is_held);
}

FIXTURE_TEARDOWN(sleepers)
{
}

/* Returns once the receiver's device has acknowledged the message. */
static void send_message(FIXTURE_DATA(sleepers) * self)
{
	int sent = self->sender->sent;

	CHECK(!node_send(self->sender, self->peer, 0, sent));
	RUN_UNTIL(self->sender, NULL, self->sender->sent > sent);
}

static void take_message_and_notice(struct node *node)
{
	struct pollfd watch = { .fd = ibx_endpoint_fd(node->endpoint), .events = POLLIN };

	CHECK(poll(&watch, 1, WAIT_MS) == 1);
	/* An endpoint that has events reads its notices only once a clock tick has passed. */
	usleep(20000);
	CHECK(take_message(node));
}

CASE(sleepers, wake_for_a_message_that_comes_after_another_thread_has_left)
{
	send_message(self);
	take_message_and_notice(self->receiver);
	sleeper_may_go = true;
	send_message(self);

	ASSERT_EQ(0, pthread_join(self->sleeper, NULL));
	EXPECT_TRUE(sleeper_got_message);
}

CASE(sleepers, wake_for_a_message_that_another_thread_left_behind)
{
	send_message(self);
	send_message(self);
	take_message_and_notice(self->receiver);
	sleeper_may_go = true;

	ASSERT_EQ(0, pthread_join(self->sleeper, NULL));
	EXPECT_TRUE(sleeper_got_message);
}

TEST_HARNESS_MAIN
