// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Fuzzes the parsers of what comes from the wire: Reports, offers, hellos and tallies. */
#include <kselftest_harness.h>

#include "lib/peer/channel/wire.h"
#include "selftests/rig/common/fabric.h"
#include "selftests/abuse/fuzz/fuzz.h"

static struct fuzzer fuzzer;

static void start_fuzzer(void)
{
	fuzzer_init(&fuzzer, NULL, getenv("IBX_FUZZ_SEED") ? atol(getenv("IBX_FUZZ_SEED")) : 1, 0);
}

/* Damaged, at times cut or padded, and at the arena's end, where reading on would fault. */
static uint8_t *spoil(uint8_t bytes[2 * HELLO_SIZE], size_t *size)
{
	for (uint32_t count = below(&fuzzer, 3); count; count--)
		damage(&fuzzer, bytes, below(&fuzzer, 2) ? 24 : *size);
	if (!below(&fuzzer, 4))
		*size = below(&fuzzer, 2 * HELLO_SIZE);
	return memcpy(fuzzer.arena + ARENA_SIZE - *size, bytes, *size);
}

TEST(a_hello_that_is_accepted_is_sound)
{
	int accepted = 0, rounds = 200000;

	start_fuzzer();
	for (int i = 0; i < rounds; i++) {
		struct hello hello = { .total = 200,
				       .first = below(&fuzzer, 100),
				       .count = below(&fuzzer, SRQS_IN_HELLO + 1) };
		uint8_t bytes[2 * HELLO_SIZE] = {}, again[HELLO_SIZE];
		size_t size = hello_write(bytes, &hello);
		const uint8_t *spoilt = spoil(bytes, &size);

		if (!hello_read(&hello, spoilt, size))
			continue;
		accepted++;
		CHECK(hello.count <= SRQS_IN_HELLO && hello.total <= IBX_MAX_SRQS);
		CHECK((uint64_t)hello.first + hello.count <= hello.total);
		CHECK(hello_write(again, &hello) == size && !memcmp(again, spoilt, size));
	}
	EXPECT_TRUE(accepted > rounds / 10 && accepted < rounds * 9 / 10);
}

TEST(a_tally_that_is_accepted_is_sound)
{
	int accepted = 0, rounds = 200000;

	start_fuzzer();
	for (int i = 0; i < rounds; i++) {
		struct tally tally = { .count = below(&fuzzer, ENTRIES_IN_TALLY + 1) };
		uint8_t bytes[2 * HELLO_SIZE] = {}, again[HELLO_SIZE];
		size_t size = tally_write(bytes, &tally);
		const uint8_t *spoilt = spoil(bytes, &size);

		if (!tally_read(&tally, spoilt, size))
			continue;
		accepted++;
		CHECK(tally.count <= ENTRIES_IN_TALLY && tally_write(again, &tally) == size);
	}
	EXPECT_TRUE(accepted > rounds / 10 && accepted < rounds * 9 / 10);
}

TEST(an_offer_that_is_accepted_is_sound)
{
	int accepted = 0, rounds = 200000;

	start_fuzzer();
	for (int i = 0; i < rounds; i++) {
		struct offer offer = {
			.transport = 1, .port = 7, .session = 1, .greeting_length = 9
		};
		uint8_t bytes[2 * HELLO_SIZE] = {}, again[OFFER_SIZE];
		size_t size = offer_write(bytes, &offer);
		const uint8_t *spoilt = spoil(bytes, &size);

		if (!offer_read(&offer, spoilt, size))
			continue;
		accepted++;
		CHECK(offer.port && offer.greeting_length <= IBX_MAX_GREETING);
		CHECK(offer_write(again, &offer) <= size &&
		      !memcmp(again, spoilt, 24 + offer.greeting_length));
	}
	EXPECT_TRUE(accepted > rounds / 10 && accepted < rounds * 95 / 100);
}

FIXTURE(reports)
{
	bool unused;
};

FIXTURE_SETUP(reports)
{
	machine("FABRIC");
	opensm_start(0, "");
}

FIXTURE_TEARDOWN_PARENT(reports)
{
	opensm_kill_all();
}

/* The first word says whose the MAD is, and umad refuses a TID that is in use: both stay whole. */
static void send_damaged_report(struct agent *agent, int lid, uint32_t tid)
{
	union ibv_gid gid = group_gid(below(&fuzzer, 8));
	uint8_t mad[256];

	make_report(mad, tid, 64 + below(&fuzzer, 5), &gid);
	for (uint32_t count = below(&fuzzer, 4); count; count--)
		if (below(&fuzzer, 2))
			damage(&fuzzer, mad + (below(&fuzzer, 2) ? 4 : 16), 4);
		else
			damage(&fuzzer, mad + IB_UTRAP_NOTICE_OFFSET,
			       below(&fuzzer, 2) ? 8 : IB_UTRAP_NOTICE_SIZE);
	agent_send(agent, lid, mad);
}

CASE(reports, damaged_reports_reach_only_their_subscribers)
{
	const char *refusals = "/sys/class/misc/ib_annex/counters/reports_refused";
	long long refused = read_number(refusals);
	struct agent beside_sm = agent_open(0, false);
	int fd = subscriber(1, 66), lid = lid_of_hca(1), delivered = 0;
	struct ibx_notice notice;

	start_fuzzer();
	for (int round = 0; round < scaled(100); round++) {
		union ibv_gid last = group_gid(1000 + round);
		uint8_t mad[256];

		for (int i = 0; i < 50; i++)
			send_damaged_report(&beside_sm, lid, round * 100 + i);
		make_report(mad, 0x7000000 + round, 66, &last);
		agent_send(&beside_sm, lid, mad);
		do {
			ASSERT_TRUE(next_notice(fd, &notice, 30000));
			ASSERT_EQ(66, notice.trap);
			delivered++;
		} while (memcmp(&notice.gid, &last, sizeof(last)));
	}
	EXPECT_GT(delivered, scaled(100));
	EXPECT_GT(read_number(refusals), refused);
}

TEST_HARNESS_MAIN
