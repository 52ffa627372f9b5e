// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The mapping, the MR, the PD, the context, the link and the process go in any order. */
#include <kselftest_harness.h>
#include <signal.h>

#include "selftests/rig/common/rig.h"
#include "tools/common/device.h"

#define LINK "ibx_doomed"
#define SIZE (4 * MiB)

FIXTURE(lifetime)
{
	char unused;
};

ON_BOTH_DRIVERS(lifetime);

static bool module_is_idle(void)
{
	return !read_number("/sys/module/ib_annex/refcnt");
}

static void add_link(const char *driver)
{
	CHECK(!shell("rdma link add " LINK " type %s netdev " LINK,
		     strcmp(driver, "RXE") ? "siw" : "rxe"));
}

/* Older drivers finish only once every context is closed, so this does not wait. */
static int start_deleting_link(void)
{
	int pid = fork();

	if (!pid) {
		close_range(3, ~0U, 0);
		become(0);
		execlp("rdma", "rdma", "link", "delete", LINK, NULL);
		_exit(127);
	}
	return pid;
}

static void resume_network(void)
{
	shell("tc qdisc del dev lo root 2>/dev/null");
}

FIXTURE_SETUP(lifetime)
{
	need_disposable_machine();
	machine(variant->driver);
	CHECK(!shell("ip link add " LINK " type dummy && ip address add 203.0.113.1/24 dev " LINK
		     " && ip link set " LINK " up"));
	add_link(variant->driver);
	become_user(!strcmp(variant->driver, "SIW"));
}

FIXTURE_TEARDOWN_PARENT(lifetime)
{
	resume_network();
	shell("rdma link delete " LINK " 2>/dev/null; ip link delete " LINK);
	AWAIT(module_is_idle());
}

CASE(lifetime, pd_is_busy_until_the_region_goes)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig;

	rig_open_device(&rig, LINK);
	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);
	pair_close(&rig.pair);
	ASSERT_EQ(EBUSY, ibv_dealloc_pd(rig.pd));
	rig_reconnect(&rig);
	check_peer_write(&rig, extent_of(mr, 0, 5000), &bar, 0);

	/* A revoked region lets go of the PD by itself. */
	pair_close(&rig.pair);
	unmap(&bar);
	AWAIT(!ibv_dealloc_pd(rig.pd));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

static void *dealloc_when_free(void *pd)
{
	usleep(random() % 2000);
	while (ibv_dealloc_pd(pd))
		usleep(100);
	return NULL;
}

CASE(lifetime, dealloc_pd_races_with_registration)
{
	struct memory buffer = map_buffer(TESTMEM_COMPOUND, 4 * PAGE, false);
	struct rig rig;

	rig_open_device(&rig, LINK);
	for (int round = 0; round < scaled(100); round++) {
		struct ibv_pd *pd = ibv_alloc_pd(rig.context), copy = *pd;
		struct ibv_mr *mr;
		pthread_t thread;

		ASSERT_EQ(0, pthread_create(&thread, NULL, dealloc_when_free, pd));
		mr = ibx_reg_mr(&copy, buffer.addr, PAGE, ACCESS_RW);
		ASSERT_TRUE(mr ? !ibx_dereg_mr(mr) : errno == ENOENT);
		ASSERT_EQ(0, pthread_join(thread, NULL));
	}
	rig_close(&rig);
}

/* librdmacm would keep a context of its own open, which holds up siw's removal. */
static struct rig unconnected_rig(void)
{
	struct rig rig = { .context = open_device_named(LINK) };

	CHECK(rig.context);
	rig.pd = ibv_alloc_pd(rig.context);
	return rig;
}

/* The link's removal must not need the owner to do anything about the region. */
CASE(lifetime, link_deleted_under_a_region)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig = unconnected_rig();
	int deleter;

	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);

	deleter = start_deleting_link();
	AWAIT(notice_waits());
	check_revoked(mr, IBX_REVOKED_DEVICE);
	EXPECT_EQ(ENODEV, register_error(&rig, bar.addr, PAGE, ACCESS_RW));
	ibv_close_device(rig.context);
	EXPECT_EQ(0, child_status(deleter));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

CASE(lifetime, link_deleted_when_only_a_region_holds_the_context)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig = unconnected_rig();

	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);
	ASSERT_EQ(0, ibv_close_device(rig.context));
	ASSERT_EQ(IBX_LIVE, ibx_mr_revoked(mr));

	ASSERT_EQ(0, child_status(start_deleting_link()));
	check_revoked(mr, IBX_REVOKED_DEVICE);
	EXPECT_EQ(0, ibx_dereg_mr(mr));
}

/*
 * Leaves a READ of the region half done. rxe never waits for its peer, so there it
 * runs to its end: rxe can hang destroying a QP with packets queued at a local peer.
 */
static void stall_a_read(struct rig *rig, struct ibv_mr *mr)
{
	if (rig->is_rxe) {
		CHECK(peer_can(rig, IBV_WR_RDMA_READ, extent_of(mr, 0, 64 * KiB)));
		return;
	}

	CHECK(!shell("tc qdisc add dev lo root netem rate 20mbit"));
	for (int i = 0; i < 2; i++)
		CHECK(!pair_post(&rig->pair.near, IBV_WR_RDMA_READ, extent_of(rig->ram_mr, 0, SIZE),
				 extent_of(mr, 0, SIZE)));
	usleep(100000);
	CHECK(!shell("tc qdisc change dev lo root netem loss 100%%"));
}

/*
 * u: munmap, r: deregister, p: deallocate the PD, c: close the context,
 * l: delete the link, n: let the network run again. The process is then killed.
 */
static void tear_down_in_order(const char *steps, int deleter_pipe)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig;

	rig_open_device(&rig, LINK);
	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);
	stall_a_read(&rig, mr);

	for (; *steps; steps++) {
		if (*steps == 'u')
			unmap(&bar);
		if (*steps == 'r')
			CHECK(!ibx_dereg_mr(mr));
		if (*steps == 'p') {
			pair_close(&rig.pair);
			ibv_dealloc_pd(rig.pd);
		}
		if (*steps == 'c')
			ibv_close_device(rig.context);
		if (*steps == 'l')
			CHECK(write(deleter_pipe, "l", 1) == 1);
		if (*steps == 'n')
			resume_network();
		usleep(*steps == 'l' || *steps == 'n' ? 400000 : 0);
	}
	raise(SIGKILL);
}

CASE(lifetime, any_order_while_a_peer_stalls_a_read)
{
	static const char *const orders[] = { "",    "un",  "rn",    "urpc", "purc",
					      "cru", "cun", "lurpc", "ulcr", "clnr",
					      "rlp", "l",   "plunr" };
	size_t stride = is_brief() ? 4 : 1;

	for (size_t i = 0; i < ARRAY_SIZE(orders); i += stride) {
		int ends[2], owner, deleter = 0;
		char request;

		ASSERT_EQ(0, pipe(ends));
		owner = fork();
		if (!owner)
			tear_down_in_order(orders[i], ends[1]);
		close(ends[1]);
		if (read(ends[0], &request, 1) == 1)
			deleter = start_deleting_link();
		close(ends[0]);

		ASSERT_EQ(128 + SIGKILL, child_status(owner));
		resume_network();
		/* Else the next stall would make the orphaned socket back off for minutes. */
		AWAIT(module_is_idle());
		if (deleter) {
			ASSERT_EQ(0, child_status(deleter));
			add_link(variant->driver);
		}
	}
}

CASE(lifetime, killed_while_registering)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);

	for (int round = 0; round < scaled(20); round++) {
		int ends[2], owner;
		char ready;

		ASSERT_EQ(0, pipe(ends));
		owner = fork();
		if (!owner) {
			struct rig rig;

			rig_open_device(&rig, LINK);
			CHECK(write(ends[1], "r", 1) == 1);
			for (;;)
				CHECK(!register_error(&rig, bar.addr, SIZE, ACCESS_RW));
		}
		close(ends[1]);
		ASSERT_EQ(1, read(ends[0], &ready, 1));
		close(ends[0]);
		usleep(random() % 100000);
		kill(owner, SIGKILL);
		ASSERT_EQ(128 + SIGKILL, child_status(owner));
	}
}

CASE(lifetime, module_stays_while_a_region_lives)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig;

	rig_open_device(&rig, LINK);
	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);
	ASSERT_NE(0, shell("rmmod ib_annex 2>/dev/null"));
	check_peer_write(&rig, extent_of(mr, 0, 5000), &bar, 0);
}

/* As a daemon does that closes everything it did not open itself. */
CASE(lifetime, library_descriptor_closed_behind_its_back)
{
	struct memory bar = map_bar("LARGE", 0, SIZE);
	struct ibv_mr *mr;
	struct rig rig;

	rig_open_device(&rig, LINK);
	mr = must_register(&rig, bar.addr, SIZE, ACCESS_RW);
	ASSERT_LE(0, dup2(bar.backing, ibx_revocation_fd()));
	EXPECT_FALSE(peer_can(&rig, IBV_WR_RDMA_READ, extent_of(mr, 0, 100)));
	EXPECT_EQ(0, ibx_dereg_mr(mr));
	check_region(&rig, &bar, 0, 5000);
	rig_close(&rig);
}

TEST_HARNESS_MAIN
