// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* iomem DEVICE BAR: the cost of I/O memory, beside that of ordinary memory. */
#include <err.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/annex.h>

#include "selftests/bench/measure.h"
#include "selftests/bench/regions.h"
#include "tools/common/device.h"
#include "tools/common/pair.h"

#define MESSAGE (256 * KiB)
#define MESSAGES 16
#define MANY 10000

static const char *device, *bar_path;
static struct ibv_context *context;

/* Otherwise objects that the last sample freed would make the next one look smaller. */
static void settle_memory(void)
{
	sleep(6);
	MUST(!system("for cache in /sys/kernel/slab/*/shrink; do echo 1 >$cache; done"));
	sleep(1);
}

/* In MB/s. With @bounce_to, each message is then copied there, as users do today. */
static double stream(struct pair *pair, struct ibv_mr *from, struct ibv_mr *to, char *bounce_to)
{
	double start = now();

	for (size_t offset = 0; offset < MESSAGES * MESSAGE; offset += MESSAGE) {
		MUST(!pair_run(&pair->near, IBV_WR_RDMA_WRITE, extent_of(from, offset, MESSAGE),
			       extent_of(to, offset, MESSAGE)));
		if (bounce_to)
			memcpy(bounce_to + offset, (char *)to->addr + offset, MESSAGE);
	}
	return MESSAGES * MESSAGE / (now() - start);
}

static void measure_bandwidth(void)
{
	size_t size = MESSAGES * MESSAGE;
	char *bar = map_bar_file(bar_path, size), *source = map_ram(size);
	struct ibv_mr *from = reg(source, size), *ram = reg(map_ram(size), size);
	struct ibv_mr *io = reg(bar, size);
	double direct[SAMPLES], ordinary[SAMPLES], bounced[SAMPLES];
	struct pair pair;

	MUST(!pair_connect(&pair, current_pd, current_pd));
	for (int i = 0; i < SAMPLES; i++) {
		memset(source, i + 2, size);
		direct[i] = stream(&pair, from, io, NULL);
		MUST(!memcmp(bar, source, size));
		ordinary[i] = stream(&pair, from, ram, NULL);
		bounced[i] = stream(&pair, from, ram, bar);
	}
	report(device, "bandwidth: into a BAR / into RAM", median(direct, SAMPLES),
	       median(ordinary, SAMPLES), "MB/s", AT_LEAST, 0.95);
	report(device, "bandwidth: bounce copy into a BAR / into RAM", median(bounced, SAMPLES),
	       median(ordinary, SAMPLES), "MB/s", FOR_INFORMATION, 0);

	pair_close(&pair);
	MUST(!ibx_dereg_mr(from) && !ibx_dereg_mr(ram) && !ibx_dereg_mr(io));
	munmap(bar, size);
}

static double time_once(struct ibv_mr *(*call)(void *, size_t), void *addr, size_t size)
{
	double start = now();
	struct ibv_mr *mr = call(addr, size);
	double elapsed = now() - start;

	MUST(!ibx_dereg_mr(mr));
	return elapsed;
}

static double time_call(struct ibv_mr *(*call)(void *, size_t), void *addr, size_t size)
{
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = time_once(call, addr, size);
	return median(samples, SAMPLES);
}

/* In KiB. Free pages in the per-CPU lists are not in MemFree. */
static double free_memory(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long pages, total = 0;
	char line[256];

	MUST(zones);
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %ld", &pages) == 1 ||
		    sscanf(line, " count: %ld", &pages) == 1)
			total += pages;
	fclose(zones);
	return total * 4.0;
}

struct cost {
	double time;
	double memory;
};

/* Of @count regions that fill a new mapping of the BAR, with all that the first one sets up. */
static struct cost cost_from_nothing(size_t count, size_t size)
{
	static struct ibv_mr *mrs[MANY];
	double times[SAMPLES], memory[SAMPLES];
	char *bar = map_bar_file(bar_path, count * size);

	for (int i = 0; i < SAMPLES; i++) {
		start_afresh(context);
		settle_memory();
		memory[i] = free_memory();
		times[i] = now();
		for (size_t j = 0; j < count; j++)
			mrs[j] = reg(bar + j * size, size);
		times[i] = now() - times[i];
		memory[i] -= free_memory();
		for (size_t j = 0; j < count; j++)
			MUST(!ibx_dereg_mr(mrs[j]));
	}
	munmap(bar, count * size);
	return (struct cost){ median(times, SAMPLES), median(memory, SAMPLES) };
}

static void measure_registration(void)
{
	char *ram = map_ram(64 * MiB), *bar;
	struct cost small = cost_from_nothing(1, 64 * MiB);
	struct cost large = cost_from_nothing(1, 640 * MiB);
	struct cost power_of_two = cost_from_nothing(1, 512 * MiB);
	double stock = time_call(reg_stock, ram, 64 * MiB);
	struct ibv_mr *other;

	start_afresh(context);
	bar = map_bar_file(bar_path, 128 * MiB);
	other = reg(bar, 4 * KiB);
	report(device, "register 64 MiB: BAR, another region live / stock",
	       time_call(reg, bar + 64 * MiB, 64 * MiB), stock, "us", AT_MOST, 1);
	MUST(!ibx_dereg_mr(other));
	report(device, "register 64 MiB: BAR, first region / stock", small.time, stock, "us",
	       FOR_INFORMATION, 0);
	report(device, "time: 640 MiB / 64 MiB", large.time, small.time, "us", AT_MOST, 10);
	report(device, "memory: 640 MiB / 64 MiB", large.memory, small.memory, "KiB", AT_MOST, 10);
	report(device, "memory: 512 MiB / 64 MiB", power_of_two.memory, small.memory, "KiB",
	       FOR_INFORMATION, 0);
}

/* In uneven turns, since the kernel's batched work falls on every second or fourth call. */
static void measure_ordinary_memory(void)
{
	double ours[11 * SAMPLES], stock[11 * SAMPLES];
	char *ram = map_ram(MiB);

	for (int i = 0; i < 11 * SAMPLES; i++) {
		bool ours_first = __builtin_parity(i);

		if (ours_first)
			ours[i] = time_once(reg, ram, MiB);
		stock[i] = time_once(reg_stock, ram, MiB);
		if (!ours_first)
			ours[i] = time_once(reg, ram, MiB);
	}
	report(device, "register 1 MiB of RAM: ibx_reg_mr / stock", median(ours, 11 * SAMPLES),
	       median(stock, 11 * SAMPLES), "us", AT_MOST, 1.05);
}

static void measure_many_regions(void)
{
	struct cost few = cost_from_nothing(MANY / 10, 4 * KiB);
	struct cost many = cost_from_nothing(MANY, 4 * KiB);

	report(device, "time: 10,000 regions / 1,000", many.time, few.time, "us", AT_MOST, 10);
	report(device, "memory: 10,000 regions / 1,000", many.memory, few.memory, "KiB", AT_MOST,
	       10);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: iomem DEVICE BAR");
	device = argv[1];
	bar_path = argv[2];
	context = open_device_named(device);
	MUST(context && ibx_revocation_fd() >= 0);

	/* A heap that shrank and grew again would count as kernel memory. */
	mallopt(M_TRIM_THRESHOLD, INT_MAX);
	start_afresh(context);
	measure_bandwidth();
	measure_many_regions();
	measure_registration();
	measure_ordinary_memory();
	return 0;
}
