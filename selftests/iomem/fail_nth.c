// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each allocation and user copy of a registration fails in turn, and nothing is left. */
#include <kselftest_harness.h>

#include "selftests/common/faults.h"
#include "selftests/common/rig.h"

FIXTURE(fail_nth)
{
	struct rig rig;
};

ON_BOTH_DRIVERS(fail_nth);

FIXTURE_SETUP(fail_nth)
{
	faults_prepare();
	rig_open(&self->rig, variant->driver);
}

FIXTURE_TEARDOWN(fail_nth)
{
	rig_close(&self->rig);
}

static void sweep(struct rig *rig, const struct memory *memory)
{
	int refused = 0, nth = 0;
	bool injected;

	do {
		struct ibv_mr *mr;
		int error;

		fault_arm(++nth);
		mr = ibx_reg_mr(rig->pd, memory->addr, memory->size, ACCESS_RW);
		error = errno;
		injected = fault_disarm();
		refused += !mr;
		CHECK(!mr || !ibx_dereg_mr(mr));
		/* A failed ioremap() looks like a conflict, which is remembered for a second. */
		if (!mr && error == EBUSY)
			usleep(1100000);
	} while (injected);

	CHECK(refused >= 5);
	check_region(rig, memory, 0, memory->size);
}

CASE(fail_nth, driver_buffer)
{
	struct memory buffer = map_buffer(TESTMEM_SCATTERED, 8 * PAGE, true);

	sweep(&self->rig, &buffer);
}

CASE(fail_nth, bar)
{
	struct memory bar = map_bar("SPARE", 0, 8 * PAGE);

	sweep(&self->rig, &bar);
}

TEST_HARNESS_MAIN
