// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Who may make which region, and how many. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include "selftests/rig/common/rig.h"

static const char *const parameters[] = { "max_regions", "max_bytes", "max_pagemap_bytes",
					  "max_kernel_bytes", "max_events" };

FIXTURE(limits)
{
	struct rig rig;
	struct memory buffer;
	long long saved[ARRAY_SIZE(parameters)];
};

FIXTURE_SETUP(limits)
{
	need_disposable_machine();
	/* Pages that linger from earlier tests count against their maker. */
	AWAIT(!read_number("/sys/module/ib_annex/refcnt"));
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		self->saved[i] = get_parameter(parameters[i]);
	rig_open(&self->rig, "RXE");
	self->buffer = map_buffer(TESTMEM_COMPOUND, 16 * PAGE, true);
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		set_parameter(parameters[i], self->saved[i]);
}

static int error_for(FIXTURE_DATA(limits) * self, size_t length)
{
	return register_error(&self->rig, self->buffer.addr, length, ACCESS_RW);
}

static int error_in_child(void *page, uid_t uid)
{
	int child = fork();

	if (!child) {
		struct rig rig;

		become(uid);
		rig_open_device(&rig, machine("RXE"));
		_exit(register_error(&rig, page, PAGE, ACCESS_RW));
	}
	return child_status(child);
}

CASE(limits, regions_of_one_user)
{
	struct ibv_mr *mr = NULL;

	set_parameter("max_regions", 3);
	for (int i = 0; i < 3; i++)
		mr = must_register(&self->rig, self->buffer.addr, PAGE, ACCESS_RW);
	EXPECT_EQ(EDQUOT, error_for(self, PAGE));
	EXPECT_EQ(EDQUOT, error_in_child(self->buffer.addr, NOBODY));
	EXPECT_EQ(0, error_in_child(self->buffer.addr, NOBODY - 1));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
	EXPECT_EQ(0, error_for(self, PAGE));
}

CASE(limits, bytes_of_one_user)
{
	set_parameter("max_bytes", 10 * PAGE);
	must_register(&self->rig, self->buffer.addr, 4 * PAGE, ACCESS_RW);
	EXPECT_EQ(EDQUOT, error_for(self, 6 * PAGE + 1));
	must_register(&self->rig, self->buffer.addr, 6 * PAGE, ACCESS_RW);
	EXPECT_EQ(EDQUOT, error_in_child(self->buffer.addr, NOBODY));
	EXPECT_EQ(0, error_in_child(self->buffer.addr, NOBODY - 1));
}

CASE(limits, pages_made_for_one_user)
{
	struct memory bar = map_bar("LARGE", 0, 64 * MiB);

	set_parameter("max_pagemap_bytes", 4 * MiB);
	EXPECT_EQ(EDQUOT, register_error(&self->rig, bar.addr, 4 * MiB + 1, ACCESS_RW));
	check_region(&self->rig, &bar, 2 * MiB - 100, 200);

	must_register(&self->rig, bar.addr, 4 * MiB, ACCESS_RW);
	EXPECT_EQ(EDQUOT, error_in_child(bar.addr + 32 * MiB, NOBODY));
	EXPECT_EQ(0, error_in_child(bar.addr + 32 * MiB, NOBODY - 1));
}

/* In KiB. It counts what the mm and the slabs have taken, and no caches. */
static long memory_in_use(void)
{
	FILE *info = fopen("/proc/meminfo", "re");
	long total = 0, available = 0;
	char line[128];

	CHECK(info);
	while (fgets(line, sizeof(line), info))
		if (sscanf(line, "MemTotal: %ld", &total) != 1 &&
		    sscanf(line, "MemAvailable: %ld", &available) == 1)
			break;
	fclose(info);
	return total - available;
}

/* Each of these regions takes a table of 1 MiB in rxe, and the first also 4 MiB of pages. */
CASE(limits, kernel_memory_of_one_user)
{
	struct memory bar = map_bar("LARGE", 0, 256 * MiB);
	long before = memory_in_use();
	struct ibv_mr *mr, *last = NULL;
	int count = 0;

	set_parameter("max_kernel_bytes", 16 * MiB);
	for (; count < 64; count++) {
		mr = ibx_reg_mr(self->rig.pd, bar.addr, bar.size, ACCESS_RW);
		if (!mr)
			break;
		last = mr;
	}
	EXPECT_EQ(EDQUOT, errno);
	ASSERT_EQ(11, count);
	EXPECT_GT(48 * 1024, memory_in_use() - before);
	EXPECT_EQ(EDQUOT, error_in_child(map_bar("LARGE", GiB, 2 * MiB).addr, NOBODY));
	EXPECT_EQ(0, error_in_child(self->buffer.addr, NOBODY - 1));

	/* What a region leaves behind serves the next, however often. */
	ASSERT_EQ(0, ibx_dereg_mr(last));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, register_error(&self->rig, bar.addr, bar.size, ACCESS_RW));
}

CASE(limits, kernel_memory_of_a_groups_queues)
{
	struct ibx_group *group = ibx_create_group(self->rig.context);
	struct ibx_qp_init_attr deep = { .max_send_wr = 1000, .max_recv_wr = 1000, .max_sge = 1 };
	int cq;

	ASSERT_NE(NULL, group);
	set_parameter("max_kernel_bytes", 4 * MiB);
	cq = ibx_group_create_cq(group, 10000, 0);
	ASSERT_LT(0, cq);
	EXPECT_EQ(EDQUOT, ERROR_OF(ibx_group_create_cq(group, 10000, 0)));
	deep.send_cq = cq;
	deep.recv_cq = cq;
	EXPECT_EQ(EDQUOT, ERROR_OF(ibx_group_create_qp(group, &deep, 0)));
	ASSERT_EQ(0, ibx_group_destroy(group, cq));
	EXPECT_LT(0, ibx_group_create_cq(group, 10000, 0));
}

CASE(limits, rdma_cgroup)
{
	ASSERT_EQ(0, chdir("/sys/fs/cgroup"));
	ASSERT_EQ(0, shell("echo +rdma >cgroup.subtree_control && mkdir -p ibx_test"));
	ASSERT_EQ(0, shell("echo %s hca_object=1 >ibx_test/rdma.max", machine("RXE")));
	ASSERT_EQ(0, shell("echo %d >ibx_test/cgroup.procs", getpid()));
	EXPECT_EQ(0, error_for(self, PAGE));
	must_register(&self->rig, self->buffer.addr, PAGE, ACCESS_RW);
	EXPECT_EQ(EDQUOT, error_for(self, PAGE));
}

CASE(limits, full_queue_counts_what_it_drops)
{
	struct ibx_revocation notice;
	struct ibv_mr *mrs[10], *later;

	set_parameter("max_events", 4);
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		mrs[i] = must_register(&self->rig, self->buffer.addr + i * PAGE, PAGE, ACCESS_RW);
	later = must_register(&self->rig, self->buffer.addr + 15 * PAGE, PAGE, ACCESS_RW);
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		ASSERT_EQ(0, munmap(mrs[i]->addr, PAGE));

	/* The count keeps its place, ahead of what came once there was room again. */
	check_revoked(mrs[0], IBX_REVOKED_UNMAPPED);
	check_revoked(mrs[1], IBX_REVOKED_UNMAPPED);
	ASSERT_EQ(0, munmap(later->addr, PAGE));
	check_revoked(mrs[2], IBX_REVOKED_UNMAPPED);
	check_revoked(mrs[3], IBX_REVOKED_UNMAPPED);
	ASSERT_EQ(0, ibx_get_revocation(&notice));
	EXPECT_EQ(NULL, notice.mr);
	EXPECT_EQ(6U, notice.lost);
	check_revoked(later, IBX_REVOKED_UNMAPPED);
	EXPECT_FALSE(notice_waits());
	EXPECT_EQ(IBX_REVOKED_UNMAPPED, ibx_mr_revoked(mrs[9]));
}

CASE(limits, unfenced_regions_need_trust)
{
	struct memory small = map_bar("SMALL", 0, 64 * KiB);
	struct ibx_device_attr attr;
	struct rig siw;

	rig_open_device(&siw, machine("SIW"));
	EXPECT_EQ(EPERM, register_error(&siw, self->buffer.addr, PAGE, ACCESS_RW));
	EXPECT_EQ(EPERM, register_error(&self->rig, small.addr, PAGE, ACCESS_RW));

	/* The descriptor was opened without the privilege, and does not gain it. */
	become(0);
	EXPECT_EQ(EPERM, register_error(&siw, self->buffer.addr, PAGE, ACCESS_RW));
	ASSERT_EQ(0, ibx_query(siw.context, &attr, sizeof(attr)));
	EXPECT_FALSE(attr.trusted);
}

CASE(limits, trust_ends_with_the_privilege)
{
	struct rig siw;

	become(0);
	rig_open_device(&siw, machine("SIW"));
	check_region(&siw, &self->buffer, 0, PAGE);
	become(NOBODY);
	EXPECT_EQ(EPERM, register_error(&siw, self->buffer.addr, PAGE, ACCESS_RW));
}

CASE(limits, write_combining_beside_a_drivers_registers_needs_trust)
{
	struct memory part = map_bar_as("SPARE", "_wc", 0, MiB, PROT_RW, MAP_SHARED);
	struct memory whole = map_bar_as("SPARE", "_wc", 0, 4 * MiB, PROT_RW, MAP_SHARED);
	int with_driver, whole_with_driver;

	bind_bar_driver("SPARE", true);
	with_driver = register_error(&self->rig, part.addr, PAGE, ACCESS_RW);
	whole_with_driver = register_error(&self->rig, whole.addr + MiB, PAGE, ACCESS_RW);
	bind_bar_driver("SPARE", false);
	EXPECT_EQ(0, whole_with_driver);
	EXPECT_EQ(EPERM, with_driver);
	EXPECT_EQ(0, register_error(&self->rig, part.addr, PAGE, ACCESS_RW));
}

TEST_HARNESS_MAIN
