// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Before Linux 6.4, rxe calls a CQ's handler from a tasklet that lies inside
 * the CQ, and frees the CQ without waiting for it. So the module has to wait
 * before it destroys a CQ of its own. Later kernels wait themselves, so only
 * the older ones can fail this test.
 */
#include <kselftest_harness.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>

#include "selftests/rig/common/share.h"
#include "selftests/rig/modules/ibx_hooks.h"

/* A round shows nothing if the caller is held up for longer than the handler. */
#define ROUNDS 3
#define DELAY_MS 150
#define CALLER_CPU 0
#define HANDLER_CPU 1

FIXTURE(cq_handler)
{
	struct shared shared;
	int hooks;
};

static bool allow_cpus(int first, int second)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(first, &set);
	CPU_SET(second, &set);
	return !sched_setaffinity(0, sizeof(set), &set);
}

static bool move_to_cpu(int cpu)
{
	return allow_cpus(cpu, cpu);
}

FIXTURE_SETUP(cq_handler)
{
	if (!move_to_cpu(HANDLER_CPU) || !move_to_cpu(CALLER_CPU))
		skip_test("two CPUs");
	self->hooks = hooks_open();
	become_user(false);
	shared_prepare(&self->shared, "RXE");
	ASSERT_EQ(0, ioctl(self->hooks, HOOKS_DELAY_CQ_HANDLER, DELAY_MS));
}

FIXTURE_TEARDOWN(cq_handler)
{
	close(self->hooks);
}

static void begin_round(struct shared *shared)
{
	CHECK(move_to_cpu(CALLER_CPU));
	shared->group = NULL;
	shared_create_objects(shared);
	shared_connect(shared, shared->qp);
}

static void arm(struct shared *shared)
{
	struct pollfd watch = { ibx_group_wait_fd(shared->group, shared->cq), POLLIN, 0 };

	CHECK(watch.fd >= 0 && !poll(&watch, 1, 0));
	close(watch.fd);
}

/* rxe's tasklets run on the CPU that posts. */
static void post_write(struct shared *shared)
{
	CHECK(!shared_post(shared, IBV_WR_RDMA_WRITE, (struct ibx_sge){ 0, 1, shared->mr },
			   IBV_SEND_SIGNALED));
}

static void *post_on_handler_cpu(void *shared)
{
	CHECK(move_to_cpu(HANDLER_CPU));
	post_write(shared);
	return NULL;
}

/* It spins, so that it is back while the handler still runs. */
static void take_completion(struct shared *shared)
{
	struct ibx_wc wc;
	int taken;

	do
		taken = ibx_group_poll_cq(shared->group, shared->cq, 1, &wc);
	while (!taken);
	CHECK(taken == 1 && wc.status == IBV_WC_SUCCESS);
}

/* The handler holds up the thread that is returned, which the caller joins. */
static pthread_t start_handler_elsewhere(struct shared *shared)
{
	pthread_t poster;

	arm(shared);
	CHECK(!pthread_create(&poster, NULL, post_on_handler_cpu, shared));
	take_completion(shared);
	return poster;
}

static void end_round(struct shared *shared, pthread_t poster)
{
	CHECK(!ibx_group_destroy(shared->group, shared->qp));
	CHECK(!ibx_group_destroy(shared->group, shared->cq));
	CHECK(!pthread_join(poster, NULL));
	CHECK(!ibx_leave_group(shared->group));
	far_expect(&shared->far, RDMA_CM_EVENT_DISCONNECTED);
	far_hang_up(shared->far.id);
}

CASE(cq_handler, is_over_before_its_cq_is_destroyed)
{
	for (int round = 0; round < ROUNDS; round++) {
		begin_round(&self->shared);
		end_round(&self->shared, start_handler_elsewhere(&self->shared));
	}
	EXPECT_LT(0U, hooks_count(self->hooks).delayed_handlers);
	EXPECT_EQ(0U, hooks_count(self->hooks).cqs_destroyed_early);
}

/* The tasklet is queued on one CPU while it still runs on the other. */
CASE(cq_handler, is_over_when_a_second_run_was_due)
{
	for (int round = 0; round < ROUNDS; round++) {
		pthread_t poster;

		begin_round(&self->shared);
		poster = start_handler_elsewhere(&self->shared);
		arm(&self->shared);
		post_write(&self->shared);
		take_completion(&self->shared);

		/* The second run will take this CPU, so the caller must be free to leave it. */
		ASSERT_TRUE(allow_cpus(CALLER_CPU, HANDLER_CPU));
		end_round(&self->shared, poster);
	}
	EXPECT_LT(0U, hooks_count(self->hooks).delayed_handlers);
	EXPECT_EQ(0U, hooks_count(self->hooks).cqs_destroyed_early);
}

TEST_HARNESS_MAIN
