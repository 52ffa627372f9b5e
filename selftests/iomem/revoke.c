// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What revokes a region, what does not, and how its owner hears of it. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include "selftests/rig/common/rig.h"

#define SIZE (64 * KiB)

FIXTURE(revoke)
{
	struct rig rig;
	struct memory memory;
	struct ibv_mr *mr;
	struct extent head;
};

ON_BOTH_DRIVERS(revoke);

FIXTURE_SETUP(revoke)
{
	rig_open(&self->rig, variant->driver);
	self->memory = map_buffer(TESTMEM_SCATTERED, 2 * SIZE, true);
	self->mr = must_register(&self->rig, self->memory.addr, SIZE, ACCESS_RW);
	self->head = extent_of(self->mr, 0, 5000);
	check_peer_write(&self->rig, self->head, &self->memory, 0);
	ASSERT_FALSE(notice_waits());
}

FIXTURE_TEARDOWN(revoke)
{
	CHECK(!ibx_dereg_mr(self->mr));
	rig_close(&self->rig);
}

static void check_dead(FIXTURE_DATA(revoke) * self, enum ibx_revocation_reason reason)
{
	uint8_t old[5000];

	check_revoked(self->mr, reason);
	CHECK(!notice_waits());
	read_backing(&self->memory, 0, old, sizeof(old));
	random_bytes(self->rig.ram, sizeof(old));
	CHECK(!peer_can(&self->rig, IBV_WR_RDMA_WRITE, self->head));
	CHECK(!peer_can(&self->rig, IBV_WR_RDMA_READ, self->head));
	CHECK(backing_holds(&self->memory, 0, old, sizeof(old)));
}

static void check_alive(FIXTURE_DATA(revoke) * self)
{
	CHECK(ibx_mr_revoked(self->mr) == IBX_LIVE && !notice_waits());
	check_peer_write(&self->rig, self->head, &self->memory, 0);
}

CASE(revoke, munmap)
{
	ASSERT_EQ(0, munmap(self->memory.addr, self->memory.size));
	check_dead(self, IBX_REVOKED_UNMAPPED);
}

CASE(revoke, munmap_of_the_last_page)
{
	ASSERT_EQ(0, munmap(self->memory.addr + SIZE - PAGE, PAGE));
	check_dead(self, IBX_REVOKED_UNMAPPED);
}

CASE(revoke, not_by_munmap_beside_it)
{
	ASSERT_EQ(0, munmap(self->memory.addr + SIZE, SIZE));
	check_alive(self);
}

CASE(revoke, mmap_over_it)
{
	ASSERT_NE(MAP_FAILED, mmap(self->memory.addr, PAGE, PROT_RW,
				   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	check_dead(self, IBX_REVOKED_UNMAPPED);
}

CASE(revoke, mremap)
{
	void *to = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_EQ(to,
		  mremap(self->memory.addr, 2 * SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, to));
	check_dead(self, IBX_REVOKED_UNMAPPED);
}

CASE(revoke, zap_by_the_driver)
{
	ASSERT_EQ(0, ioctl(self->memory.backing, TESTMEM_ZAP));
	check_dead(self, IBX_REVOKED_UNMAPPED);
	check_region(&self->rig, &self->memory, 0, SIZE);
}

static struct ibv_mr *register_strictly(FIXTURE_DATA(revoke) * self, unsigned int access)
{
	uint8_t *addr = self->memory.addr;
	struct ibv_mr *mr = ibx_reg_io_mr(self->rig.pd, addr, SIZE, (uintptr_t)addr, access);

	CHECK(mr);
	return mr;
}

/* As with ordinary memory, so that a cache of MRs never holds a dead key. */
CASE(revoke, not_by_mprotect_after_ibx_reg_mr)
{
	ASSERT_EQ(0, mprotect(self->memory.addr, SIZE, PROT_READ));
	check_alive(self);
	ASSERT_EQ(0, mprotect(self->memory.addr, SIZE, PROT_RW));
	check_alive(self);

	/* A mapping that grants nothing is still watched. */
	ASSERT_EQ(0, mprotect(self->memory.addr, SIZE, PROT_NONE));
	ASSERT_EQ(0, ioctl(self->memory.backing, TESTMEM_ZAP));
	check_dead(self, IBX_REVOKED_UNMAPPED);
}

CASE(revoke, mprotect_to_read_only_after_ibx_reg_io_mr)
{
	struct ibv_mr *reader = register_strictly(self, IBV_ACCESS_REMOTE_READ);

	ASSERT_EQ(0, ibx_dereg_mr(self->mr));
	self->mr = register_strictly(self, ACCESS_RW);
	self->head = extent_of(self->mr, 0, 5000);

	ASSERT_EQ(0, mprotect(self->memory.addr + PAGE, PAGE, PROT_READ));
	check_dead(self, IBX_REVOKED_PROTECTED);
	EXPECT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(reader, 0, SIZE)));
	EXPECT_TRUE(backing_holds(&self->memory, 0, self->rig.ram, SIZE));

	ASSERT_EQ(0, mprotect(self->memory.addr, SIZE, PROT_NONE));
	check_revoked(reader, IBX_REVOKED_PROTECTED);
	ASSERT_EQ(0, ibx_dereg_mr(reader));
}

CASE(revoke, not_by_mprotect_that_keeps_the_rights)
{
	struct ibv_mr *strict = register_strictly(self, ACCESS_RW);

	ASSERT_EQ(0, mprotect(self->memory.addr, SIZE, PROT_RW | PROT_EXEC));
	check_alive(self);
	ASSERT_EQ(0, ibx_dereg_mr(strict));
}

CASE(revoke, not_by_fork)
{
	struct memory copied = map_bar_as("LARGE", "", 0, 2 * MiB, PROT_RW, MAP_PRIVATE);
	struct ibv_mr *reader =
		must_register(&self->rig, copied.addr, PAGE, IBV_ACCESS_REMOTE_READ);
	int child = fork();

	if (!child)
		_exit(munmap(self->memory.addr, SIZE));
	ASSERT_EQ(0, child_status(child));
	check_alive(self);

	/* Once the owner has its own copy of the page, the region no longer shows it. */
	ASSERT_EQ(IBX_LIVE, ibx_mr_revoked(reader));
	copied.addr[0] = 1;
	check_revoked(reader, IBX_REVOKED_UNMAPPED);
	EXPECT_EQ(EMEDIUMTYPE, register_error(&self->rig, copied.addr, PAGE, 0));
	ASSERT_EQ(0, ibx_dereg_mr(reader));
}

CASE(revoke, notice_for_a_deregistered_mr_is_skipped)
{
	struct ibx_revocation notice;

	ASSERT_EQ(0, ioctl(self->memory.backing, TESTMEM_ZAP));
	ASSERT_EQ(0, ibx_dereg_mr(self->mr));
	self->mr = must_register(&self->rig, self->memory.addr, SIZE, ACCESS_RW);

	ASSERT_EQ(0, fcntl(ibx_revocation_fd(), F_SETFL, O_NONBLOCK));
	ASSERT_EQ(-1, ibx_get_revocation(&notice));
	EXPECT_EQ(EAGAIN, errno);
}

static void *zap_soon(void *memory)
{
	usleep(200000);
	CHECK(!ioctl(((struct memory *)memory)->backing, TESTMEM_ZAP));
	return NULL;
}

CASE(revoke, blocked_reader_wakes)
{
	struct ibx_revocation notice;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, zap_soon, &self->memory));
	ASSERT_EQ(0, ibx_get_revocation(&notice));
	EXPECT_EQ(self->mr, notice.mr);
	ASSERT_EQ(0, pthread_join(thread, NULL));
}

static void check_pci_revocation(struct rig *rig, enum ibv_wr_opcode opcode, bool remove)
{
	struct memory bar;
	struct traffic traffic;
	struct ibv_mr *mr;

	need_pages_for_bars(rig->context);
	if (!remove)
		bind_bar_driver("SPARE", true);
	bar = map_bar("SPARE", 0, 4 * MiB);
	mr = must_register(rig, bar.addr, bar.size, ACCESS_RW);
	check_peer_write(rig, extent_of(mr, 0, 5000), &bar, 0);

	traffic_start(&traffic, rig, opcode, extent_of(mr, 0, 256 * KiB));
	if (remove)
		remove_bar_device("SPARE");
	else
		bind_bar_driver("SPARE", false);
	/* An old kernel unmaps a BAR's file before it announces the removal. */
	check_revoked(mr, remove && is_old_kernel() ? IBX_REVOKED_UNMAPPED : IBX_REVOKED_PCI);
	CHECK(traffic_await_end(&traffic) > 0);

	rig_reconnect(rig);
	CHECK(!peer_can(rig, opcode, extent_of(mr, 0, 100)));
	CHECK(!ibx_dereg_mr(mr));
	unmap(&bar);
	restore_bar_device("SPARE");
}

CASE(revoke, pci_device_removed_during_traffic)
{
	check_pci_revocation(&self->rig, IBV_WR_RDMA_WRITE, true);
	check_pci_revocation(&self->rig, IBV_WR_RDMA_READ, true);
	check_alive(self);
}

CASE(revoke, pci_driver_unbound_during_traffic)
{
	check_pci_revocation(&self->rig, IBV_WR_RDMA_WRITE, false);
	check_pci_revocation(&self->rig, IBV_WR_RDMA_READ, false);
	check_alive(self);
}

TEST_HARNESS_MAIN
