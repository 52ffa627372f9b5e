// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A driver zaps its mapping and gives the pages away, with traffic in flight.
 * KASAN cannot see a late access to a page that has a new owner, so the driver
 * plays that owner: it fills the pages with a stamp that no transfer carries.
 */
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include "selftests/rig/common/rig.h"

#define SIZE (128 * KiB)
#define ROUNDS scaled(200)

FIXTURE(fence)
{
	struct rig rig;
};

ON_BOTH_DRIVERS(fence);

FIXTURE_SETUP(fence)
{
	rig_open(&self->rig, variant->driver);
}

FIXTURE_TEARDOWN(fence)
{
	rig_close(&self->rig);
}

/* Returns whether the pages were touched after the zap. */
static bool zap_under_traffic(struct rig *rig, int round)
{
	struct memory buffer =
		map_buffer(round & 2 ? TESTMEM_HIGH_ORDER : TESTMEM_SCATTERED, SIZE, 1);
	struct ibv_mr *mr = must_register(rig, buffer.addr, SIZE, ACCESS_RW);
	bool really_free = round % 5 == 4, late;
	struct traffic traffic;

	memset(rig->ram, 1, SIZE);
	traffic_start(&traffic, rig, round & 1 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		      extent_of(mr, 0, SIZE));
	usleep(random() % 3000);
	CHECK(!ioctl(buffer.backing, really_free ? TESTMEM_ZAP_AND_FREE : TESTMEM_ZAP_AND_STAMP));
	CHECK(traffic_await_end(&traffic) > 0);
	check_revoked(mr, IBX_REVOKED_UNMAPPED);

	/* Destroying the QPs ends whatever the driver still had under way. */
	rig_reconnect(rig);
	late = memchr(rig->ram, TESTMEM_STAMP, SIZE) || (!really_free && !is_all_stamp(&buffer));
	CHECK(!ibx_dereg_mr(mr));
	unmap(&buffer);
	return late;
}

CASE(fence, zap_and_reuse_under_traffic)
{
	struct ibx_device_attr attr;
	int late = 0;

	ASSERT_EQ(0, ibx_query(self->rig.context, &attr, sizeof(attr)));
	ASSERT_EQ(self->rig.is_rxe, !!(attr.caps & IBX_CAP_FENCED));
	for (int round = 0; round < ROUNDS; round++)
		late += zap_under_traffic(&self->rig, round);

	printf("# late accesses in %d of %d revocations\n", late, ROUNDS);
	fflush(stdout);
	if (attr.caps & IBX_CAP_FENCED)
		EXPECT_EQ(0, late);
}

static void *zap_after_a_while(void *buffer)
{
	usleep(random() % 4000);
	CHECK(!ioctl(((struct memory *)buffer)->backing, TESTMEM_ZAP_AND_STAMP));
	return NULL;
}

/* Whichever wins, no live region may come out of it. */
CASE(fence, zap_races_with_registration)
{
	struct memory other = map_bar("LARGE", 0, 2 * MiB);
	struct ibv_mr *keeps_qp = must_register(&self->rig, other.addr, 1, ACCESS_RW);

	for (int round = 0; round < ROUNDS; round++) {
		struct memory buffer = map_buffer(TESTMEM_SCATTERED, SIZE, true);
		struct ibv_mr *mr;
		pthread_t thread;
		int error;

		ASSERT_EQ(0, pthread_create(&thread, NULL, zap_after_a_while, &buffer));
		mr = ibx_reg_mr(self->rig.pd, buffer.addr, SIZE, ACCESS_RW);
		error = errno;
		ASSERT_EQ(0, pthread_join(thread, NULL));
		if (mr) {
			check_revoked(mr, IBX_REVOKED_UNMAPPED);
			ASSERT_EQ(0, ibx_dereg_mr(mr));
		} else {
			ASSERT_EQ(EFAULT, error);
		}
		unmap(&buffer);
	}
	ASSERT_EQ(0, ibx_dereg_mr(keeps_qp));
}

TEST_HARNESS_MAIN
