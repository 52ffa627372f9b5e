#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Tracepoints and ibx stat.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

TRACING=/sys/kernel/tracing

counter()
{
	as_nobody ibx stat --json | jq -e ".$1"
}

# One region that is revoked, one trap, and one CM event.
cause_events()
{
	local reader

	as_nobody ibx selfcheck "$IBX_TEST_RXE"
	as_nobody ibx cm ping --count 1 "$IBX_TEST_RXE" "$IBX_TEST_RXE_ADDRESS"
	timeout 60 ibx traps "$IBX_TEST_RXE" 64 >/tmp/watched &
	reader=$!
	until [[ -s /tmp/watched ]]; do
		ip address add 192.0.2.77/24 dev net_rxe
		sleep 0.3
		ip address delete 192.0.2.77/24 dev net_rxe
		kill -0 $reader
	done
	kill $reader
	wait $reader || true
}

events_are_counted_and_traced()
{
	local name
	local -A before

	need IBX_TEST_DISPOSABLE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS
	for name in regions_registered regions_revoked traps_received cm_events; do
		before[$name]=$(counter $name)
	done
	[[ -d $TRACING/events ]] || mount -t tracefs tracefs $TRACING
	echo 1 >$TRACING/events/ib_annex/enable
	cause_events
	echo 0 >$TRACING/events/ib_annex/enable

	for name in "${!before[@]}"; do
		(($(counter "$name") > before[$name]))
	done
	expect_output 0 "regions_revoked $((before[regions_revoked] + 1))"$'\n' ibx stat
	expect_output 0 'annex_register: region=[0-9]+ device_index=[0-9]+ length=65536 runs=[0-9]+.*annex_revoke: region=[0-9]+ why=1.*annex_cm_event: id=[0-9]+ type=17.*annex_trap: .*port=1 trap=64 gid=::ffff:192.0.2.77' \
		cat $TRACING/trace
}

a_limit_that_is_reached_is_counted()
{
	local before limit=/sys/module/ib_annex/parameters/max_regions

	need IBX_TEST_DISPOSABLE IBX_TEST_RXE
	before=$(counter limits_reached)
	# shellcheck disable=SC2064
	trap "echo $(<$limit) >$limit" EXIT
	echo 0 >$limit
	expect_output 1 'FAILED register' as_nobody ibx selfcheck "$IBX_TEST_RXE"
	(($(counter limits_reached) == before + 1))
}

run_tests events_are_counted_and_traced a_limit_that_is_reached_is_counted
