#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Stock programs with and without the module, and the module without two of its features.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

rping_says()
{
	as_nobody timeout 60 rping -s -a "$IBX_TEST_RXE_ADDRESS" -C 5 >/dev/null 2>&1 &
	await_listener $!
	as_nobody timeout 60 rping -c -a "$IBX_TEST_RXE_ADDRESS" -C 5 -V -v 2>/dev/null | grep 'ping data'
	wait $!
}

# All but what differs from run to run: QP numbers, PSNs and speeds.
perftest_says()
{
	local command=(timeout 60 ib_send_bw -d "$IBX_TEST_RXE" -x 1 -p $((0x4853)) -F -s 4096 -n 50 -t 8 -r 64)

	as_nobody "${command[@]}" >/dev/null 2>&1 &
	until grep -q ':4853 0*:0000 0A' /proc/net/tcp; do
		kill -0 $!
		sleep 0.1
	done
	as_nobody "${command[@]}" "$IBX_TEST_RXE_ADDRESS" 2>/dev/null |
		sed -E 's/QPN .*//; s/^( 4096 +50) .*/\1/'
	wait $!
}

# same_without_the_module FUNCTION WORDS
same_without_the_module()
{
	need IBX_TEST_DISPOSABLE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS
	"$1" >/tmp/with
	grep -Eq "$2" /tmp/with
	unload_annex
	expect_output 1 'modprobe ib_annex' ibx stat
	"$1" >/tmp/without
	diff /tmp/with /tmp/without
}

features_that_were_left_out_say_why()
{
	need IBX_TEST_DISPOSABLE IBX_TEST_LEAN_MODULE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS IBX_TEST_EXAMPLES
	unload_annex
	insmod "$IBX_TEST_LEAN_MODULE"
	expect_output 0 'I/O memory: no .*CONFIG_PCI.*Shared groups: no .*CONFIG_INFINIBAND_ADDR_TRANS' \
		ibx info "$IBX_TEST_RXE"
	expect_output 1 'FAILED.*does not support' ibx selfcheck "$IBX_TEST_RXE"
	expect_output 1 'see ibx info' "$IBX_TEST_EXAMPLES/prefork_echo" serve "$IBX_TEST_RXE" \
		"$IBX_TEST_RXE_ADDRESS"
	ibx ls
	ibx cm ping --count 1 "$IBX_TEST_RXE" "$IBX_TEST_RXE_ADDRESS"
	ibx info --json "$IBX_TEST_RXE" | grep -q '"local"'
}

run_tests 'same_without_the_module rping_says rdma-ping-4' \
	'same_without_the_module perftest_says 4096.+50$' features_that_were_left_out_say_why
