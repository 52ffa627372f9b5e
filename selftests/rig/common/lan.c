// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/lan.h"
#include "selftests/rig/common/machine.h"

#define SUBNET "10.77.0.0/24"
#define LOSSES "/tmp/lan_losses"

void lan_up(const char *driver)
{
	need_disposable_machine();
	CHECK(!shell(
		"ip link add lan0 up arp off type bridge && ip rule add pref 10 iif lo to " SUBNET
		" lookup main && "
		"ip rule add pref 20 lookup local && ip rule delete pref 0 && : >" LOSSES));
	for (int i = 1; i <= 3; i++)
		CHECK(!shell(
			"n=%d; ip link add lan$n type veth peer port$n && cd /proc/sys/net/ipv4/conf/lan$n && "
			"echo 1 >accept_local && echo 1 >arp_ignore && echo 0 >rp_filter && "
			"echo 0 >/proc/sys/net/ipv6/conf/lan$n/accept_dad && "
			"ip link set port$n master lan0 up && ip link set lan$n up && "
			"ip address add 10.77.0.$n/24 dev lan$n metric $n && rdma link add lan$n type %s netdev lan$n",
			i, strcmp(driver, "RXE") ? "siw" : "rxe"));
}

void lan_down(void)
{
	shell("ip rule add pref 0 lookup local; ip rule delete pref 10; ip rule delete pref 20; "
	      "for n in 1 2 3; do rdma link delete lan$n 2>/dev/null; ip link delete lan$n; done; ip link delete lan0");
	/* A test may have begun this removal. */
	AWAIT(access("/sys/class/infiniband/lan2", F_OK));
}

long long lan_packets_sent(int number)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/class/net/lan%d/statistics/tx_packets", number);
	return read_number(path);
}

/* On the bridge's side, so that a sender sees no error. */
void lan_black_out(void)
{
	CHECK(!shell(
		"for n in 2 3; do tc qdisc add dev port$n root netem loss 100%%; done; "
		"(sleep 0.5; for n in 2 3; do tc -s qdisc show dev port$n; tc qdisc delete dev port$n root; done >>" LOSSES
		") &"));
}

long long lan_packets_lost(void)
{
	CHECK(!shell("awk '/dropped/ { sum += $7 } END { print sum + 0 }' " LOSSES " >" LOSSES
		     ".sum"));
	return read_number(LOSSES ".sum");
}
