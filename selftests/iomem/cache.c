// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Pages for a BAR have the mapping's memory type, and give it back. */
#include <fcntl.h>
#include <kselftest_harness.h>

#include "selftests/rig/common/rig.h"

FIXTURE(cache)
{
	struct rig rig;
};

ON_BOTH_DRIVERS(cache);

/* The type that PAT has reserved for the first step of @bar, or "" for none. */
static const char *reserved_type(const char *bar)
{
	FILE *list = fdopen(open_as_root("/sys/kernel/debug/x86/pat_memtype_list", O_RDONLY), "r");
	unsigned long long address = bar_address(bar), start, end;
	static char type[32];
	char line[128];

	while (fgets(line, sizeof(line), list)) {
		if (sscanf(line, "PAT: [mem %llx-%llx] %31s", &start, &end, type) == 3 &&
		    start <= address && address < end) {
			fclose(list);
			return type;
		}
	}
	fclose(list);
	return "";
}

FIXTURE_SETUP(cache)
{
	rig_open(&self->rig, variant->driver);
	/* Earlier tests' pages may linger. */
	AWAIT(!*reserved_type("SPARE"));
}

FIXTURE_TEARDOWN(cache)
{
	rig_close(&self->rig);
}

CASE(cache, write_combining_at_an_odd_offset)
{
	struct memory bar = map_bar_as("SPARE", "_wc", 0, 4 * MiB, PROT_RW, MAP_SHARED);

	ASSERT_STREQ("write-combining", reserved_type("SPARE"));
	check_region(&self->rig, &bar, 12345, 10000);
}

CASE(cache, mapping_made_on_fault_stays_uncached)
{
	struct memory bar = map_bar_lazily("SPARE", 4 * MiB);
	struct ibv_mr *mr = must_register(&self->rig, bar.addr, PAGE, ACCESS_RW);

	EXPECT_STREQ("uncached-minus", reserved_type("SPARE"));
	ASSERT_EQ(0, ibx_dereg_mr(mr));
}

CASE(cache, type_is_given_back)
{
	struct memory bar = map_bar_as("SPARE", "_wc", 0, 4 * MiB, PROT_RW, MAP_SHARED);

	ASSERT_EQ(0, register_error(&self->rig, bar.addr, PAGE, ACCESS_RW));
	unmap(&bar);
	/* Without a fence the pages are kept for as long as the PD lives. */
	if (self->rig.is_rxe && !is_old_kernel())
		ASSERT_STREQ("", reserved_type("SPARE"));
	rig_close(&self->rig);
	AWAIT(!*reserved_type("SPARE"));
	rig_open(&self->rig, variant->driver);
}

CASE(cache, write_combining_in_a_shared_step_is_refused)
{
	struct memory bar;

	AWAIT(!*reserved_type("SMALL"));
	bar = map_bar_as("SMALL", "_wc", 0, 64 * KiB, PROT_RW, MAP_SHARED);
	rig_close(&self->rig);
	become_user(true);
	rig_open_device(&self->rig, machine(variant->driver));
	ASSERT_STREQ("write-combining", reserved_type("SMALL"));
	EXPECT_EQ(EBUSY, register_error(&self->rig, bar.addr, PAGE, ACCESS_RW));
}

CASE(cache, step_with_two_types_is_refused_without_flooding_the_log)
{
	struct memory plain = map_bar("SPARE", 0, PAGE);
	struct memory combining = map_bar_as("SPARE", "_wc", MiB, PAGE, PROT_RW, MAP_SHARED);
	int log;

	EXPECT_EQ(EBUSY, register_error(&self->rig, plain.addr, PAGE, ACCESS_RW));
	log = log_watch();
	EXPECT_EQ(EBUSY, register_error(&self->rig, plain.addr, PAGE, ACCESS_RW));
	EXPECT_TRUE(log_is_silent(log));

	unmap(&combining);
	AWAIT(!register_error(&self->rig, plain.addr, PAGE, ACCESS_RW));
}

static bool has_pages(const char *bar)
{
	return *reserved_type(bar);
}

/* A mapping made on fault reserves no type, so only our pages can. */
static struct memory leave_pages_behind(struct rig *rig)
{
	struct memory bar = map_bar_lazily("SPARE", 4 * MiB);

	CHECK(!has_pages("SPARE"));
	CHECK(!register_error(rig, bar.addr, PAGE, ACCESS_RW));
	return bar;
}

/* siw's pages stay as long as its PD, so these are for rxe. */
FIXTURE(kept)
{
	struct rig rig;
};

FIXTURE_SETUP(kept)
{
	if (is_old_kernel())
		skip_test("a fenced rxe");
	rig_open(&self->rig, "RXE");
	AWAIT(!has_pages("SPARE"));
}

FIXTURE_TEARDOWN(kept)
{
	rig_close(&self->rig);
}

CASE(kept, pages_wait_for_the_next_region_but_not_for_ever)
{
	struct memory bar = leave_pages_behind(&self->rig);

	/* On a very slow machine they may have timed out, so look more than once. */
	AWAIT(!register_error(&self->rig, bar.addr, PAGE, ACCESS_RW) && has_pages("SPARE"));
	check_region(&self->rig, &bar, 100, 5000);
	AWAIT(!has_pages("SPARE"));
}

CASE(kept, pages_go_when_a_driver_binds)
{
	bool after_binding;

	leave_pages_behind(&self->rig);
	bind_bar_driver("SPARE", true);
	after_binding = has_pages("SPARE");
	bind_bar_driver("SPARE", false);
	restore_bar_device("SPARE");
	EXPECT_FALSE(after_binding);
}

CASE(kept, pages_go_when_the_node_is_closed)
{
	leave_pages_behind(&self->rig);
	ASSERT_EQ(0, close(ibx_revocation_fd()));
	EXPECT_FALSE(has_pages("SPARE"));
}

CASE(kept, another_type_works_once_the_mapping_has_gone)
{
	struct memory bar = leave_pages_behind(&self->rig);

	unmap(&bar);
	bar = map_bar_as("SPARE", "_wc", 0, 4 * MiB, PROT_RW, MAP_SHARED);
	EXPECT_STREQ("write-combining", reserved_type("SPARE"));
	check_region(&self->rig, &bar, 100, 5000);
}

TEST_HARNESS_MAIN
