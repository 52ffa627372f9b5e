// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* traps: what a Report costs on its way to readers, on the test fabric. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "selftests/rig/common/fabric.h"
#include "selftests/bench/measure.h"

#define EVENTS (11 * SAMPLES)
#define ROUNDS 99

static struct agent sender;
static int target_lid;
static sem_t received;
static double arrival;

/* Sent from the SM's own port, so it passes for one of the SA's. */
static double send_report(void)
{
	static uint32_t tid;
	union ibv_gid gid = group_gid(++tid);
	uint8_t mad[256];
	double start;

	make_report(mad, tid, 66, &gid);
	start = now();
	agent_send(&sender, target_lid, mad);
	return start;
}

/* Both kinds of node give a record of this size to a plain, blocking read(). */
static void *read_reports(void *fd)
{
	struct ib_utrap_record record;

	for (int i = 0; i < EVENTS; i++) {
		MUST(read(*(int *)fd, &record, sizeof(record)) == sizeof(record));
		arrival = now();
		MUST(record.mad[3] == METHOD_REPORT);
		sem_post(&received);
	}
	return NULL;
}

static double latency_of_round(int fd)
{
	double samples[EVENTS];
	pthread_t reader;

	MUST(!fcntl(fd, F_SETFL, 0) && !pthread_create(&reader, NULL, read_reports, &fd));
	for (int i = 0; i < EVENTS; i++) {
		double start;

		usleep(2000);
		start = send_report();
		sem_wait(&received);
		samples[i] = arrival - start;
	}
	pthread_join(reader, NULL);
	return median(samples, EVENTS);
}

/*
 * The scheduler settles on an order for the sender, the kernel's worker and the reader, and keeps
 * it for dozens of events. The orders differ by a fifth, so one round alone is a matter of luck.
 */
static double latency(int fd)
{
	double sum = 0;

	for (int i = 0; i < ROUNDS; i++)
		sum += latency_of_round(fd);
	return sum / ROUNDS;
}

/* From the send until every subscriber has read it. */
static double cost_per_event(int first, int count)
{
	struct ib_utrap_record record;
	double samples[SAMPLES];
	int fds[1000] = { first };
	char node[32];

	snprintf(node, sizeof(node), "/proc/self/fd/%d", first);
	for (int i = 1; i < count; i++) {
		fds[i] = open(node, O_RDWR);
		MUST(ibx_subscribe(fds[i], 66, NULL) == IBX_SUBSCRIPTION_ACTIVE);
	}
	for (int i = 0; i < SAMPLES; i++) {
		double start = send_report();

		for (int j = 0; j < count; j++)
			MUST(read(fds[j], &record, sizeof(record)) == sizeof(record));
		samples[i] = now() - start;
	}
	for (int i = 1; i < count; i++)
		close(fds[i]);
	return median(samples, SAMPLES);
}

int main(void)
{
	int sm = opensm_start(0, ""), fd;
	struct agent raw = agent_open(1, true);
	double baseline, few;

	sem_init(&received, 0, 0);
	sender = agent_open(0, false);
	target_lid = lid_of_hca(1);
	baseline = latency(raw.fd);
	agent_close(&raw);

	fd = subscriber(1, 66);
	report("hca1", "Report to reader: utrap / raw umad agent", latency(fd), baseline, "us",
	       AT_MOST, 1.1);
	few = cost_per_event(fd, 100);
	report("hca1", "cost of an event: 1,000 subscribers / 100", cost_per_event(fd, 1000), few,
	       "us", AT_MOST, 10);
	opensm_kill(sm);
	return 0;
}
