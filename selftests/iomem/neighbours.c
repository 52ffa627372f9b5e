// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A pool changes one slice of its mapping while another is registered. The kernel
 * then announces that it clears the whole huge page, just as for a driver's zap.
 */
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include "selftests/rig/common/rig.h"

#define HUGE (2 * MiB)
#define SLICE (64 * KiB)

FIXTURE(neighbours)
{
	struct rig rig;
	struct memory memory;
	/* Of a huge page that the mapping covers. The region is its first slice. */
	size_t offset;
	struct ibv_mr *mr;
};

FIXTURE_VARIANT(neighbours)
{
	const char *driver;
	bool bar;
};

FIXTURE_VARIANT_ADD(neighbours, rxe_bar) VARIANT_IS("RXE", true);
FIXTURE_VARIANT_ADD(neighbours, rxe_buffer) VARIANT_IS("RXE", false);
FIXTURE_VARIANT_ADD(neighbours, siw_bar) VARIANT_IS("SIW", true);

static size_t offset_of_huge_page(const struct memory *memory)
{
	return -(uintptr_t)memory->addr % HUGE;
}

FIXTURE_SETUP(neighbours)
{
	rig_open(&self->rig, variant->driver);
	/* Older kernels never give back the type of a BAR that was split, so keep out of the way. */
	if (variant->bar)
		self->memory = map_bar("LARGE", 3 * GiB / 2, 2 * HUGE);
	else
		self->memory = map_buffer(TESTMEM_SCATTERED, 2 * HUGE, true);
	self->offset = offset_of_huge_page(&self->memory);
	self->mr = must_register(&self->rig, self->memory.addr + self->offset, SLICE, ACCESS_RW);
}

FIXTURE_TEARDOWN(neighbours)
{
	CHECK(!ibx_dereg_mr(self->mr));
	rig_close(&self->rig);
}

static uint8_t *neighbour(FIXTURE_DATA(neighbours) * self)
{
	return self->memory.addr + self->offset + MiB;
}

static void check_alive(FIXTURE_DATA(neighbours) * self)
{
	CHECK(ibx_mr_revoked(self->mr) == IBX_LIVE && !notice_waits());
	check_peer_write(&self->rig, extent_of(self->mr, 0, SLICE), &self->memory, self->offset);
}

CASE(neighbours, munmap)
{
	ASSERT_EQ(0, munmap(neighbour(self), SLICE));
	check_alive(self);
	ASSERT_EQ(0, munmap(self->mr->addr, PAGE));
	check_revoked(self->mr, IBX_REVOKED_UNMAPPED);
}

CASE(neighbours, mprotect)
{
	ASSERT_EQ(0, mprotect(neighbour(self), SLICE, PROT_NONE));
	check_alive(self);
}

CASE(neighbours, madvise)
{
	ASSERT_EQ(0, madvise(neighbour(self), SLICE, MADV_DONTFORK));
	check_alive(self);
}

CASE(neighbours, mmap_over_it)
{
	ASSERT_NE(MAP_FAILED, mmap(neighbour(self), SLICE, PROT_RW,
				   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	check_alive(self);
}

CASE(neighbours, mremap)
{
	void *to = mmap(NULL, SLICE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_EQ(to, mremap(neighbour(self), SLICE, SLICE, MREMAP_MAYMOVE | MREMAP_FIXED, to));
	check_alive(self);
}

CASE(neighbours, a_zap_of_exactly_one_huge_page_still_revokes)
{
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, 2 * HUGE, true);
	size_t offset = offset_of_huge_page(&buffer);
	struct ibv_mr *mr;

	ASSERT_TRUE(!offset || !munmap(buffer.addr, offset));
	ASSERT_EQ(0, munmap(buffer.addr + offset + HUGE, HUGE - offset));
	mr = must_register(&self->rig, buffer.addr + offset, SLICE, ACCESS_RW);

	ASSERT_EQ(0, ioctl(buffer.backing, TESTMEM_ZAP));
	EXPECT_EQ(IBX_REVOKED_UNMAPPED, ibx_mr_revoked(mr));
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 0, 100)));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

TEST_HARNESS_MAIN
