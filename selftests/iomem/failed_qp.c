// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An rxe QP that fails during a WRITE with immediate keeps its reference to the MR.
 * Whoever frees the MR before that QP waits for 50 seconds, and the kernel WARNs.
 */
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

#define SIZE (64 * KiB)
#define WRITES 16
#define TAINT_WARN (1 << 9)

FIXTURE(failed_qp)
{
	struct rig rig;
	struct memory bar;
};

static bool kernel_has_warned(void)
{
	return read_number("/proc/sys/kernel/tainted") & TAINT_WARN;
}

FIXTURE_SETUP(failed_qp)
{
	if (kernel_has_warned())
		skip_test("a kernel that has not yet warned");
	rig_open(&self->rig, "RXE");
	self->bar = map_bar("LARGE", 0, 2 * MiB);
}

FIXTURE_TEARDOWN(failed_qp)
{
	rig_close(&self->rig);
	CHECK(!kernel_has_warned());
}

static void post_receives(struct rig *rig, struct ibv_mr *mr)
{
	for (int i = 0; i < WRITES; i++)
		CHECK(!pair_post_recv(&rig->pair.far, extent_of(mr, 0, 1)));
}

static void post_writes(struct rig *rig, struct ibv_mr *mr, uint32_t length)
{
	for (int i = 0; i < WRITES; i++)
		pair_post(&rig->pair.near, IBV_WR_RDMA_WRITE_WITH_IMM,
			  extent_of(rig->ram_mr, 0, length), extent_of(mr, 0, length));
}

/* Returns a region that the owner's failed QP still refers to. */
static struct ibv_mr *overrun_cq(struct rig *rig, const struct memory *memory)
{
	struct ibv_mr *mr = must_register(rig, memory->addr, SIZE, ACCESS_RW);

	CHECK(!ibv_resize_cq(rig->pair.far.cq, 1));
	random_bytes(rig->ram, 100);
	post_receives(rig, mr);
	post_writes(rig, mr, 100);
	AWAIT(pair_has_failed(&rig->pair.far));
	CHECK(backing_holds(memory, 0, rig->ram, 100));
	return mr;
}

CASE(failed_qp, the_owner_exits)
{
	int owner = fork();

	if (!owner) {
		struct rig rig;

		rig_open(&rig, "RXE");
		overrun_cq(&rig, &self->bar);
		_exit(0);
	}
	EXPECT_EQ(0, child_status(owner));
}

/* The key is tried through a second pair of QPs, so that the failed one lives on. */
CASE(failed_qp, the_owner_unmaps)
{
	struct ibv_mr *mr = overrun_cq(&self->rig, &self->bar);
	struct pair failed = self->rig.pair;

	self->rig.pair = (struct pair){};
	rig_reconnect(&self->rig);
	check_peer_write(&self->rig, extent_of(mr, 0, 100), &self->bar, 0);

	ASSERT_EQ(0, munmap(self->bar.addr, self->bar.size));
	check_revoked(mr, IBX_REVOKED_UNMAPPED);
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(mr, 0, 100)));
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(mr, 0, 100)));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
	pair_close(&failed);
}

CASE(failed_qp, the_owner_deregisters_and_goes_on)
{
	struct ibv_mr *mr = overrun_cq(&self->rig, &self->bar), old = *mr;
	struct pair failed = self->rig.pair;

	ASSERT_EQ(0, ibx_dereg_mr(mr));
	self->rig.pair = (struct pair){};
	rig_reconnect(&self->rig);

	/* The same MR serves the next region, under another key. */
	mr = must_register(&self->rig, self->bar.addr, SIZE, ACCESS_RW);
	EXPECT_FALSE(peer_can(&self->rig, IBV_WR_RDMA_WRITE, extent_of(&old, 0, 100)));
	check_transfers(&self->rig, extent_of(mr, 0, SIZE), &self->bar, 0);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
	pair_close(&failed);
}

/* Older kernels run the responder inside the post, so the QP must fail from another thread. */
static void *fail_qp_soon(void *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	usleep(random() % 1000);
	CHECK(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	return NULL;
}

/* Those kernels keep the reference in this case too, if the QP fails at the right moment. */
CASE(failed_qp, moved_to_error_during_a_write)
{
	for (int round = 0; round < scaled(100); round++) {
		struct ibv_mr *mr = must_register(&self->rig, self->bar.addr, SIZE, ACCESS_RW);
		pthread_t thread;

		post_receives(&self->rig, mr);
		ASSERT_EQ(0, pthread_create(&thread, NULL, fail_qp_soon, self->rig.pair.far.qp));
		post_writes(&self->rig, mr, 1024);
		ASSERT_EQ(0, pthread_join(thread, NULL));
		ASSERT_EQ(0, ibx_dereg_mr(mr));
		ASSERT_FALSE(kernel_has_warned());
		rig_reconnect(&self->rig);
	}
}

TEST_HARNESS_MAIN
