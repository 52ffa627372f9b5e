// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Subscriptions against the real OpenSM, which runs on hca0. hca3 causes the events. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <poll.h>
#include <pthread.h>

#include "selftests/rig/common/fabric.h"
#include "selftests/rig/common/faults.h"
#include "tools/common/device.h"

FIXTURE(sa)
{
	int sm;
	struct agent member;
	/* What this sends seems to come from the SA. */
	struct agent beside_sm;
};

FIXTURE_SETUP(sa)
{
	machine("FABRIC");
	set_parameter("trap_spread_ms", 100);
	self->sm = opensm_start(0, "");
	self->member = agent_open(3, false);
	self->beside_sm = agent_open(0, false);
}

FIXTURE_TEARDOWN_PARENT(sa)
{
	opensm_kill_all();
	for (int hca = 0; hca < NR_HCAS; hca++) {
		fabric_command("add %d", hca);
		fabric_command("up %d", hca);
		fabric_command("lose %d 0 0", hca);
		fabric_command("deny %d 0", hca);
		fabric_command("pkey %d 0xffff", hca);
	}
	set_parameter("trap_spread_ms", 2000);
	set_parameter("trap_check_seconds", 60);
	set_parameter("max_events", 4096);
}

static void check_real_causes(FIXTURE_DATA(sa) * self, int hca)
{
	int fd;

	become_user(false);
	fd = subscriber(hca, 64);
	for (uint32_t trap = 65; trap <= 67; trap++)
		CHECK(ibx_subscribe(fd, trap, NULL) == IBX_SUBSCRIPTION_ACTIVE);

	join_group(&self->member, 1);
	expect_trap(fd, 66, group_gid(1));
	leave_group(&self->member, 1);
	expect_trap(fd, 67, group_gid(1));
	set_link(2, false, self->sm);
	expect_trap(fd, 65, gid_of_hca(2));
	set_link(2, true, self->sm);
	expect_trap(fd, 64, gid_of_hca(2));
	close(fd);
}

CASE(sa, real_causes_reach_an_unprivileged_user)
{
	check_real_causes(self, 1);
	check_real_causes(self, 0);
}

CASE(sa, other_traps_need_privilege)
{
	int privileged = subscriber(1, 144), passed_on = open_hca_traps(1), fd;
	struct ibx_notice notice;

	/* Opening issm changes the port's capabilities. */
	close(open("/dev/infiniband/issm2", O_RDWR));
	ASSERT_TRUE(next_notice(privileged, &notice, 60000));
	EXPECT_EQ(144, notice.trap);
	EXPECT_EQ(lid_of_hca(2), notice.issuer_lid);

	/* The SA takes these by number only with its key. */
	EXPECT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_subscribe(privileged, 257, NULL));

	become_user(false);
	fd = open_hca_traps(1);
	EXPECT_EQ(-1, ibx_subscribe(fd, 144, NULL));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, ibx_subscribe(fd, IBX_TRAP_ANY, NULL));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, ibx_subscribe(passed_on, 144, NULL));
	become(0);
	EXPECT_EQ(-1, ibx_subscribe(fd, 144, NULL));
}

CASE(sa, filter_and_wildcard_give_each_reader_each_event_once)
{
	int specific = subscriber(1, 66), wildcard = subscriber(1, IBX_TRAP_ANY);
	int both = subscriber(1, 66), filtered = open_hca_traps(1);
	union ibv_gid wanted = group_gid(2);

	ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_subscribe(both, IBX_TRAP_ANY, NULL));
	ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_subscribe(filtered, 66, &wanted));
	ASSERT_EQ(2, sa_records());

	/* The same event twice over must not pass for a duplicate. */
	for (int i = 0; i < 4; i++) {
		join_group(&self->member, 1 + i / 2);
		leave_group(&self->member, 1 + i / 2);
	}
	for (int i = 0; i < 4; i++) {
		expect_trap(specific, 66, group_gid(1 + i / 2));
		for (uint16_t trap = 66; trap <= 67; trap++) {
			expect_trap(wildcard, trap, group_gid(1 + i / 2));
			expect_trap(both, trap, group_gid(1 + i / 2));
		}
	}
	expect_trap(filtered, 66, wanted);
	expect_trap(filtered, 66, wanted);
	expect_silence(specific);
	EXPECT_EQ(0, poll((struct pollfd[]){ { wildcard, POLLIN, 0 },
					     { both, POLLIN, 0 },
					     { filtered, POLLIN, 0 } },
			  3, 0));
}

/* Returns its PID. It writes a byte once it has subscribed, and another for the trap. */
static int fork_subscriber(int *progress)
{
	int ends[2], pid, fd;

	CHECK(!pipe(ends));
	pid = fork();
	if (!pid) {
		become_user(false);
		fd = subscriber(1, 65);
		CHECK(write(ends[1], "s", 1) == 1);
		expect_trap(fd, 65, gid_of_hca(2));
		CHECK(write(ends[1], "t", 1) == 1);
		pause();
	}
	close(ends[1]);
	*progress = ends[0];
	CHECK(read(*progress, &fd, 1) == 1);
	return pid;
}

CASE(sa, record_goes_with_the_last_killed_subscriber)
{
	int progress, first = fork_subscriber(&progress), second = fork_subscriber(&progress);
	char byte;

	ASSERT_EQ(1, sa_records());
	kill(first, SIGKILL);
	child_status(first);
	set_link(2, false, self->sm);
	ASSERT_EQ(1, read(progress, &byte, 1));

	kill(second, SIGKILL);
	child_status(second);
	AWAIT(!sa_records());
}

CASE(sa, close_does_not_wait_and_the_record_still_goes)
{
	int fd = subscriber(1, 66);
	struct agent rival;

	fabric_command("lose 1 %d 4", METHOD_SET);
	close(fd);
	/* The request takes seconds to time out, and the Reports are free at once. */
	rival = agent_open(1, true);
	EXPECT_LE(0, rival.fd);
	EXPECT_LT(0, losses_to_come(1));
	AWAIT(!losses_to_come(1) && !sa_records());
}

CASE(sa, subscription_waits_for_an_sm)
{
	int fd = open_hca_traps(1), before;

	opensm_kill(self->sm);
	before = sa_requests_of(1);
	ASSERT_EQ(IBX_SUBSCRIPTION_PENDING, ibx_subscribe(fd, 66, NULL));
	for (int i = 0; i < 50; i++)
		ASSERT_TRUE(ibx_subscribe(fd, 67, NULL) >= 0 && !ibx_unsubscribe(fd, 67, NULL));
	sleep(3);
	/* The first request, and three more at the shortest that the back-off allows. */
	EXPECT_GE(4, sa_requests_of(1) - before);

	opensm_start(0, "");
	expect_missed(fd);
	/* OpenSM may refuse a request that comes just before its first sweep. */
	AWAIT(ibx_subscription_state(fd, 66, NULL) == IBX_SUBSCRIPTION_ACTIVE);
	join_group(&self->member, 1);
	expect_trap(fd, 66, group_gid(1));
}

CASE(sa, subscribing_in_a_loop_does_not_flood_the_sa)
{
	int fd = open_hca_traps(1), before = sa_requests_of(1);
	time_t start = time(NULL);

	for (int i = 0; i < 400; i++)
		ASSERT_TRUE(ibx_subscribe(fd, 64 + i % 2, NULL) >= 0 &&
			    !ibx_unsubscribe(fd, 64 + i % 2, NULL));
	/* Each of two records can come and go four times a second. */
	EXPECT_GE(16 * (time(NULL) - start + 1), sa_requests_of(1) - before);
}

static void check_restart(FIXTURE_DATA(sa) * self, int fd, const char *options, uint32_t group)
{
	opensm_kill(self->sm);
	self->sm = opensm_start(0, options);
	expect_missed(fd);
	AWAIT(ibx_subscription_state(fd, 66, NULL) == IBX_SUBSCRIPTION_ACTIVE);
	join_group(&self->member, group);
	expect_trap(fd, 66, group_gid(group));
}

CASE(sa, sm_restarts)
{
	int fd = subscriber(1, 66);

	check_restart(self, fd, "", 1);
}

CASE(sa, sm_restarts_without_a_port_event)
{
	int fd, before;

	set_parameter("trap_check_seconds", 2);
	fd = subscriber(1, 66);
	for (uint32_t trap = 67; trap < 72; trap++)
		ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_subscribe(fd, trap, NULL));

	/* While all is well, one request covers all the records, and readers hear nothing. */
	before = sa_requests_of(1);
	sleep(4);
	expect_silence(fd);
	EXPECT_LE(1, sa_requests_of(1) - before);
	EXPECT_GE(6 * 3, sa_requests_of(1) - before);

	check_restart(self, fd, "no_clients_rereg TRUE", 1);
}

/* No check falls in the time that it is away, so only the list of records gives it away. */
CASE(sa, sm_restarts_between_two_checks)
{
	int fd = subscriber(1, 66);

	opensm_kill(self->sm);
	opensm_start(0, "no_clients_rereg TRUE");
	ASSERT_EQ(0, sa_records());
	set_parameter("trap_check_seconds", 1);
	/* Any round of requests brings the check forward. */
	ASSERT_LE(0, ibx_subscribe(fd, 67, NULL));
	expect_missed(fd);
	AWAIT(sa_records() == 2);
}

static int missed_during(int fd, int nr_requests)
{
	int before = sa_requests_of(1), missed = 0;
	struct ibx_notice notice;

	AWAIT(sa_requests_of(1) >= before + nr_requests);
	while (next_notice(fd, &notice, 0))
		missed += notice.kind == IBX_NOTICE_MISSED;
	return missed;
}

/* An SM that distrusts its hosts may deny the query, or pretend that there are no records. */
CASE(sa, an_sa_that_hides_its_records_causes_no_stream_of_gaps)
{
	const int denied = 7, no_records = 3;
	int fd;

	set_parameter("trap_check_seconds", 1);
	fd = subscriber(1, 66);
	fabric_command("deny 1 %d", denied);
	EXPECT_EQ(0, missed_during(fd, 4));
	fabric_command("deny 1 %d", no_records);
	EXPECT_EQ(1, missed_during(fd, 9));

	join_group(&self->member, 1);
	expect_trap(fd, 66, group_gid(1));
}

CASE(sa, a_port_outside_the_default_partition_subscribes)
{
	int fd = open_hca_traps(1);

	fabric_command("pkey 1 0x8001");
	ASSERT_LE(0, ibx_subscribe(fd, 66, NULL));
	AWAIT(ibx_subscription_state(fd, 66, NULL) == IBX_SUBSCRIPTION_ACTIVE);
	EXPECT_EQ(0x8001, read_number("/sys/class/infiniband/hca1/ports/1/pkeys/0"));

	/* An SA that cannot be reached in that partition is silent. */
	fabric_command("lose 1 %d 100", METHOD_SET);
	EXPECT_EQ(0, shell("said=$(mktemp); timeout 40 ibx traps hca1 67 >$said 2>&1 &"
			   "until grep -q 'not in the default partition' $said; do"
			   "  kill -0 $! || exit; sleep 0.2; "
			   "done; kill $!; wait"));
}

CASE(sa, mastership_swaps_ten_times)
{
	int sms[] = { self->sm, opensm_launch(2, "sm_priority 0\\nsminfo_polling_timeout 1000") };
	int fd = subscriber(1, 66);

	AWAIT(!shell("sminfo -C hca3 %d 2>/dev/null | grep -q STANDBY", lid_of_hca(2)));
	for (int swap = 1; swap <= (is_brief() ? 2 : 10); swap++) {
		int hca = swap % 2 * 2;
		char options[32];

		snprintf(options, sizeof(options), "sm_priority %d", swap);
		opensm_reconfigure(sms[swap % 2], hca, options);
		AWAIT(sm_lid_of_hca(1) == lid_of_hca(hca) && sm_lid_of_hca(3) == lid_of_hca(hca));
		expect_missed(fd);
		AWAIT(ibx_subscription_state(fd, 66, NULL) == IBX_SUBSCRIPTION_ACTIVE);
		join_group(&self->member, swap);
		expect_trap(fd, 66, group_gid(swap));
	}
}

CASE(sa, lost_packets_give_no_duplicate)
{
	const int methods[] = { METHOD_REPORT, METHOD_REPORT_RESPONSE };
	int fd;

	fabric_command("lose 1 %d 1", METHOD_GET_RESPONSE);
	fd = subscriber(1, 66);
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		fabric_command("lose 1 %d 2", methods[i]);
		join_group(&self->member, i);
		expect_trap(fd, 66, group_gid(i));
		AWAIT(!losses_to_come(1));
		expect_silence(fd);
	}
	EXPECT_EQ(1, sa_records());
}

CASE(sa, forged_and_malformed_reports_are_dropped)
{
	/* The base version, the status, the attribute, and IsGeneric. */
	const size_t damaged[] = { 0, 5, 17, IB_UTRAP_NOTICE_OFFSET };
	union ibv_gid bad = group_gid(13), good = group_gid(7);
	int fd = subscriber(1, 66), lid = lid_of_hca(1);
	struct ib_utrap_record record;
	uint8_t mad[256], clean[256] = {};

	make_report(mad, 1, 66, &bad);
	agent_send(&self->member, lid, mad);
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		make_report(mad, 2 + i, 66, &bad);
		mad[damaged[i]] ^= 0x80;
		agent_send(&self->beside_sm, lid, mad);
	}
	make_report(mad, 9, 66, &good);
	agent_send(&self->beside_sm, lid, mad);

	ASSERT_EQ((ssize_t)sizeof(record), read(fd, &record, sizeof(record)));
	EXPECT_EQ(0U, record.kind | record.status);
	EXPECT_EQ(lid_of_hca(0), be16toh(record.lid));
	/* The header, with the TID as sent; the Notice's start, its GID and its issuer. No more. */
	memcpy(clean, mad, 24);
	memcpy(clean + 8, record.mad + 8, 4);
	memcpy(clean + 56, mad + 56, 8);
	memcpy(clean + 72, &good, 16);
	memcpy(clean + 120, mad + 120, 16);
	EXPECT_EQ(0, memcmp(clean, record.mad, sizeof(clean)));
	expect_silence(fd);
}

CASE(sa, reports_claimed_by_another_agent)
{
	struct agent rival = agent_open(1, true);
	int fd = open_hca_traps(1), log;

	ASSERT_LE(0, rival.fd);
	EXPECT_EQ(-1, ibx_subscribe(fd, 66, NULL));
	EXPECT_EQ(EBUSY, errno);
	log = log_watch();
	EXPECT_EQ(-1, ibx_subscribe(fd, 66, NULL));
	EXPECT_TRUE(log_is_silent(log));

	agent_close(&rival);
	AWAIT(ibx_subscribe(fd, 66, NULL) >= 0);
	EXPECT_EQ(-1, agent_open(1, true).fd);
}

static void *remove_soon(__attribute__((unused)) void *unused)
{
	usleep(300000);
	fabric_command("remove 1");
	return NULL;
}

CASE(sa, hca_removed_under_a_blocked_reader)
{
	int fd = subscriber(1, 66);
	struct pollfd watch = { .fd = fd, .events = POLLIN };
	struct ibx_notice notice;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, remove_soon, NULL));
	EXPECT_EQ(-1, ibx_read_notice(fd, &notice));
	EXPECT_EQ(ENODEV, errno);
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(1, poll(&watch, 1, 0));
	EXPECT_EQ(POLLHUP, watch.revents);
	EXPECT_EQ(-1, ibx_subscribe(fd, 67, NULL));
	EXPECT_EQ(ENODEV, errno);

	/* The SA hides the records of a port that is down, so look once it is back. */
	fabric_command("add 1");
	set_link(1, true, self->sm);
	AWAIT(!shell("saquery -C hca1 -t 300 -c >/dev/null 2>&1"));
	EXPECT_EQ(0, sa_records());
}

CASE(sa, verbs_shaped_events)
{
	struct ibv_context *context = open_device_named("hca1");
	union ibv_gid group = group_gid(1), port = gid_of_hca(2);
	struct ibx_event event;

	close(subscriber(1, 66));
	ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_reg_sa_event(context, 1, 66));
	ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_reg_gid_event(context, 1));
	join_group(&self->member, 1);
	ASSERT_EQ(0, ibx_get_event(context, &event));
	EXPECT_TRUE(event.type == IBX_EVENT_SA && event.port == 1 && event.notice.trap == 66);
	EXPECT_EQ(0, memcmp(&event.notice.gid, &group, sizeof(group)));
	EXPECT_EQ(lid_of_hca(0), event.notice.issuer_lid);

	set_link(2, false, self->sm);
	ASSERT_EQ(0, ibx_get_event(context, &event));
	EXPECT_TRUE(event.type == IBX_EVENT_GID && event.notice.trap == 65);
	EXPECT_EQ(0, memcmp(&event.notice.gid, &port, sizeof(port)));

	ASSERT_EQ(3, sa_records());
	ASSERT_EQ(0, ibx_close_device(context));
	AWAIT(!sa_records());
}

#define MANY 1000

CASE(sa, a_thousand_subscribers_and_one_that_never_reads)
{
	static struct ib_utrap_record first[MANY + 1], other[MANY + 1];
	int many = scaled(MANY), fds[MANY], stalled;
	char node[32];

	set_parameter("max_events", 10);
	stalled = subscriber(1, 66);
	set_parameter("max_events", 4096);
	snprintf(node, sizeof(node), "/proc/self/fd/%d", stalled);
	for (int i = 0; i < many; i++) {
		fds[i] = open(node, O_RDWR | O_NONBLOCK);
		ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_subscribe(fds[i], 66, NULL));
	}
	ASSERT_EQ(1, sa_records());

	/* The switch has room for them all. */
	for (int i = 0; i < many; i++) {
		join_group(&self->member, i);
		ASSERT_EQ(1, poll(&(struct pollfd){ fds[0], POLLIN, 0 }, 1, 60000));
		ASSERT_EQ((ssize_t)sizeof(*first), read(fds[0], &first[i], sizeof(*first)));
		ASSERT_EQ(0, memcmp(first[i].mad + 72, group_gid(i).raw, 16));
	}
	/* This waits out the last delivery, which holds the port's lock. */
	ibx_subscription_state(stalled, 66, NULL);
	for (int i = 1; i < many; i++) {
		ASSERT_EQ((ssize_t)(many * sizeof(*other)), read(fds[i], other, sizeof(other)));
		ASSERT_EQ(0, memcmp(first, other, many * sizeof(*other)));
	}

	ASSERT_EQ((ssize_t)(11 * sizeof(*other)), read(stalled, other, sizeof(other)));
	EXPECT_EQ(0, memcmp(first, other, 10 * sizeof(*other)));
	EXPECT_EQ((uint32_t)IB_UTRAP_LOST, other[10].kind);
	EXPECT_EQ(many - 10U, other[10].lost);
}

CASE(sa, fail_nth)
{
	int nth = 0, refused = 0, held = open_hca_traps(1);
	char node[32];
	bool injected;

	faults_prepare();
	faults_spare(NULL);
	snprintf(node, sizeof(node), "/proc/self/fd/%d", held);
	do {
		int fd;

		fault_arm(++nth);
		fd = open(node, O_RDWR);
		refused += fd < 0 || ibx_subscribe(fd, 66, NULL) < 0;
		injected = fault_disarm();
		close(fd);
	} while (injected);
	EXPECT_LE(8, refused);
	AWAIT(!sa_records());
	EXPECT_LE(0, agent_open(1, true).fd);
}

TEST_HARNESS_MAIN
