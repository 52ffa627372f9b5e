// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibx_reg_dmabuf_mr() on drivers that have no dma-buf MRs. */
#include <kselftest_harness.h>

#include "selftests/iomem/udmabuf.h"
#include "selftests/rig/common/rig.h"

#define SIZE (16 * PAGE)
#define OFFSET (PAGE + 7)
#define LENGTH 9000

FIXTURE(udmabuf)
{
	struct rig rig;
	struct memory memory;
	int fd;
};

ON_BOTH_DRIVERS(udmabuf);

FIXTURE_SETUP(udmabuf)
{
	self->fd = make_udmabuf(&self->memory, SIZE);
	rig_open(&self->rig, variant->driver);
}

FIXTURE_TEARDOWN(udmabuf)
{
	rig_close(&self->rig);
}

static struct ibv_mr *import(FIXTURE_DATA(udmabuf) * self, uint64_t iova)
{
	return ibx_reg_dmabuf_mr(self->rig.pd, OFFSET, LENGTH, iova, self->fd, ACCESS_RW);
}

static bool has_dmabuf_mapping(void)
{
	return !shell("grep -q /dmabuf: /proc/%d/maps", getpid());
}

CASE(udmabuf, outlives_its_descriptor_and_leaves_no_mapping)
{
	struct ibv_mr *mr = import(self, FREE_IOVA + 7);
	struct extent all = { mr, FREE_IOVA + 7, LENGTH };

	ASSERT_NE(NULL, mr);
	EXPECT_EQ(OFFSET, (uintptr_t)mr->addr);
	EXPECT_EQ(LENGTH, mr->length);
	close(self->fd);
	check_transfers(&self->rig, all, &self->memory, OFFSET);
	EXPECT_TRUE(has_dmabuf_mapping());
	all.length++;
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, all));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	EXPECT_FALSE(has_dmabuf_mapping());
}

CASE(udmabuf, iova_is_the_callers_own_mapping)
{
	uint8_t *mapping = mmap(NULL, SIZE, PROT_RW, MAP_SHARED, self->fd, 0);
	uint64_t iova = (uintptr_t)mapping + OFFSET;
	struct ibv_mr *mr = import(self, iova);

	ASSERT_NE(NULL, mr);
	check_transfers(&self->rig, (struct extent){ mr, iova, LENGTH }, &self->memory, OFFSET);
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	EXPECT_TRUE(backing_holds(&self->memory, 0, mapping, SIZE));
}

/* Other pages of the same buffer, other memory, and an address that cannot be mapped. */
CASE(udmabuf, iova_where_the_buffer_cannot_be)
{
	uint8_t *mapping = mmap(NULL, SIZE, PROT_RW, MAP_SHARED, self->fd, 0);
	uint64_t iovas[] = { (uintptr_t)mapping + 7, (uintptr_t)self->rig.ram + OFFSET, 7 };

	for (size_t i = 0; i < ARRAY_SIZE(iovas); i++) {
		struct ibv_mr *mr = import(self, iovas[i]);

		if (!self->rig.is_rxe) {
			EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(mr));
			continue;
		}
		ASSERT_NE(NULL, mr);
		check_peer_write(&self->rig, (struct extent){ mr, iovas[i], LENGTH }, &self->memory,
				 OFFSET);
		ASSERT_EQ(0, ibx_dereg_mr(mr));
	}
}

static int import_error(struct ibv_pd *pd, uint64_t offset, size_t length, int fd, int access)
{
	return NULL_ERROR_OF(ibx_reg_dmabuf_mr(pd, offset, length, FREE_IOVA, fd, access));
}

CASE(udmabuf, bad_requests)
{
	struct ibv_pd *pd = self->rig.pd;

	EXPECT_EQ(EINVAL, import_error(NULL, 0, PAGE, self->fd, ACCESS_RW));
	EXPECT_EQ(EBADF, import_error(pd, 0, PAGE, -1, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, 0, PAGE, self->memory.backing, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, 0, 0, self->fd, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, 1, PAGE, self->fd, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, PAGE, SIZE, self->fd, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, -PAGE, 2 * PAGE, self->fd, ACCESS_RW));
	EXPECT_EQ(EINVAL, import_error(pd, 0, PAGE, self->fd, IBV_ACCESS_REMOTE_WRITE));
	EXPECT_FALSE(has_dmabuf_mapping());
}

TEST_HARNESS_MAIN
