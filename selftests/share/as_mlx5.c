// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the module decides for mlx5, asked of a siw device that ibx_hooks gives mlx5's ID. */
#include <kselftest_harness.h>

#include "selftests/rig/common/share.h"
#include "selftests/rig/modules/ibx_hooks.h"
#include "tools/common/device.h"

#define POSE "/sys/module/ibx_hooks/parameters/siw_poses_as_mlx5"

/* The sizes in a kernel RC QP's send queue on mlx5, in bytes. */
#define BLOCK 64
#define REQUEST_HEADER 192
#define SGE 16
#define MOST_SGES 16

FIXTURE(as_mlx5)
{
	struct ibv_context *context;
	int hooks;
};

FIXTURE_SETUP(as_mlx5)
{
	self->context = open_device_named(machine("SIW"));
	close(hooks_open());
	write_text(POSE, "1");
	self->hooks = hooks_open();
	write_text(POSE, "0");
}

FIXTURE_TEARDOWN_PARENT(as_mlx5)
{
	set_parameter("share_mlx5", 0);
}

CASE(as_mlx5, groups_need_the_opt_in)
{
	struct ibx_sharing_attr attr;

	ASSERT_EQ(0, ibx_query_sharing(self->context, &attr, sizeof(attr)));
	EXPECT_EQ(IBX_SHARING_NEEDS_OPT_IN, attr.absence);
	EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(ibx_create_group(self->context)));
}

/* mlx5's max_qp_wr counts blocks, and a request takes several. */
CASE(as_mlx5, the_stated_depth_fits_the_send_queue)
{
	const int blocks_in_request = (REQUEST_HEADER + MOST_SGES * SGE + BLOCK - 1) / BLOCK;
	struct ibv_device_attr device;
	struct ibx_sharing_attr attr;

	set_parameter("share_mlx5", 1);
	ASSERT_EQ(0, ibv_query_device(self->context, &device));
	ASSERT_EQ(0, ibx_query_sharing(self->context, &attr, sizeof(attr)));
	EXPECT_EQ(0U, attr.absence);
	EXPECT_GE((uint32_t)MOST_SGES, attr.max_sge);
	EXPECT_LT(0U, attr.max_qp_depth);
	EXPECT_GE(device.max_qp_wr, (int)attr.max_qp_depth * blocks_in_request);
}

TEST_HARNESS_MAIN
