// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* While a PCI device's regions are being fenced, other memory can still be registered. */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"
#include "selftests/rig/modules/ibx_hooks.h"
#include "tools/common/device.h"

FIXTURE(slow_fence)
{
	bool unused;
};

FIXTURE_SETUP(slow_fence)
{
	bind_bar_driver("SPARE", true);
	become_user(true);
}

FIXTURE_TEARDOWN_PARENT(slow_fence)
{
	if (!shell("test -e %s/driver", bar_device("SPARE")))
		bind_bar_driver("SPARE", false);
	restore_bar_device("SPARE");
}

static struct rig unconnected_rig(const char *driver)
{
	struct rig rig = { .context = open_device_named(machine(driver)) };

	CHECK(rig.context);
	rig.pd = ibv_alloc_pd(rig.context);
	CHECK(rig.pd);
	return rig;
}

/* Someone whose memory has nothing to do with the device that is going. */
struct bystander {
	struct rig rig;
	struct memory buffer;
	struct memory bar;
	atomic_bool done;
};

static void *register_both(void *data)
{
	struct bystander *bystander = data;
	struct ibx_region_info info;

	CHECK(!register_error(&bystander->rig, bystander->buffer.addr, PAGE, ACCESS_RW));
	CHECK(!register_error(&bystander->rig, bystander->bar.addr, PAGE, ACCESS_RW));
	/* This is what ibx ls does, and the first region is the one that is being fenced. */
	CHECK(!ibx_next_region(0, &info, sizeof(info)));
	bystander->done = true;
	return NULL;
}

/* The child closes its copy of the hooks, so that the hold ends if the test dies. */
static int start_unbinding(int hooks)
{
	int pid = fork();

	if (!pid) {
		close(hooks);
		bind_bar_driver("SPARE", false);
		_exit(0);
	}
	return pid;
}

CASE(slow_fence, others_register_while_a_driver_is_unbound)
{
	struct bystander bystander = { .rig = unconnected_rig("RXE"),
				       .buffer = map_buffer(TESTMEM_COMPOUND, PAGE, false),
				       .bar = map_bar("LARGE", 0, 2 * MiB) };
	struct memory spare = map_bar("SPARE", 0, 2 * MiB);
	struct rig owner = unconnected_rig("SIW");
	struct ibv_mr *mr = must_register(&owner, spare.addr, PAGE, ACCESS_RW);
	int hooks = hooks_open(), unbinder;
	pthread_t thread;

	ASSERT_EQ(0, ioctl(hooks, HOOKS_HOLD_DEREGISTRATIONS, 1));
	unbinder = start_unbinding(hooks);
	AWAIT(hooks_count(hooks).held_deregistrations);

	/* A registration that waited for the fence could not be interrupted, so it gets a thread. */
	ASSERT_EQ(0, pthread_create(&thread, NULL, register_both, &bystander));
	for (int tries = 0; !bystander.done && tries < 6000; tries++)
		usleep(10000);
	EXPECT_TRUE(bystander.done);
	EXPECT_EQ(0, waitpid(unbinder, NULL, WNOHANG));

	ASSERT_EQ(0, ioctl(hooks, HOOKS_HOLD_DEREGISTRATIONS, 0));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	ASSERT_EQ(0, child_status(unbinder));
	check_revoked(mr, IBX_REVOKED_PCI);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

TEST_HARNESS_MAIN
