// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Children inherit I/O memory, whether or not it is or was registered. */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

/* The child writes through its mapping, and the byte must reach the BAR. */
static bool child_has(const struct memory *bar, size_t offset)
{
	uint8_t byte = ~bar->addr[offset];
	int child = fork();

	if (!child) {
		bar->addr[offset] = byte;
		_exit(0);
	}
	return !child_status(child) && backing_holds(bar, offset, &byte, 1);
}

static void check_inheritance(void)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr;
	struct rig rig;
	int log;

	rig_open(&rig, "RXE");
	log = log_watch();
	CHECK(!register_error(&rig, bar.addr + PAGE, PAGE, ACCESS_RW));
	CHECK(child_has(&bar, PAGE));

	mr = must_register(&rig, bar.addr + PAGE, PAGE, ACCESS_RW);
	CHECK(child_has(&bar, PAGE));
	check_peer_write(&rig, extent_of(mr, 0, PAGE), &bar, PAGE);
	CHECK(!ibx_dereg_mr(mr));
	unmap(&bar);
	rig_close(&rig);
	CHECK(log_is_silent(log));
}

TEST(children_inherit_by_default)
{
	check_inheritance();
}

TEST(also_after_fork_init)
{
	ASSERT_EQ(0, ibv_fork_init());
	check_inheritance();
}

TEST_HARNESS_MAIN
