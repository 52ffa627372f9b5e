// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/fabric.h"

#define GUID_BASE 0x0200000000001000ULL

void fabric_command(const char *format, ...)
{
	char command[64];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	write_text(machine("FABRIC"), command);
}

static int counter(int hca, int column)
{
	FILE *counters = fdopen(open_as_root(machine("FABRIC"), O_RDONLY), "r");
	int value = 0;

	for (int i = 0; i <= 2 * hca + column; i++)
		CHECK(fscanf(counters, "%d", &value) == 1);
	fclose(counters);
	return value;
}

int sa_requests_of(int hca)
{
	return counter(hca, 0);
}

int losses_to_come(int hca)
{
	return counter(hca, 1);
}

union ibv_gid gid_of_hca(int hca)
{
	return (union ibv_gid){ .global = { htobe64(0xfe80ULL << 48), htobe64(GUID_BASE + hca) } };
}

static int port_attribute(int hca, const char *name)
{
	char path[80];

	snprintf(path, sizeof(path), "/sys/class/infiniband/hca%d/ports/1/%s", hca, name);
	return read_number(path);
}

int lid_of_hca(int hca)
{
	return port_attribute(hca, "lid");
}

int sm_lid_of_hca(int hca)
{
	return port_attribute(hca, "sm_lid");
}

void set_link(int hca, bool up, int sm)
{
	fabric_command("%s %d", up ? "up" : "down", hca);
	CHECK(!shell("kill -HUP %d", sm));
}

static void write_configuration(int hca, const char *options)
{
	CHECK(!shell("printf 'guid %#llx\\nlog_file /tmp/opensm%d.log\\n%s\\n' >/tmp/opensm%d.conf",
		     GUID_BASE + hca, hca, options, hca));
}

int opensm_launch(int hca, const char *options)
{
	char path[32];
	int pid;

	machine("FABRIC");
	write_configuration(hca, options);
	snprintf(path, sizeof(path), "/tmp/opensm%d.conf", hca);
	pid = fork();
	if (!pid) {
		become(0);
		close_range(3, ~0U, 0);
		CHECK(freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr));
		setenv("OSM_CACHE_DIR", "/tmp", 1);
		setenv("OSM_TMP_DIR", "/tmp", 1);
		execlp("opensm", "opensm", "-F", path, NULL);
		_exit(127);
	}
	return pid;
}

void opensm_reconfigure(int pid, int hca, const char *options)
{
	write_configuration(hca, options);
	CHECK(!shell("kill -HUP %d", pid));
}

int opensm_start(int hca, const char *options)
{
	int pid = opensm_launch(hca, options);

	/*
	 * OpenSM takes requests for a moment between becoming master and starting its first sweep.
	 * It can answer one for ClassPortInfo then, but one for nodes only after the sweep.
	 */
	AWAIT(!shell("saquery -C hca%d -t 300 NR >/dev/null 2>&1", NR_HCAS - 1));
	for (int i = 0; i < NR_HCAS; i++)
		AWAIT(port_attribute(i, "state") == IBV_PORT_ACTIVE);
	return pid;
}

void opensm_kill(int pid)
{
	CHECK(!shell("kill -KILL %d", pid));
	CHECK(child_status(pid) == 128 + SIGKILL);
}

void opensm_kill_all(void)
{
	shell("kill -KILL $(pidof opensm) 2>/dev/null; while pidof opensm >/dev/null; do sleep 0.1; done");
}

void fabric_activate(void)
{
	machine("FABRIC");
	for (int i = 0; i < NR_HCAS; i++)
		if (port_attribute(i, "state") != IBV_PORT_ACTIVE)
			opensm_kill(opensm_start(0, ""));
}

int sa_records(void)
{
	int count = shell(
		"saquery -C hca0 IIR >/tmp/records || exit 255; exit $(grep -c 'InformInfoRecord dump' /tmp/records)");

	CHECK(count != 255);
	return count;
}

int open_traps_of(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	int fd;

	while (*device && strcmp((*device)->name, name))
		device++;
	fd = ibx_open_traps(*device, 1);
	CHECK(fd >= 0);
	ibv_free_device_list(list);
	return fd;
}

int open_hca_traps(int hca)
{
	char name[16];

	snprintf(name, sizeof(name), "hca%d", hca);
	return open_traps_of(name);
}

int subscriber(int hca, uint32_t trap)
{
	int fd = open_hca_traps(hca);

	CHECK(ibx_subscribe(fd, trap, NULL) >= 0);
	AWAIT(ibx_subscription_state(fd, trap, NULL) == IBX_SUBSCRIPTION_ACTIVE);
	/* It may have started during a gap. */
	for (struct ibx_notice notice; next_notice(fd, &notice, 0);)
		continue;
	return fd;
}

bool next_notice(int fd, struct ibx_notice *notice, int timeout_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	return poll(&watch, 1, timeout_ms) == 1 && !ibx_read_notice(fd, notice);
}

/* Any number of gaps may come first. */
void expect_trap(int fd, uint16_t trap, union ibv_gid gid)
{
	struct ibx_notice notice;

	do
		CHECK(next_notice(fd, &notice, 60000));
	while (notice.kind == IBX_NOTICE_MISSED);
	CHECK(notice.trap == trap);
	CHECK(!memcmp(&notice.gid, &gid, sizeof(gid)));
}

void expect_missed(int fd)
{
	struct ibx_notice notice;

	CHECK(next_notice(fd, &notice, 60000));
	CHECK(notice.kind == IBX_NOTICE_MISSED);
}

void expect_silence(int fd)
{
	struct ibx_notice notice;

	CHECK(!next_notice(fd, &notice, 1000));
}
