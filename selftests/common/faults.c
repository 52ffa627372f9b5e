// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "selftests/common/faults.h"
#include "selftests/common/machine.h"

static int control = -1;

void faults_prepare(void)
{
	need_disposable_machine();
	control = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
	if (control < 0)
		skip_test("CONFIG_FAULT_INJECTION");
	CHECK(!shell("echo 0 | tee /sys/kernel/debug/fail*/verbose >/dev/null"));
	CHECK(!shell("echo N | tee /sys/kernel/debug/fail*/ignore-gfp-* >/dev/null"));
}

void faults_spare(const char *function)
{
	CHECK(!shell(
		"set -- $(sort /proc/kallsyms | grep -w -A1 -m1 '[Tt] %s' | cut -d' ' -f1) 0 0; cd /sys/kernel/debug; echo 0x$1 | tee fail*/reject-start >/dev/null; echo 0x$2 | tee fail*/reject-end >/dev/null",
		function ?: "no such function"));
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
