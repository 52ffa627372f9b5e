// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Runs the fuzzer on all nodes, as an unprivileged user, and sees that nothing is left. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <kselftest_harness.h>
#include <pthread.h>
#include <signal.h>

#include <rdma/ib_ucm.h>
#include <rdma/ib_ushare.h>

#include "selftests/rig/common/command.h"
#include "selftests/rig/common/fabric.h"
#include "selftests/rig/common/faults.h"
#include "selftests/rig/common/share.h"
#include "selftests/abuse/fuzz/fuzz.h"
#include "tools/common/device.h"

#define THREADS 4
#define A_DAY 86400

static struct fuzz_world world;
static atomic_bool enough;

static const struct {
	unsigned long first, last;
} commands[] = {
	{ IB_ANNEX_QUERY_DEVICE, IB_ANNEX_QUERY_SHARING },
	/* IB_ANNEX_OFFER_REGION is played too, but can work only on NVIDIA's stack. */
	{ IB_ANNEX_WAIT, IB_ANNEX_EXPLAIN },
	{ IB_UTRAP_QUERY_PORT, IB_UTRAP_QUERY_SUBSCRIPTION },
	{ IB_UCM_QUERY_DEVICE, IB_UCM_SUBMIT },
	{ IB_USHARE_JOIN, IB_USHARE_WATCH },
};

static void (*const episodes[])(struct fuzzer *) = { play_iomem, play_traps, play_cm, play_share,
						     play_verbs };
static struct sweep sweep;

static bool worked_and_was_refused(unsigned int command)
{
	return world.passed[command] && world.refused[command];
}

static bool was_swept(unsigned int command)
{
	return sweep.completed[command];
}

/* 0 if it holds for all. */
static unsigned long first_command_not(bool (*done)(unsigned int command))
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		for (unsigned long number = commands[i].first; number <= commands[i].last; number++)
			if (!done(_IOC_NR(number)))
				return number;
	return 0;
}

static void check_nothing_is_left(void)
{
	struct ib_annex_next_region next = { .size = sizeof(next) };

	AWAIT(no_group_is_left());
	CHECK(ioctl_error(open(IB_ANNEX_NODE, O_RDWR), IB_ANNEX_NEXT_REGION, &next) == ENOENT);
}

static long setting(const char *name, long usual)
{
	return getenv(name) ? strtol(getenv(name), NULL, 0) : usual;
}

static void open_device(struct fuzz_device *device, const char *name, const char *address)
{
	int fd = open(IB_ANNEX_NODE, O_RDWR);
	void *scratch = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0);
	struct ib_annex_reg_mr mr = { .size = sizeof(mr),
				      .addr = POINTER(scratch),
				      .iova = POINTER(scratch),
				      .length = PAGE };

	device->pd = ibv_alloc_pd(open_device_named(name));
	device->index = ibv_get_device_index(device->pd->context->device);
	device->address = (struct sockaddr_in){ .sin_family = AF_INET,
						.sin_addr.s_addr = inet_addr(address) };
	mr.device_index = device->index;
	mr.uverbs_fd = device->pd->context->cmd_fd;
	mr.pd_handle = device->pd->handle;
	register_finding_pdn(fd, &mr);
	device->pdn = mr.pdn;
	munmap(scratch, PAGE);
	close(fd);
}

static void *play(void *data)
{
	struct fuzzer *fuzzer = data;

	while (!enough) {
		fuzzer->gentle = !below(fuzzer, 4);
		episodes[below(fuzzer, ARRAY_SIZE(episodes))](fuzzer);
	}
	return NULL;
}

static void interrupt(__attribute__((unused)) int signal)
{
}

FIXTURE(fuzz)
{
	bool unused;
};

FIXTURE_SETUP(fuzz)
{
	need_disposable_machine();
	machine("FABRIC");
	if (shell("pidof opensm >/dev/null"))
		opensm_start(0, "");
	world.bar = open_as_root(machine("SMALL_BAR"), O_RDWR);
	become_user(true);
	open_device(&world.devices[0], machine("RXE"), machine("RXE_ADDRESS"));
	open_device(&world.devices[1], machine("SIW"), machine("SIW_ADDRESS"));
}

FIXTURE_TEARDOWN_PARENT(fuzz)
{
	opensm_kill_all();
}

TEST_F_TIMEOUT(fuzz, all_nodes_from_several_threads, A_DAY)
{
	long calls = setting("IBX_FUZZ_CALLS", scaled(20000));
	long seed = setting("IBX_FUZZ_SEED", 1);
	struct fuzzer fuzzers[THREADS];
	pthread_t threads[THREADS];

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	for (int i = 0; i < THREADS; i++) {
		fuzzer_init(&fuzzers[i], &world, seed, i);
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, play, &fuzzers[i]));
	}
	/* Signals end the calls that wait for a peer that damage has made up. */
	for (int joined = 0; joined < THREADS;
	     joined += !pthread_tryjoin_np(threads[joined], NULL)) {
		long extra = first_command_not(worked_and_was_refused) ? 500000 : 0;

		enough = enough || world.calls >= calls + extra;
		for (int i = joined; i < THREADS; i++)
			if (!fuzzers[i].sheltered)
				pthread_kill(threads[i], SIGUSR1);
		usleep(200000);
	}

	TH_LOG("seed %ld, %ld calls", seed, (long)world.calls);
	EXPECT_EQ(0UL, first_command_not(worked_and_was_refused));
	check_nothing_is_left();
}

TEST_F_TIMEOUT(fuzz, fail_nth_in_every_command, 4 * TEST_SECONDS)
{
	struct fuzzer fuzzer;

	faults_prepare();
	/* Only one function can be spared, and a BAR would need add_pages() to be. */
	faults_spare("siw_mr_add_mem");
	world.bar = -1;
	fuzzer_init(&fuzzer, &world, setting("IBX_FUZZ_SEED", 1), 0);
	fuzzer.gentle = true;
	fuzzer.sweep = &sweep;
	for (int round = 0; round < 500 && (round < scaled(12) || first_command_not(was_swept));
	     round++)
		for (size_t i = 0; i < ARRAY_SIZE(episodes); i++)
			sweep_episode(&fuzzer, episodes[i]);

	TH_LOG("%ld faults in %ld calls", sweep.faults, (long)world.calls);
	EXPECT_EQ(0UL, first_command_not(was_swept));
	EXPECT_GT(sweep.faults, 500);
	check_nothing_is_left();
}

TEST_HARNESS_MAIN
