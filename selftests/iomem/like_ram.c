// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibx_reg_mr() takes for I/O memory what it takes for RAM. */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

/* IBV_ACCESS_FLUSH_GLOBAL and IBV_ACCESS_FLUSH_PERSISTENT. */
#define ACCESS_FLUSH (3 << 8)

FIXTURE(like_ram)
{
	struct rig rig;
	struct memory bar;
};

ON_BOTH_DRIVERS(like_ram);

FIXTURE_SETUP(like_ram)
{
	rig_open(&self->rig, variant->driver);
	self->bar = map_bar("LARGE", 0, 2 * MiB);
}

FIXTURE_TEARDOWN(like_ram)
{
	rig_close(&self->rig);
}

CASE(like_ram, every_right_registers_and_only_a_window_fails)
{
	struct ibv_mr *mr = must_register(&self->rig, self->bar.addr, PAGE,
					  ACCESS_RW | IBV_ACCESS_REMOTE_ATOMIC |
						  IBV_ACCESS_MW_BIND | ACCESS_FLUSH);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)self->bar.addr, 100, IBV_ACCESS_REMOTE_READ },
	};
	uint64_t value = 41;

	if (has_windows(&self->rig)) {
		struct ibv_mw *window = ibv_alloc_mw(self->rig.pd, IBV_MW_TYPE_1);

		memcpy(self->bar.addr, &value, 8);
		ASSERT_TRUE(peer_can(&self->rig, IBV_WR_ATOMIC_FETCH_AND_ADD, extent_of(mr, 0, 8)));
		value++;
		EXPECT_TRUE(backing_holds(&self->bar, 0, &value, 8));

		EXPECT_TRUE(ibv_bind_mw(self->rig.pair.far.qp, window, &bind) ||
			    pair_wait(&self->rig.pair.far, 20000) > 0);
		rig_reconnect(&self->rig);
		ASSERT_EQ(0, ibv_dealloc_mw(window));
	}
	check_transfers(&self->rig, extent_of(mr, 0, PAGE), &self->bar, 0);
	ASSERT_EQ(0, ibx_dereg_mr(mr));

	EXPECT_EQ(EINVAL,
		  register_error(&self->rig, self->bar.addr, PAGE, IBV_ACCESS_REMOTE_ATOMIC));
}

CASE(like_ram, on_demand_gives_a_key_that_works)
{
	struct ibv_mr *mr =
		must_register(&self->rig, self->bar.addr, PAGE, ACCESS_RW | IBV_ACCESS_ON_DEMAND);

	check_peer_write(&self->rig, extent_of(mr, 0, PAGE), &self->bar, 0);
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

/* The library remembers where it last saw I/O memory. */
CASE(like_ram, ram_in_the_place_of_a_bar)
{
	struct memory ram = { self->bar.addr, PAGE, memfd_create("ram", 0), 0 };
	struct ibv_mr *mr;

	check_region(&self->rig, &self->bar, 0, PAGE);
	ASSERT_EQ(0, ftruncate(ram.backing, PAGE));
	ASSERT_EQ(0, munmap(self->bar.addr, self->bar.size));
	ASSERT_EQ(ram.addr, mmap(ram.addr, PAGE, PROT_RW, MAP_SHARED | MAP_FIXED, ram.backing, 0));

	mr = must_register(&self->rig, ram.addr, PAGE, ACCESS_RW);
	EXPECT_FALSE(ibx_is_io_mr(mr));
	check_peer_write(&self->rig, extent_of(mr, 0, PAGE), &ram, 0);
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

TEST_HARNESS_MAIN
