// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Pages that siw has been given stay until their PD goes, and keep the module
 * from being unloaded. A registration that was refused has given it none.
 */
#include <kselftest_harness.h>
#include <sched.h>

#include "selftests/rig/common/rig.h"
#include "tools/common/device.h"

FIXTURE(siw_pages)
{
	struct rig rig;
	struct memory bar;
};

static bool module_is_idle(void)
{
	return !read_number("/sys/module/ib_annex/refcnt");
}

FIXTURE_SETUP(siw_pages)
{
	need_disposable_machine();
	/* Earlier tests' pages may linger. */
	AWAIT(module_is_idle());

	/* Loopback is down in a new network namespace, and siw needs it to register. */
	become(0);
	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	become_user(true);
	self->rig.context = open_device_named(machine("SIW"));
	ASSERT_NE(NULL, self->rig.context);
	self->rig.pd = ibv_alloc_pd(self->rig.context);
	ASSERT_NE(NULL, self->rig.pd);
	self->bar = map_bar("SPARE", 0, 2 * MiB);
}

FIXTURE_TEARDOWN(siw_pages)
{
}

/* The library's descriptor holds the module too. */
static void close_annex_node(void)
{
	CHECK(!close(ibx_revocation_fd()));
}

CASE(siw_pages, a_refused_registration_keeps_none)
{
	ASSERT_EQ(ENETDOWN, register_error(&self->rig, self->bar.addr, PAGE, ACCESS_RW));
	close_annex_node();
	AWAIT(module_is_idle());
	EXPECT_EQ(0, ibv_dealloc_pd(self->rig.pd));
}

CASE(siw_pages, one_that_worked_keeps_them_until_the_pd_goes)
{
	ASSERT_EQ(0, shell("ip link set lo up"));
	ASSERT_EQ(0, register_error(&self->rig, self->bar.addr, PAGE, ACCESS_RW));
	close_annex_node();
	EXPECT_FALSE(module_is_idle());
	ASSERT_EQ(0, ibv_dealloc_pd(self->rig.pd));
	AWAIT(module_is_idle());
}

TEST_HARNESS_MAIN
