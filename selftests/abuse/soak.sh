#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# All capabilities at once, while processes are killed and devices and the SM come and go.
# Then cycles of load, use and unload. IBX_SOAK_SECONDS and IBX_SOAK_CYCLES lengthen it.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"
# shellcheck source=selftests/rig/common/fabric.sh
. "$(dirname "$0")/fabric.sh"

LINK=soak0
ADDRESS=203.0.113.1
JOBS=(iomem traps cm share channels)
logs=/tmp/soak

# A job succeeds only if it has checked its data. It may be killed at any point.
victim()
{
	timeout -s KILL "$patience" "$@"
}

job_iomem()
{
	victim ibx selfcheck "$LINK" "$IBX_TEST_SPARE_BAR"
}

job_traps()
{
	: >"$logs/said"
	timeout -s KILL "$patience" ibx traps hca1 >>"$logs/said" &
	until grep -q fe80::200:0:0:1002 "$logs/said"; do
		kill -0 $! || return
		sleep 2
	done
	kill $!
}

job_cm()
{
	local status=0

	victim "$IBX_TEST_EXAMPLES/cm_hello" "$LINK" >"$logs"/heard &
	until victim "$IBX_TEST_EXAMPLES/cm_hello" "$LINK" ::ffff:"$ADDRESS" "soak $$"; do
		kill -0 $! || break
	done
	wait $! || status=$?
	((status == 0)) && grep -q "soak $$" "$logs"/heard
}

job_share()
{
	victim "$IBX_TEST_EXAMPLES/prefork_echo" serve "$LINK" "$ADDRESS" &
	until victim "$IBX_TEST_EXAMPLES/prefork_echo" call "$ADDRESS" 50; do
		kill -0 $! || return
	done
	wait $! || true
}

job_channels()
{
	victim ibx selfcheck --channels "$LINK"
}

# keep_running JOB
keep_running()
{
	local patience

	trap - ERR
	set +e
	until [[ -e $logs/stop ]]; do
		patience=$((RANDOM % 4 ? 20 : 1 + RANDOM % 3))
		[[ ! -e $logs/calm ]] || patience=120
		"job_$1" && echo PASSED
		sleep 0.3
	done >>"$logs/$1" 2>&1
}

add_link()
{
	rdma link add "$LINK" type rxe netdev net_soak
}

upset()
{
	local pids

	case $1 in
	0)
		read -r -a pids <<<"$(pidof ibx cm_hello prefork_echo || true)"
		((${#pids[@]} == 0)) || kill -KILL "${pids[RANDOM % ${#pids[@]}]}" 2>/dev/null || true
		;;
	1)
		echo 1 >"${IBX_TEST_SPARE_BAR%/*}/remove"
		echo 1 >/sys/bus/pci/rescan
		echo 1 >"${IBX_TEST_SPARE_BAR%/*}/enable"
		;;
	2) stop_opensm && start_opensm ;;
	3) rdma link delete "$LINK" && add_link ;;
	esac
}

has_passed()
{
	local job

	for job in "$@"; do
		grep -qs PASSED "$logs/$job" || return
	done
}

blink()
{
	set_link 2 down
	sleep 1
	set_link 2 up
	sleep 1
}

clean_up()
{
	touch "$logs"/stop
	stop_opensm
	wait
	rdma link delete "$LINK"
	ip link delete net_soak
}

all_at_once_under_upsets()
{
	local job workers=() round=0 end=$((SECONDS + ${IBX_SOAK_SECONDS:-20}))

	need IBX_TEST_DISPOSABLE IBX_TEST_FABRIC IBX_TEST_SPARE_BAR IBX_TEST_RXE IBX_TEST_EXAMPLES
	rm -rf "$logs"
	mkdir "$logs"
	ip link add net_soak up type dummy
	ip address add "$ADDRESS"/24 dev net_soak
	add_link
	start_opensm
	trap clean_up EXIT
	for job in "${JOBS[@]}"; do
		keep_running "$job" &
		workers+=($!)
	done

	while ((round < 4 || SECONDS < end)); do
		blink
		upset $((round < 4 ? round : RANDOM % 7 % 4))
		round=$((round + 1))
	done
	# All must work again afterwards.
	touch "$logs/calm"
	(cd "$logs"; grep -c PASSED "${JOBS[@]}" || true) | xargs echo "$round upsets; passed:" >/tmp/soak.summary
	expect_output 1 '^$' grep -rE 'differ|are wrong' "$logs"
	for job in "${JOBS[@]}"; do
		: >"$logs/$job"
	done
	for _ in {1..150}; do
		! has_passed "${JOBS[@]}" || break
		blink
	done
	has_passed "${JOBS[@]}" || { tail -n 5 "${JOBS[@]/#/$logs/}" && false; }
	touch "$logs"/stop
	wait "${workers[@]}"
	expect_output 1 '^$' grep -rE 'differ|are wrong' "$logs"
}

load_use_and_unload()
{
	local cycle

	need IBX_TEST_DISPOSABLE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS IBX_TEST_SMALL_BAR
	unload_annex
	for ((cycle = 0; cycle < ${IBX_SOAK_CYCLES:-3}; cycle++)); do
		modprobe ib_annex
		ibx cm ping --count 1 "$IBX_TEST_RXE" "$IBX_TEST_RXE_ADDRESS" &
		ibx selfcheck "$IBX_TEST_RXE" "$IBX_TEST_SMALL_BAR"
		wait $!
		for _ in {1..600}; do
			! rmmod ib_annex 2>/dev/null || continue 2
			sleep 0.1
		done
		false
	done
}

tests=(load_use_and_unload)
is_brief || tests=(all_at_once_under_upsets "${tests[@]}")
status=0
run_tests "${tests[@]}" || status=$?
sed 's/^/# /' /tmp/soak.summary 2>/dev/null
exit $status
