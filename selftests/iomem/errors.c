// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Bad input gets its own errno. The fixture checks for a silent log and an empty PD. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mount.h>

#include "selftests/rig/common/rig.h"

FIXTURE(errors)
{
	struct rig rig;
	struct memory bar;
	int log;
};

ON_BOTH_DRIVERS(errors);

FIXTURE_SETUP(errors)
{
	rig_open(&self->rig, variant->driver);
	self->bar = map_bar("LARGE", 0, 2 * MiB);
	self->log = log_watch();
}

FIXTURE_TEARDOWN(errors)
{
	CHECK(log_is_silent(self->log));
	rig_close(&self->rig);
}

#define EXPECT_REFUSED(error, addr, length, access) \
	EXPECT_EQ(error, register_error(&self->rig, addr, length, access))

static int io_error(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova)
{
	return ibx_reg_io_mr(pd, addr, length, iova, ACCESS_RW) ? 0 : errno;
}

static int pd_error(struct ibv_pd *pd, void *addr)
{
	return io_error(pd, addr, PAGE, (uintptr_t)addr);
}

/* Three pages: a driver's buffer, ordinary memory, and a hole. */
static uint8_t *map_mixed(void)
{
	uint8_t *all = mmap(NULL, 3 * PAGE, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, PAGE, false);

	CHECK(mremap(buffer.addr, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, all) == all);
	CHECK(!munmap(all + 2 * PAGE, PAGE));
	return all;
}

CASE(errors, unmapped)
{
	uint8_t *mixed = map_mixed();

	EXPECT_REFUSED(EFAULT, NULL, PAGE, ACCESS_RW);
	EXPECT_REFUSED(EFAULT, mixed + 2 * PAGE, 1, ACCESS_RW);
	EXPECT_REFUSED(EFAULT, (void *)-(16 * PAGE), PAGE, ACCESS_RW);
	ASSERT_EQ(0, munmap(mixed + PAGE, PAGE));
	EXPECT_REFUSED(EFAULT, mixed, PAGE + 1, ACCESS_RW);
}

CASE(errors, wrapping)
{
	EXPECT_REFUSED(EOVERFLOW, self->bar.addr, SIZE_MAX, ACCESS_RW);
	EXPECT_REFUSED(EOVERFLOW, (void *)-10L, 5, ACCESS_RW);
	EXPECT_EQ(EOVERFLOW, io_error(self->rig.pd, self->bar.addr, 2 * PAGE, -PAGE));
}

CASE(errors, empty_or_senseless)
{
	EXPECT_REFUSED(EINVAL, self->bar.addr, 0, ACCESS_RW);
	EXPECT_REFUSED(EINVAL, self->bar.addr, PAGE, IBV_ACCESS_REMOTE_WRITE);
	EXPECT_EQ(EINVAL, io_error(self->rig.pd, self->bar.addr, PAGE, 0x1001));
	EXPECT_EQ(EINVAL, pd_error(NULL, self->bar.addr));
	EXPECT_EQ(-1, ibx_dereg_mr(NULL));
}

CASE(errors, unknown_or_unsafe_flags)
{
	EXPECT_REFUSED(EOPNOTSUPP, self->bar.addr, PAGE, 1 << 15);
	EXPECT_REFUSED(EOPNOTSUPP, self->bar.addr, PAGE, 1U << 31);
	EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(ibx_reg_io_mr(self->rig.pd, self->bar.addr, PAGE,
							  (uintptr_t)self->bar.addr,
							  ACCESS_RW | IBV_ACCESS_MW_BIND)));
	EXPECT_REFUSED(EOPNOTSUPP, self->bar.addr, PAGE, IBV_ACCESS_ZERO_BASED);
	EXPECT_REFUSED(0, self->bar.addr, PAGE, ACCESS_RW | IBV_ACCESS_RELAXED_ORDERING);
}

CASE(errors, more_access_than_the_mapping_has)
{
	struct memory read_only = map_bar_as("LARGE", "", 0, PAGE, PROT_READ, MAP_SHARED);
	struct memory private = map_bar_as("LARGE", "", 0, PAGE, PROT_RW, MAP_PRIVATE);
	struct memory closed = map_bar_as("LARGE", "", 0, PAGE, PROT_NONE, MAP_SHARED);

	EXPECT_REFUSED(EACCES, read_only.addr, PAGE, ACCESS_RW);
	EXPECT_REFUSED(EACCES, private.addr, PAGE, ACCESS_RW);
	EXPECT_REFUSED(EACCES, closed.addr, PAGE, IBV_ACCESS_REMOTE_READ);
}

CASE(errors, mixed_with_ordinary_memory)
{
	uint8_t *mixed = map_mixed();

	EXPECT_REFUSED(EMEDIUMTYPE, mixed + PAGE - 1, 2, ACCESS_RW);
	EXPECT_EQ(EMEDIUMTYPE, pd_error(self->rig.pd, mixed + PAGE));
	EXPECT_TRUE(ibx_is_io_memory(mixed, 2 * PAGE));
	EXPECT_FALSE(ibx_is_io_memory(mixed + PAGE, PAGE));
}

CASE(errors, the_kernels_own_mapping)
{
	uint8_t *vvar = (uint8_t *)getauxval(AT_SYSINFO_EHDR) - PAGE;

	ASSERT_TRUE(ibx_is_io_memory(vvar, PAGE));
	EXPECT_REFUSED(ENXIO, vvar, PAGE, IBV_ACCESS_REMOTE_READ);
}

/* The child has its own context, in which the parent's handle means nothing. */
CASE(errors, another_process_pd)
{
	int child = fork();

	if (!child) {
		struct ibv_pd stolen = *self->rig.peer_pd;

		stolen.context = ibv_open_device(self->rig.context->device);
		_exit(pd_error(&stolen, self->bar.addr));
	}
	EXPECT_EQ(ENOENT, child_status(child));
}

CASE(errors, descriptor_that_is_not_uverbs)
{
	struct ibv_context context = *self->rig.context;
	struct ibv_pd pd = { .context = &context, .handle = self->rig.pd->handle };
	int others[] = { open("/dev/null", O_RDWR), self->bar.backing, context.async_fd,
			 ibx_revocation_fd(), open("/dev/infiniband/rdma_cm", O_RDWR) };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		context.cmd_fd = others[i];
		EXPECT_EQ(EBADFD, pd_error(&pd, self->bar.addr));
	}
	context.cmd_fd = 900;
	EXPECT_EQ(EBADF, pd_error(&pd, self->bar.addr));
}

CASE(errors, past_the_drivers_limit)
{
	struct memory bar = map_bar("LARGE", 0, 2 * GiB);
	struct ibx_device_attr attr;

	ASSERT_EQ(0, ibx_query(self->rig.context, &attr, sizeof(attr)));
	EXPECT_REFUSED(EFBIG, bar.addr, attr.max_length + 1, ACCESS_RW);
	EXPECT_REFUSED(EFBIG, bar.addr + 1, attr.max_length, ACCESS_RW);
}

CASE(errors, too_scattered_for_siw)
{
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, 600 * PAGE, false);

	EXPECT_REFUSED(0, buffer.addr, 256 * PAGE, ACCESS_RW);
	EXPECT_REFUSED(self->rig.is_rxe ? 0 : EFBIG, buffer.addr, buffer.size, ACCESS_RW);
}

CASE(errors, missing_module)
{
	struct ibx_device_attr attr;

	become(0);
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/dev", NULL, MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/dev/infiniband", "tmpfs", 0, NULL));

	EXPECT_REFUSED(ENOPKG, self->bar.addr, PAGE, ACCESS_RW);
	EXPECT_EQ(ENOPKG, pd_error(self->rig.pd, self->bar.addr));
	EXPECT_EQ(-1, ibx_query(self->rig.context, &attr, sizeof(attr)));
	EXPECT_NE(NULL, strstr(ibx_strerror(errno), "ib_annex"));
	EXPECT_REFUSED(0, self->rig.ram, MiB, ACCESS_RW);
}

CASE(errors, stock_calls_on_our_mr)
{
	struct ibv_mr *mr = must_register(&self->rig, self->bar.addr, PAGE, ACCESS_RW);

	EXPECT_NE(0, ibv_dereg_mr(mr));
	EXPECT_NE(0, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_RW));
	check_peer_write(&self->rig, extent_of(mr, 0, PAGE), &self->bar, 0);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

TEST_HARNESS_MAIN
