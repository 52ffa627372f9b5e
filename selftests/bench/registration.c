// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * registration DEVICE BAR_OF_64_MIB BAR_OF_16_GIB
 * What a program without a cache of MRs pays for each buffer, and for its very first.
 */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>

#include "selftests/bench/measure.h"
#include "selftests/bench/regions.h"
#include "tools/common/device.h"
#include "tools/common/pair.h"

#define ROUNDS (5 * SAMPLES)

static const char *device;
static struct ibv_context *context;

static double time_both_calls(struct ibv_mr *(*call)(void *, size_t), void *addr, size_t size)
{
	double samples[ROUNDS];

	for (int i = 0; i < ROUNDS; i++) {
		double start = now();

		MUST(!ibx_dereg_mr(call(addr, size)));
		samples[i] = now() - start;
	}
	return median(samples, ROUNDS);
}

/* No other region is live, and the PD has QPs, as a program's would. */
static void compare_with_ram(const char *bar_path)
{
	static const struct {
		const char *what;
		size_t size;
		double goal;
	} cases[] = {
		{ "register and deregister 4 KiB: BAR / RAM", 4 * KiB, 3 },
		{ "register and deregister 1 MiB: BAR / RAM", MiB, 1 },
		{ "register and deregister 64 MiB: BAR / RAM", 64 * MiB, 0.5 },
	};
	char *bar = map_bar_file(bar_path, 64 * MiB), *ram = map_ram(64 * MiB);
	struct pair pair;

	start_afresh(context);
	MUST(!pair_connect(&pair, current_pd, current_pd));
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		report(device, cases[i].what, time_both_calls(reg, bar, cases[i].size),
		       time_both_calls(reg_stock, ram, cases[i].size), "us", AT_MOST,
		       cases[i].goal);
	pair_close(&pair);
	munmap(bar, 64 * MiB);
}

/* The whole BAR is mapped. Nothing is left of earlier regions, and the PD is new. */
static double time_first_region(const char *bar_path, size_t bar_size)
{
	char *bar = map_bar_file(bar_path, bar_size);
	double samples[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		struct ibv_mr *mr;

		start_afresh(context);
		samples[i] = now();
		mr = reg(bar, 4 * KiB);
		samples[i] = now() - samples[i];
		MUST(!ibx_dereg_mr(mr));
	}
	munmap(bar, bar_size);
	return median(samples, SAMPLES);
}

int main(int argc, char **argv)
{
	double in_small_bar;

	if (argc != 4)
		errx(2, "usage: registration DEVICE BAR_OF_64_MIB BAR_OF_16_GIB");
	device = argv[1];
	context = open_device_named(device);
	MUST(context && ibx_revocation_fd() >= 0);

	compare_with_ram(argv[2]);
	in_small_bar = time_first_region(argv[2], 64 * MiB);
	report(device, "first 4 KiB region: in a 16 GiB BAR / in 64 MiB",
	       time_first_region(argv[3], 16 * GiB), in_small_bar, "us", AT_MOST, 1.1);
	report(device, "first 4 KiB region: BAR / RAM", in_small_bar,
	       time_both_calls(reg_stock, map_ram(4 * KiB), 4 * KiB), "us", FOR_INFORMATION, 0);
	return 0;
}
