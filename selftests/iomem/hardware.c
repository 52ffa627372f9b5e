// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The ways in which real HCAs and their hosts differ, with the DMA engine made to act them. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "selftests/rig/common/engine.h"

FIXTURE(hardware)
{
	struct engine engine;
};

FIXTURE_SETUP(hardware)
{
	machine("EDU");
}

FIXTURE_TEARDOWN_PARENT(hardware)
{
	set_parameter("p2p_by_host", false);
	engine_reload("");
}

CASE(hardware, a_driver_that_refuses_is_not_said_to_work)
{
	struct engine *engine = &self->engine;
	struct ibx_device_attr attr;

	engine_open(engine, EDU_DYNAMIC);
	EXPECT_EQ(0, shell("ibx info %s | grep -q 'I/O memory: yes'", machine("EDU")));
	ASSERT_EQ(0, ioctl(engine->control, EDU_SET_IMPORTER, EDU_REFUSING));
	ASSERT_EQ(0, ioctl(engine->control, EDU_ASK_PEERS, false));

	EXPECT_EQ(EOPNOTSUPP, register_error(&engine->rig, engine->staging.addr, PAGE, ACCESS_RW));
	ASSERT_EQ(0, ibx_query(engine->rig.context, &attr, sizeof(attr)));
	EXPECT_EQ((uint32_t)IBX_BACKEND_NONE, attr.backend);
	EXPECT_EQ((uint32_t)IBX_ABSENT_REFUSED, attr.absence);
	EXPECT_EQ(0U, attr.caps);
	EXPECT_EQ(1, count_regions());

	EXPECT_EQ(0, shell("ibx info %s | grep -q 'I/O memory: no .*refused'", machine("EDU")));
	EXPECT_EQ(0,
		  shell("setpriv --reuid=1234 --clear-groups ibx info %s | grep -q 'not for you'",
			machine("EDU")));
	engine_close(engine);
}

/* Of the guests' kernels, only the oldest has the mlx5 that must not be told. */
CASE(hardware, mlx5_is_told_of_a_revocation_only_where_that_is_safe)
{
	struct engine *engine = &self->engine;
	struct memory buffer;
	struct utsname host;
	long long buffers;
	struct ibv_mr *mr;
	bool is_told;

	uname(&host);
	is_told = strverscmp(host.release, "6.12") > 0;
	engine_reload("driver_name=mlx5_core");
	engine_open(engine, EDU_DYNAMIC);
	EXPECT_EQ(0, shell("ibx info %s | grep -q MLX5_SCATTER_TO_CQE=0", machine("EDU")));
	buffer = map_buffer(TESTMEM_SCATTERED, PAGE, false);
	mr = must_register(&engine->rig, buffer.addr, PAGE, ACCESS_RW);
	buffers = live_buffers();

	unmap(&buffer);
	check_revoked(mr, IBX_REVOKED_UNMAPPED);
	if (is_told) {
		AWAIT(!engine_describe(engine, mr).out_segments);
	} else {
		usleep(500000);
		EXPECT_EQ(1U, engine_describe(engine, mr).out_segments);
		EXPECT_EQ(buffers, live_buffers());
	}
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	AWAIT(live_buffers() < buffers);
	engine_close(engine);
}

/* QEMU's switch sends all DMA up to the host, so with an IOMMU only the address can be checked. */
CASE(hardware, a_bar_under_the_same_switch_gets_its_bus_address)
{
	struct memory bar = map_bar("SWITCHED", 0, 4 * MiB);
	struct engine *engine = &self->engine;
	char parameter[32];
	struct ibv_mr *mr;
	bool has_iommu;

	snprintf(parameter, sizeof(parameter), "slot=%s", machine("SWITCHED_EDU"));
	engine_reload(parameter);
	engine_open(engine, EDU_DYNAMIC);
	has_iommu = engine_translate(engine, 0).out_has_iommu;

	mr = must_register(&engine->rig, bar.addr + PAGE, PAGE, ACCESS_RW);
	EXPECT_EQ(bar_address("SWITCHED") + PAGE, engine_describe(engine, mr).out_first_dma);
	EXPECT_TRUE(has_iommu || dma_write_lands(engine, extent_of(mr, 0, 100), &bar, PAGE));
	ASSERT_EQ(0, ibx_dereg_mr(mr));

	set_parameter("p2p_by_host", true);
	mr = must_register(&engine->rig, bar.addr + PAGE, PAGE, ACCESS_RW);
	EXPECT_TRUE(dma_write_lands(engine, extent_of(mr, 0, 100), &bar, PAGE));
	ASSERT_EQ(0, ibx_dereg_mr(mr));

	EXPECT_EQ(
		0,
		shell("ibx report --json %s %s | jq -e '.devices[0] | .common_bridge == \"0000:02:00.0\" and "
		      "(.pci.path | endswith(\"%s\")) and .memory_pci.vendor == \"0x1af4\" and "
		      "(.pci.iommu != null) == %s' >/dev/null",
		      machine("EDU"), machine("SWITCHED_BAR"), machine("SWITCHED_EDU"),
		      has_iommu ? "true" : "false"));
	engine_close(engine);
}

TEST_HARNESS_MAIN
