// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/lan.h"
#include "selftests/rig/common/machine.h"

#define SUBNET "10.77.0.0/24"
#define LOSSES "/tmp/lan_losses"

/* Starting a program is slow under emulation, so one ip runs @commands for each $n. */
static int ip_for_all_links(const char *commands)
{
	return shell("for n in 1 2 3; do echo \"%s\"; done | ip -force -batch -", commands);
}

void lan_up(const char *driver)
{
	need_disposable_machine();
	machine(driver);
	CHECK(!shell("ip -batch - <<END && : >" LOSSES "\n"
		     "link add lan0 up arp off type bridge\n"
		     "rule add pref 10 iif lo to " SUBNET " lookup main\n"
		     "rule add pref 20 lookup local\n"
		     "rule delete pref 0\n"
		     "END"));
	CHECK(!ip_for_all_links("link add lan$n type veth peer port$n"));
	CHECK(!shell("set -e; for n in 1 2 3; do cd /proc/sys/net/ipv4/conf/lan$n; "
		     "echo 1 >accept_local; echo 1 >arp_ignore; echo 0 >rp_filter; "
		     "echo 0 >/proc/sys/net/ipv6/conf/lan$n/accept_dad; done"));
	CHECK(!ip_for_all_links("link set port$n master lan0 up\n"
				"link set lan$n up\n"
				"address add 10.77.0.$n/24 dev lan$n metric $n"));
	CHECK(!shell("set -e; for n in 1 2 3; do rdma link add lan$n type %s netdev lan$n; done",
		     strcmp(driver, "RXE") ? "siw" : "rxe"));
}

void lan_down(void)
{
	shell("for n in 1 2 3; do rdma link delete lan$n 2>/dev/null; done; "
	      "ip -force -batch - <<END\n"
	      "rule add pref 0 lookup local\nrule delete pref 10\nrule delete pref 20\n"
	      "link delete lan1\nlink delete lan2\nlink delete lan3\nlink delete lan0\n"
	      "END");
	/* A test may have begun this removal. */
	AWAIT(access("/sys/class/infiniband/lan2", F_OK));
}

long long lan_packets_sent(int number)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/class/net/lan%d/statistics/tx_packets", number);
	return read_number(path);
}

/*
 * On the bridge's side, so that a sender sees no error. The tc that ends it starts during the
 * sleep: on a slow guest, a tc for each command would make it outlast the wait for an address.
 */
void lan_black_out(void)
{
	CHECK(!shell(
		"printf 'qdisc add dev port%%s root netem loss 100%%%%\\n' 2 3 | tc -batch -"));
	CHECK(!shell("(sleep 0.5; for n in 2 3; do"
		     "  echo qdisc show dev port$n; echo qdisc delete dev port$n root; "
		     "done) | tc -s -batch - >>" LOSSES " &"));
}

long long lan_packets_lost(void)
{
	CHECK(!shell("awk '/dropped/ { sum += $7 } END { print sum + 0 }' " LOSSES " >" LOSSES
		     ".sum"));
	return read_number(LOSSES ".sum");
}
