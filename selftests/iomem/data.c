// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Bytes land where they should, for every kind of memory and shape of range. */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

FIXTURE(data)
{
	struct rig rig;
};

ON_BOTH_DRIVERS(data);

FIXTURE_SETUP(data)
{
	rig_open(&self->rig, variant->driver);
}

FIXTURE_TEARDOWN(data)
{
	rig_close(&self->rig);
}

CASE(data, odd_offset_of_a_bar)
{
	struct memory bar = map_bar("LARGE", 0, 4 * MiB);

	ASSERT_EQ(NULL, ibv_reg_mr(self->rig.pd, bar.addr + 12345, 10000, ACCESS_RW));
	check_region(&self->rig, &bar, 12345, 10000);
}

CASE(data, a_few_bytes)
{
	struct memory bar = map_bar("LARGE", 0, 4 * MiB);

	check_region(&self->rig, &bar, 77, 1);
	/* Split evenly: some releases of siw garble other short reads over two pages, of RAM too. */
	check_region(&self->rig, &bar, PAGE - 3, 6);
	check_region(&self->rig, &bar, 2 * MiB - 100, 200);
	check_region(&self->rig, &bar, 4 * MiB - 1, 1);
}

CASE(data, small_bar)
{
	struct memory bar = map_bar("SMALL", 0, 64 * KiB);

	rig_close(&self->rig);
	become_user(true);
	rig_open_device(&self->rig, machine(variant->driver));
	check_region(&self->rig, &bar, 0, bar.size);
}

CASE(data, bar_mapped_on_fault)
{
	struct memory bar = map_bar_lazily("LARGE", 4 * MiB);

	check_region(&self->rig, &bar, 2 * MiB - 5000, 70000);
}

CASE(data, reserved_ram)
{
	struct memory reserved = map_reserved(4 * MiB);

	check_region(&self->rig, &reserved, 2 * MiB - 5001, 70000);
}

/* It would let a socket free a slab, or a page that has no reference count of its own. */
static bool is_old_siw(const struct rig *rig)
{
	return !rig->is_rxe && is_old_kernel();
}

CASE(data, driver_buffers_of_every_kind)
{
	for (int kind = TESTMEM_SCATTERED; kind <= TESTMEM_RESERVED_PAGES; kind++) {
		for (int lazy = 0; lazy <= 1; lazy++) {
			struct memory buffer = map_buffer(kind, 256 * KiB, lazy);

			if (is_old_siw(&self->rig) &&
			    (kind == TESTMEM_HIGH_ORDER || kind == TESTMEM_DMA_COHERENT))
				CHECK(register_error(&self->rig, buffer.addr, buffer.size, 0) ==
				      ENXIO);
			else
				check_region(&self->rig, &buffer, 4097, 200000);
			unmap(&buffer);
		}
	}
}

CASE(data, slab_object)
{
	struct memory buffer = map_buffer(TESTMEM_KMALLOC, 2 * PAGE, false);

	if (is_old_siw(&self->rig))
		CHECK(register_error(&self->rig, buffer.addr, buffer.size, 0) == ENXIO);
	else
		check_region(&self->rig, &buffer, 0, buffer.size);
}

CASE(data, several_mappings_and_kinds)
{
	struct memory parts[] = { map_bar("LARGE", 8 * MiB, 4 * PAGE),
				  map_buffer(TESTMEM_SCATTERED, 4 * PAGE, true),
				  map_reserved(4 * PAGE), map_bar("SPARE", PAGE, 4 * PAGE) };
	size_t part = 4 * PAGE, size = ARRAY_SIZE(parts) * part;
	uint8_t *all = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		ASSERT_EQ(all + i * part, mremap(parts[i].addr, part, part,
						 MREMAP_MAYMOVE | MREMAP_FIXED, all + i * part));
	mr = must_register(&self->rig, all, size, ACCESS_RW);

	random_bytes(self->rig.ram, size);
	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 0, size)));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		EXPECT_TRUE(backing_holds(&parts[i], 0, self->rig.ram + i * part, part));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, overlapping_regions_go_one_by_one)
{
	struct memory bar = map_bar("LARGE", 0, 8 * MiB);
	struct ibv_mr *low = must_register(&self->rig, bar.addr, 5 * MiB, ACCESS_RW);
	struct ibv_mr *high = must_register(&self->rig, bar.addr + 3 * MiB, 5 * MiB, ACCESS_RW);

	check_peer_write(&self->rig, extent_of(low, 4 * MiB, 9000), &bar, 4 * MiB);
	ASSERT_EQ(0, ibx_dereg_mr(low));
	check_peer_write(&self->rig, extent_of(high, MiB, 9000), &bar, 4 * MiB);
	ASSERT_EQ(0, ibx_dereg_mr(high));
}

/* Each mapping is one step, so the last region needs old pagemaps and new ones between them. */
CASE(data, region_over_several_pagemaps)
{
	struct memory second = map_bar("LARGE", GiB + 2 * MiB, 2 * MiB);
	struct memory fourth = map_bar("LARGE", GiB + 6 * MiB, 2 * MiB);
	struct memory all = map_bar("LARGE", GiB, 10 * MiB);
	struct ibv_mr *mrs[] = { must_register(&self->rig, second.addr, 1, ACCESS_RW),
				 must_register(&self->rig, fourth.addr, 1, ACCESS_RW), NULL };

	mrs[2] = must_register(&self->rig, all.addr, all.size, ACCESS_RW);
	ASSERT_EQ(0, ibx_dereg_mr(mrs[0]));
	ASSERT_EQ(0, ibx_dereg_mr(mrs[1]));
	for (size_t edge = 2 * MiB; edge < all.size; edge += 2 * MiB)
		check_peer_write(&self->rig, extent_of(mrs[2], edge - 99, 200), &all, edge - 99);
	ASSERT_EQ(0, ibx_dereg_mr(mrs[2]));
}

CASE(data, another_process_and_another_device)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr = must_register(&self->rig, bar.addr, bar.size, ACCESS_RW);
	int child = fork();

	if (!child) {
		struct rig other;

		rig_open(&other, self->rig.is_rxe ? "SIW" : "RXE");
		check_region(&other, &bar, 100, 5000);
		/* The parent's MR is not the child's to destroy. */
		_exit(ibx_dereg_mr(mr));
	}
	ASSERT_EQ(0, child_status(child));
	check_transfers(&self->rig, extent_of(mr, 100, 5000), &bar, 100);
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, longest_region)
{
	struct memory bar = map_bar("LARGE", 0, 2 * GiB);
	struct ibx_device_attr attr;
	struct ibv_mr *mr;
	size_t last;

	need_pages_for_bars(self->rig.context);
	ASSERT_EQ(0, ibx_query(self->rig.context, &attr, sizeof(attr)));
	ASSERT_GE(attr.max_length, GiB);
	mr = must_register(&self->rig, bar.addr, attr.max_length, ACCESS_RW);
	last = attr.max_length - 10000;
	check_transfers(&self->rig, extent_of(mr, last, 10000), &bar, last);
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, keys_reach_only_their_bytes_and_their_pd)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr = must_register(&self->rig, bar.addr + 100, 1000, ACCESS_RW);
	struct ibv_mr *foreign = ibx_reg_mr(self->rig.peer_pd, bar.addr, 1000, ACCESS_RW);
	uint8_t old[PAGE];

	ASSERT_NE(NULL, foreign);
	read_backing(&bar, 0, old, PAGE);
	random_bytes(self->rig.ram, PAGE);
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 1, 1000)));
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, -1, 10)));
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(foreign, 0, 10)));
	EXPECT_TRUE(backing_holds(&bar, 0, old, PAGE));
	ASSERT_EQ(0, ibx_dereg_mr(foreign));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, key_is_dead_after_deregistration)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr = must_register(&self->rig, bar.addr, PAGE, ACCESS_RW), copy = *mr;

	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(&copy, 0, 100)));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(&copy, 0, 100)));
	EXPECT_FALSE(notice_waits());
}

static void check_read_only(struct rig *rig, int prot, int flags)
{
	struct memory writable = map_bar("LARGE", 0, 2 * MiB);
	struct memory bar = map_bar_as("LARGE", "", 0, 2 * MiB, prot, flags);
	struct ibv_mr *mr = must_register(rig, bar.addr, bar.size, IBV_ACCESS_REMOTE_READ);
	struct extent at = extent_of(mr, 0, 5000);
	uint8_t bytes[5000];

	random_bytes(bytes, sizeof(bytes));
	memcpy(writable.addr, bytes, sizeof(bytes));
	CHECK(peer_can(rig, IBV_WR_RDMA_READ, at) && !memcmp(rig->ram, bytes, sizeof(bytes)));

	memset(rig->ram, 0, sizeof(bytes));
	CHECK(!peer_can(rig, IBV_WR_RDMA_WRITE, at));
	/* An old rxe warns when a READ's answer cannot be stored, in RAM too. */
	if (!is_old_kernel())
		CHECK(pair_run(&rig->pair.far, IBV_WR_RDMA_READ, at,
			       extent_of(rig->ram_mr, 0, 5000)));
	CHECK(backing_holds(&bar, 0, bytes, sizeof(bytes)));
	CHECK(register_error(rig, bar.addr, 1, IBV_ACCESS_LOCAL_WRITE) == EACCES);
	CHECK(register_error(rig, bar.addr, 1, ACCESS_RW) == EACCES);
	CHECK(!ibx_dereg_mr(mr));
}

CASE(data, read_only_mapping)
{
	check_read_only(&self->rig, PROT_READ, MAP_SHARED);
}

CASE(data, private_mapping_is_read_only)
{
	check_read_only(&self->rig, PROT_RW, MAP_PRIVATE);
}

CASE(data, chosen_iova)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr = ibx_reg_io_mr(self->rig.pd, bar.addr + 5, 9000, 0x7005, ACCESS_RW);

	need_pages_for_bars(self->rig.context);
	if (!self->rig.is_rxe) {
		ASSERT_EQ(NULL, mr);
		ASSERT_EQ(EOPNOTSUPP, errno);
		return;
	}
	ASSERT_NE(NULL, mr);
	check_transfers(&self->rig, (struct extent){ mr, 0x7005, 9000 }, &bar, 5);
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(mr, 0, 8)));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, atomics_follow_the_capability)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *mr = ibx_reg_io_mr(self->rig.pd, bar.addr, PAGE, (uintptr_t)bar.addr,
					  ACCESS_RW | IBV_ACCESS_REMOTE_ATOMIC);
	int error = errno;
	struct ibx_device_attr attr;
	uint64_t value = 41;

	need_pages_for_bars(self->rig.context);
	ASSERT_EQ(0, ibx_query(self->rig.context, &attr, sizeof(attr)));
	ASSERT_EQ(self->rig.is_rxe, !!(attr.caps & IBX_CAP_ATOMIC));
	if (!self->rig.is_rxe) {
		ASSERT_EQ(NULL, mr);
		ASSERT_EQ(EOPNOTSUPP, error);
		return;
	}
	memcpy(bar.addr + 64, &value, 8);
	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_ATOMIC_FETCH_AND_ADD, extent_of(mr, 64, 8)));
	EXPECT_EQ(0, memcmp(self->rig.ram, &value, 8));
	value++;
	EXPECT_TRUE(backing_holds(&bar, 64, &value, 8));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(data, ordinary_memory_takes_the_stock_path)
{
	uint8_t *bytes = calloc(1, 9000);
	struct ibv_mr *mr = must_register(&self->rig, bytes, 9000, ACCESS_RW);

	EXPECT_FALSE(ibx_is_io_mr(mr));
	EXPECT_EQ(IBX_LIVE, ibx_mr_revoked(mr));
	random_bytes(self->rig.ram, 9000);
	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 0, 9000)));
	EXPECT_EQ(0, memcmp(bytes, self->rig.ram, 9000));
	EXPECT_EQ(0, ibv_dereg_mr(mr));
}

CASE(data, one_pd_among_many)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);

	for (int i = 0; i < 1500; i++)
		ASSERT_NE(NULL, ibv_alloc_pd(self->rig.context));
	check_region(&self->rig, &bar, 0, 100);
}

struct registrar {
	pthread_t thread;
	struct rig *rig;
	uint8_t *addr;
	struct ibv_mr *last;
};

static void *register_often(void *data)
{
	struct registrar *job = data;

	for (int i = 0; i < 20; i++)
		CHECK(!register_error(job->rig, job->addr, PAGE, ACCESS_RW));
	job->last = must_register(job->rig, job->addr, PAGE, ACCESS_RW);
	return NULL;
}

CASE(data, threads_share_a_pd)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	struct registrar jobs[4];

	need_pages_for_bars(self->rig.context);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		jobs[i] = (struct registrar){ .rig = &self->rig, .addr = bar.addr + i * PAGE };
		ASSERT_EQ(0, pthread_create(&jobs[i].thread, NULL, register_often, &jobs[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		ASSERT_EQ(0, pthread_join(jobs[i].thread, NULL));
		check_peer_write(&self->rig, extent_of(jobs[i].last, 0, PAGE), &bar, i * PAGE);
		ASSERT_EQ(0, ibx_dereg_mr(jobs[i].last));
	}
}

TEST_HARNESS_MAIN
