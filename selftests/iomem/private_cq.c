// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The module registers regions through a CQ of its own, which goes soon
 * after the PD. Before Linux 6.4, rxe calls that CQ's handler from a tasklet that
 * lies inside the CQ, and frees the CQ without waiting for it. Later kernels
 * wait, so only the older ones can fail this test.
 */
#include <kselftest_harness.h>
#include <sched.h>

#include <rdma/ib_annex.h>

#include "selftests/rig/common/rig.h"
#include "selftests/rig/modules/ibx_hooks.h"
#include "tools/common/device.h"

/* A round shows nothing if the caller is held up for longer than the handler. */
#define ROUNDS 3
#define DELAY_MS 100
#define CALLER_CPU 0
#define HANDLER_CPU 1

FIXTURE(private_cq)
{
	struct rig rig;
	int hooks;
};

static bool move_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return !sched_setaffinity(0, sizeof(set), &set);
}

FIXTURE_SETUP(private_cq)
{
	if (!move_to_cpu(HANDLER_CPU) || !move_to_cpu(CALLER_CPU))
		skip_test("two CPUs");
	self->hooks = hooks_open();
	ASSERT_EQ(0, ioctl(self->hooks, HOOKS_POST_ON_CPU, HANDLER_CPU));
	become_user(false);
	self->rig.context = open_device_named(machine("RXE"));
	ASSERT_NE(NULL, self->rig.context);
}

FIXTURE_TEARDOWN(private_cq)
{
	close(self->hooks);
}

/* Closing a node makes the module look for ended PDs at once. Its own PD goes last. */
static void end_pd(struct ibv_pd *pd)
{
	CHECK(!ibv_dealloc_pd(pd));
	close(open(IB_ANNEX_NODE, O_RDWR));
	AWAIT(shell("rdma resource show pd | grep -q ib_annex"));
}

static void use_a_new_pd(struct rig *rig, int hooks, void *page)
{
	struct ibv_mr *first;

	rig->pd = ibv_alloc_pd(rig->context);
	CHECK(rig->pd);
	/* The first completes before the CQ is armed, and leaves it armed for the second. */
	CHECK(!ioctl(hooks, HOOKS_DELAY_CQ_HANDLER, 0));
	first = must_register(rig, page, PAGE, ACCESS_RW);
	CHECK(!ioctl(hooks, HOOKS_DELAY_CQ_HANDLER, DELAY_MS));
	CHECK(!register_error(rig, page, PAGE, ACCESS_RW));
	CHECK(!ibx_dereg_mr(first));
	end_pd(rig->pd);
}

CASE(private_cq, is_not_destroyed_while_its_handler_runs)
{
	struct memory buffer = map_buffer(TESTMEM_COMPOUND, PAGE, false);

	for (int round = 0; round < ROUNDS; round++)
		use_a_new_pd(&self->rig, self->hooks, buffer.addr);

	EXPECT_LT(0U, hooks_count(self->hooks).delayed_handlers);
	EXPECT_EQ(0U, hooks_count(self->hooks).cqs_destroyed_early);
}

/* The tasklet is queued on one CPU while it still runs on the other. */
CASE(private_cq, is_not_destroyed_while_a_second_run_is_due)
{
	struct memory buffer = map_buffer(TESTMEM_COMPOUND, PAGE, false);
	struct rig *rig = &self->rig;
	cpu_set_t both;

	CPU_ZERO(&both);
	CPU_SET(CALLER_CPU, &both);
	CPU_SET(HANDLER_CPU, &both);
	ASSERT_EQ(0, ioctl(self->hooks, HOOKS_DELAY_CQ_HANDLER, 2 * DELAY_MS));
	for (int round = 0; round < ROUNDS; round++) {
		struct ibv_mr *first;

		ASSERT_TRUE(move_to_cpu(CALLER_CPU));
		rig->pd = ibv_alloc_pd(rig->context);
		ASSERT_EQ(0, ioctl(self->hooks, HOOKS_POST_ON_CPU, HANDLER_CPU));
		first = must_register(rig, buffer.addr, PAGE, ACCESS_RW);
		ASSERT_EQ(0, register_error(rig, buffer.addr, PAGE, ACCESS_RW));
		ASSERT_EQ(0, ioctl(self->hooks, HOOKS_POST_ON_CPU, CALLER_CPU));
		ASSERT_EQ(0, register_error(rig, buffer.addr, PAGE, ACCESS_RW));

		/* The second run will take this CPU, so the caller must be free to leave it. */
		ASSERT_EQ(0, sched_setaffinity(0, sizeof(both), &both));
		ASSERT_EQ(0, ibx_dereg_mr(first));
		end_pd(rig->pd);
	}
	EXPECT_EQ(0U, hooks_count(self->hooks).cqs_destroyed_early);
}

TEST_HARNESS_MAIN
