// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Real DMA through the dma-buf back end, by each kind of importer. It is run with an IOMMU too. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "selftests/rig/common/engine.h"
#include "selftests/rig/common/faults.h"
#include "tools/common/device.h"

#define LENGTH 1500

FIXTURE(importer)
{
	struct engine engine;
};

FIXTURE_VARIANT(importer)
{
	enum edu_importer kind;
};

FIXTURE_VARIANT_ADD(importer, dynamic) VARIANT_IS(EDU_DYNAMIC);
FIXTURE_VARIANT_ADD(importer, pinned) VARIANT_IS(EDU_PINNED);
FIXTURE_VARIANT_ADD(importer, revocable) VARIANT_IS(EDU_REVOCABLE);

FIXTURE_SETUP(importer)
{
	engine_open(&self->engine, variant->kind);
}

FIXTURE_TEARDOWN(importer)
{
	engine_close(&self->engine);
}

CASE(importer, moves_bytes_through_a_bar)
{
	struct engine *engine = &self->engine;
	struct memory bar = map_bar("SPARE", 0, 4 * MiB);
	int log = log_watch();
	struct ibv_mr *mr = must_register(&engine->rig, bar.addr + 12345, 10000, ACCESS_RW);
	uint64_t dma = engine_describe(engine, mr).out_first_dma;
	struct edu_translate first = engine_translate(engine, dma);

	EXPECT_EQ(bar_address("SPARE") + 12345 / PAGE * PAGE, first.out_physical);
	EXPECT_TRUE(dma_write_lands(engine, extent_of(mr, 3000, LENGTH), &bar, 15345));
	EXPECT_TRUE(dma_read_matches(engine, extent_of(mr, 3000, LENGTH), &bar, 15345));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	if (first.out_has_iommu)
		EXPECT_EQ(0U, engine_translate(engine, dma).out_physical);
	EXPECT_TRUE(log_is_silent(log));
}

/* Only an importer that pins keeps its access, and then the buffer stays allocated. */
CASE(importer, driver_buffer_before_and_after_munmap)
{
	struct engine *engine = &self->engine;
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, 16 * PAGE, true);
	struct ibv_mr *mr = must_register(&engine->rig, buffer.addr, buffer.size, ACCESS_RW);
	struct extent at = extent_of(mr, 5 * PAGE - 700, LENGTH);
	uint64_t dma = engine_describe(engine, mr).out_first_dma;
	long long buffers = live_buffers();

	EXPECT_TRUE(dma_write_lands(engine, at, &buffer, 5 * PAGE - 700));
	EXPECT_TRUE(dma_read_matches(engine, at, &buffer, 5 * PAGE - 700));

	unmap(&buffer);
	check_revoked(mr, IBX_REVOKED_UNMAPPED);
	if (variant->kind == EDU_PINNED) {
		EXPECT_EQ(0, dma_write(engine, at));
		EXPECT_EQ(buffers, live_buffers());
	} else {
		AWAIT(live_buffers() < buffers);
		EXPECT_EQ(0U, engine_describe(engine, mr).out_segments);
		EXPECT_EQ(EKEYREVOKED, dma_write(engine, at));
		EXPECT_TRUE(!engine_translate(engine, dma).out_has_iommu ||
			    !engine_translate(engine, dma).out_physical);
	}
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	AWAIT(live_buffers() < buffers);
}

CASE(importer, pci_device_removed)
{
	struct engine *engine = &self->engine;
	struct memory bar = map_bar("SPARE", 0, 4 * MiB);
	struct ibv_mr *mr = must_register(&engine->rig, bar.addr, bar.size, ACCESS_RW);
	int fd = ibx_export_dmabuf(bar.addr, PAGE, ACCESS_RW);

	remove_bar_device("SPARE");
	EXPECT_EQ(IBX_REVOKED_PCI, ibx_mr_revoked(mr));
	/* Those that can let go have done so by the time the device is gone. */
	EXPECT_EQ(variant->kind == EDU_PINNED, engine_describe(engine, mr).out_segments > 0);
	EXPECT_EQ(NULL, ibv_reg_dmabuf_mr(engine->rig.pd, 0, PAGE, 0, fd, ACCESS_RW));
	EXPECT_EQ(ENODEV, errno);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
	unmap(&bar);
	restore_bar_device("SPARE");
}

FIXTURE(export)
{
	struct engine engine;
};

FIXTURE_SETUP(export)
{
	engine_open(&self->engine, EDU_DYNAMIC);
}

FIXTURE_TEARDOWN(export)
{
	engine_close(&self->engine);
}

CASE(export, library_chooses_by_device)
{
	struct ibv_context *rxe = open_device_named(machine("RXE"));
	struct rig soft = { .context = rxe, .pd = ibv_alloc_pd(rxe) };
	struct ibv_mr *mr = must_register(&soft, self->engine.staging.addr, PAGE, ACCESS_RW);
	struct ibx_region_info first, second;
	struct ibx_device_attr attr;

	ASSERT_EQ(0, ibx_query(self->engine.rig.context, &attr, sizeof(attr)));
	EXPECT_EQ((uint32_t)IBX_BACKEND_DMABUF, attr.backend);
	EXPECT_EQ((uint64_t)IBX_CAP_IO_MR | IBX_CAP_NON_RAM | IBX_CAP_IOVA,
		  attr.caps & ~IBX_CAP_PLAIN_REG_MR);
	EXPECT_EQ(!!getenv("IBX_TEST_PEER_MEMORY"), !!(attr.caps & IBX_CAP_PLAIN_REG_MR));

	ASSERT_EQ(0, ibx_next_region(0, &first, sizeof(first)));
	ASSERT_EQ(0, ibx_next_region(first.id, &second, sizeof(second)));
	EXPECT_EQ((uint32_t)IBX_BACKEND_DMABUF, first.backend);
	EXPECT_EQ(ibv_get_device_index(self->engine.rig.context->device), first.device_index);
	EXPECT_EQ((uint32_t)IBX_BACKEND_SOFT_MR, second.backend);
	EXPECT_NE(0, ibv_dereg_mr(self->engine.staging_mr));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

CASE(export, on_its_own_with_a_chosen_iova)
{
	struct memory reserved = map_reserved(4 * PAGE);
	int fd = ibx_export_dmabuf(reserved.addr + PAGE + 7, PAGE, ACCESS_RW);
	struct ibv_mr *mr =
		ibv_reg_dmabuf_mr(self->engine.rig.pd, 7, PAGE, 5 * PAGE + 7, fd, ACCESS_RW);

	ASSERT_NE(NULL, mr);
	EXPECT_EQ((off_t)(2 * PAGE), lseek(fd, 0, SEEK_END));
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	close(fd);
	EXPECT_TRUE(dma_write_lands(&self->engine, (struct extent){ mr, 5 * PAGE + 7, LENGTH },
				    &reserved, PAGE + 7));
	EXPECT_EQ(2, count_regions());
	ASSERT_EQ(0, ibv_dereg_mr(mr));
	EXPECT_EQ(1, count_regions());
}

CASE(export, read_only_stays_read_only)
{
	struct engine *engine = &self->engine;
	struct memory bar = map_bar_as("SPARE", "", 0, PAGE, PROT_READ, MAP_SHARED);
	struct ibv_mr *mr = must_register(&engine->rig, bar.addr, PAGE, IBV_ACCESS_REMOTE_READ);
	int fd = ibx_export_dmabuf(bar.addr, PAGE, IBV_ACCESS_REMOTE_READ);

	EXPECT_EQ(EACCES, register_error(&engine->rig, bar.addr, PAGE, ACCESS_RW));
	EXPECT_EQ(O_RDONLY, fcntl(fd, F_GETFL) & O_ACCMODE);
	/* This engine ignores the MR's access flags, which leaves only the IOMMU. */
	if (engine_translate(engine, 0).out_has_iommu)
		EXPECT_FALSE(dma_write_lands(engine, extent_of(mr, 0, 8), &bar, 0));
	EXPECT_TRUE(dma_read_matches(engine, extent_of(mr, 0, LENGTH), &bar, 0));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

static bool kernel_checks_routes(void)
{
	return !shell("grep -qw pci_p2pdma_distance_many /proc/kallsyms");
}

/* The large BAR shares no bridge with the engine, and QEMU's host bridge is on no allow list. */
CASE(export, impossible_route_is_refused_where_the_kernel_can_tell)
{
	struct memory bar = map_bar("LARGE", 0, PAGE);

	EXPECT_EQ(kernel_checks_routes() ? EHOSTUNREACH : 0,
		  register_error(&self->engine.rig, bar.addr, PAGE, ACCESS_RW));
	EXPECT_EQ(1, count_regions());

	set_parameter("p2p_by_host", true);
	EXPECT_EQ(0, register_error(&self->engine.rig, bar.addr, PAGE, ACCESS_RW));
	set_parameter("p2p_by_host", false);
}

CASE(export, long_runs_are_split)
{
	/* Nothing is there, so it is in no BAR and needs no route. No DMA goes to it. */
	struct memory empty = map_physical(384 * GiB, 5 * GiB);
	struct ibv_mr *mr = must_register(&self->engine.rig, empty.addr, empty.size, ACCESS_RW);
	struct edu_describe table = engine_describe(&self->engine, mr);

	EXPECT_EQ(5U, table.out_segments);
	EXPECT_EQ(GiB, table.out_longest);
	EXPECT_EQ(empty.size, table.out_total);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

CASE(export, memory_beyond_the_devices_reach_needs_an_iommu)
{
	struct memory high = map_physical(384 * GiB, PAGE);

	ASSERT_EQ(0, ioctl(self->engine.control, EDU_SET_DMA_BITS, 32));
	EXPECT_EQ(engine_translate(&self->engine, 0).out_has_iommu ? 0 : EHOSTUNREACH,
		  register_error(&self->engine.rig, high.addr, PAGE, ACCESS_RW));
}

CASE(export, descriptor_outlives_its_mapping)
{
	struct memory buffer = map_buffer(TESTMEM_VMALLOC, PAGE, false);
	int fd = ibx_export_dmabuf(buffer.addr + 9, 10, ACCESS_RW);
	long long buffers = live_buffers();
	struct ibx_revocation notice;

	unmap(&buffer);
	ASSERT_EQ(0, ibx_get_revocation(&notice));
	EXPECT_EQ(buffer.addr + 9, notice.addr);
	EXPECT_EQ(NULL, notice.mr);
	EXPECT_EQ(NULL, ibv_reg_dmabuf_mr(self->engine.rig.pd, 0, PAGE, 0, fd, ACCESS_RW));
	EXPECT_EQ(ENODEV, errno);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
	AWAIT(live_buffers() < buffers);
}

CASE(export, descriptor_outlives_its_process)
{
	struct memory buffer = map_buffer(TESTMEM_VMALLOC, PAGE, false);
	struct engine *engine = &self->engine;
	struct ibv_mr *mr;
	int ends[2], child, fd;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	child = fork();
	if (!child) {
		send_descriptor(ends[1], ibx_export_dmabuf(buffer.addr, PAGE, ACCESS_RW));
		pause();
	}
	fd = receive_descriptor(ends[0]);
	mr = ibv_reg_dmabuf_mr(engine->rig.pd, 0, PAGE, 0, fd, ACCESS_RW);
	ASSERT_NE(NULL, mr);
	EXPECT_TRUE(dma_write_lands(engine, extent_of(mr, 0, LENGTH), &buffer, 0));

	kill(child, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, child_status(child));
	EXPECT_EQ(EKEYREVOKED, dma_write(engine, extent_of(mr, 0, LENGTH)));
	EXPECT_EQ(NULL, ibv_reg_dmabuf_mr(engine->rig.pd, 0, PAGE, 0, fd, ACCESS_RW));
	EXPECT_EQ(0, ibv_dereg_mr(mr));
}

CASE(export, importing_device_removed)
{
	need_disposable_machine();
	ASSERT_EQ(
		0,
		shell("cd /sys/bus/pci/drivers/ibx_edu && set -- 0000:* && echo $1 >unbind && echo $1 >bind"));
	check_revoked(self->engine.staging_mr, IBX_REVOKED_DEVICE);
}

CASE(export, bad_requests)
{
	uint8_t *addr = self->engine.staging.addr;
	struct rig *rig = &self->engine.rig;
	int log = log_watch(), child;

	EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(ibx_reg_io_mr(rig->pd, addr, PAGE, (uintptr_t)addr,
							  ACCESS_RW | IBV_ACCESS_REMOTE_ATOMIC)));
	EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(ibx_reg_io_mr(rig->pd, addr, PAGE, (uintptr_t)addr,
							  ACCESS_RW | IBV_ACCESS_MW_BIND)));
	EXPECT_EQ(0, register_error(rig, addr, PAGE, ACCESS_RW | IBV_ACCESS_OPTIONAL_FIRST << 3));
	EXPECT_EQ(NULL, ibx_reg_io_mr(rig->pd, addr, PAGE, 1, ACCESS_RW));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, ibx_export_dmabuf(&log, 1, 0));
	EXPECT_EQ(EMEDIUMTYPE, errno);
	EXPECT_EQ(-1, ibx_export_dmabuf(addr, 2048 * GiB, 0));
	EXPECT_EQ(EFBIG, errno);

	child = fork();
	if (!child) {
		become_user(false);
		_exit(ibx_export_dmabuf(addr, PAGE, 0) < 0 ? errno : 0);
	}
	EXPECT_EQ(EPERM, child_status(child));
	EXPECT_EQ(1, count_regions());
	EXPECT_TRUE(log_is_silent(log));
}

TEST_F_TIMEOUT(export, fail_nth, TEST_SECONDS)
{
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, 8 * PAGE, true);

	faults_prepare();
	faults_spare(NULL);
	sweep_registration(&self->engine.rig, &buffer);
	EXPECT_EQ(1, count_regions());
}

TEST_HARNESS_MAIN
