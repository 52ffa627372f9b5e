// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each allocation and user copy of a registration fails in turn, and nothing is left. */
#include <kselftest_harness.h>

#include "selftests/rig/common/faults.h"
#include "selftests/rig/common/rig.h"

FIXTURE(fail_nth)
{
	struct rig rig;
};

FIXTURE_VARIANT(fail_nth)
{
	const char *driver;
	bool bar;
	/* A function of the kernel's own that mishandles failure. */
	const char *spared;
};

FIXTURE_VARIANT_ADD(fail_nth, rxe_buffer) VARIANT_IS("RXE", false, NULL);
/* x86 WARNs when it cannot add the pages. */
FIXTURE_VARIANT_ADD(fail_nth, rxe_bar) VARIANT_IS("RXE", true, "add_pages");
/* siw leaks the MR's page list. */
FIXTURE_VARIANT_ADD(fail_nth, siw_buffer) VARIANT_IS("SIW", false, "siw_mr_add_mem");

FIXTURE_SETUP(fail_nth)
{
	faults_prepare();
	faults_spare(variant->spared);
	rig_open(&self->rig, variant->driver);
}

FIXTURE_TEARDOWN(fail_nth)
{
	rig_close(&self->rig);
}

CASE(fail_nth, registration)
{
	struct memory memory = variant->bar ? map_bar("SPARE", 0, 8 * PAGE) :
					      map_buffer(TESTMEM_SCATTERED, 8 * PAGE, true);

	sweep_registration(&self->rig, &memory);
	check_region(&self->rig, &memory, 0, memory.size);
}

TEST_HARNESS_MAIN
