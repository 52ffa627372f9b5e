#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's perftest, unmodified, with its buffer in a BAR.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

# exchange DRIVER PROGRAM END [WRAPPER...]: END, server or client, uses the BAR.
exchange()
{
	local device=IBX_TEST_$1 address=IBX_TEST_$1_ADDRESS end=$3 server status=0
	local common=("$2" -d "${!device}" -R -F -s 65536 -n 20 -t 8 -p $((20000 + RANDOM % 9000)))
	local on_server=() on_client=()

	[[ $end == client ]] || on_server=(--mmap="$IBX_TEST_LARGE_BAR")
	[[ $end == server ]] || on_client=(--mmap="$IBX_TEST_LARGE_BAR")
	shift 3
	timeout 30 "$@" "${common[@]}" "${on_server[@]}" &
	server=$!
	await_listener $server
	timeout 30 "$@" "${common[@]}" "${on_client[@]}" "${!address}" || status=$?
	((status == 0)) || kill $server 2>/dev/null || true
	wait $server && return $status
}

# Two races are not ours. perftest's client may make its second connection before
# the server listens for it, and then crashes. And siw_accept() replies before it
# starts to read the socket, so a first message that arrives in between stays unread.
persevere()
{
	local output status

	for _ in {1..8}; do
		status=0
		output=$(exchange "$@" 2>&1) || status=$?
		[[ $status != 0 && $output != *"Couldn't allocate MR"* ]] || break
		[[ $output == *'Failed to connect RDMA CM events'* ||
			($1 == SIW && $output == *'Failed to exchange data'*) ]] || break
	done
	echo "$output"
	return $status
}

# passes DRIVER PROGRAM END
passes()
{
	need "IBX_TEST_$1" "IBX_TEST_$1_ADDRESS" IBX_TEST_LARGE_BAR
	expect_output 0 '65536 +20 ' persevere "$1" "$2" "$3" ibx run
}

# fails_unaided DRIVER
fails_unaided()
{
	need "IBX_TEST_$1" "IBX_TEST_$1_ADDRESS" IBX_TEST_LARGE_BAR
	expect_output '[1-9]*' "Couldn't allocate MR" persevere "$1" ib_write_bw client
}

tests=()
for driver in RXE SIW; do
	tests+=("fails_unaided $driver")
	if is_brief; then
		tests+=("passes $driver "{'ib_read_bw client','ib_write_bw server'})
	else
		tests+=("passes $driver ib_"{read,write,send}"_bw "{server,client})
	fi
done
run_tests "${tests[@]}"
