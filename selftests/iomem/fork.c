// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_fork_init() keeps registered I/O memory from children, as it does ordinary memory. */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

static bool child_has(void *addr)
{
	int child = fork();

	if (!child)
		_exit(!msync(addr, PAGE, MS_ASYNC));
	return child_status(child);
}

static void check_inheritance(bool inherited)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr;
	struct rig rig;
	int log;

	rig_open(&rig, "RXE");
	log = log_watch();
	mr = must_register(&rig, bar.addr + PAGE, PAGE, ACCESS_RW);
	CHECK(child_has(bar.addr + PAGE) == inherited);
	check_peer_write(&rig, extent_of(mr, 0, PAGE), &bar, PAGE);
	CHECK(!ibx_dereg_mr(mr));
	unmap(&bar);
	rig_close(&rig);
	CHECK(log_is_silent(log));
}

TEST(children_inherit_by_default)
{
	check_inheritance(true);
}

TEST(not_after_fork_init)
{
	ASSERT_EQ(0, ibv_fork_init());
	check_inheritance(false);
}

TEST_HARNESS_MAIN
