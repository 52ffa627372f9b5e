// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/faults.h"
#include "selftests/rig/common/machine.h"

static int control = -1;

void faults_prepare(void)
{
	char path[64];

	need_disposable_machine();
	snprintf(path, sizeof(path), "/proc/self/task/%d/fail-nth", gettid());
	if (access(path, F_OK))
		skip_test("CONFIG_FAULT_INJECTION");
	control = open_as_root(path, O_RDWR);
	CHECK(!shell("echo 0 | tee /sys/kernel/debug/fail*/verbose >/dev/null"));
	CHECK(!shell("echo N | tee /sys/kernel/debug/fail*/ignore-gfp-* >/dev/null"));
}

/* Sets *@found to @function's address, if it is not NULL; else to the first address above it. */
static void scan_symbols(const char *function, unsigned long long *found)
{
	FILE *symbols = fdopen(open_as_root("/proc/kallsyms", O_RDONLY), "r");
	unsigned long long above = *found, address;
	char line[512], name[256];

	*found = function ? 0 : ULLONG_MAX;
	while (fgets(line, sizeof(line), symbols)) {
		if (sscanf(line, "%llx %*c %255s", &address, name) != 2)
			continue;
		if (function ? !strcmp(name, function) : address > above && address < *found)
			*found = address;
	}
	fclose(symbols);
	CHECK(*found);
}

void faults_spare(const char *function)
{
	unsigned long long start = 0, end = 0;

	if (function) {
		scan_symbols(function, &start);
		end = start;
		scan_symbols(NULL, &end);
	}
	CHECK(!shell("echo %#llx | tee /sys/kernel/debug/fail*/reject-start >/dev/null", start));
	CHECK(!shell("echo %#llx | tee /sys/kernel/debug/fail*/reject-end >/dev/null", end));
}

void fault_arm(int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%d", nth);

	CHECK(pwrite(control, text, length, 0) == length);
}

/* The fault may strike these very calls, and then it was not reached before. */
bool fault_disarm(void)
{
	char left[16] = {};
	bool reached = pread(control, left, sizeof(left) - 1, 0) > 0 && left[0] == '0';

	if (pwrite(control, "0", 1, 0) != 1)
		fault_arm(0);
	return reached;
}
