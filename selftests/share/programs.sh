#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's verbs programs, unmodified, under ibx run --share, against stock peers.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

groups_created()
{
	ibx stat --json | jq -e .groups_created
}

# use DRIVER END: END, server or client, is the one that shares.
use()
{
	local device_variable=IBX_TEST_$1 address_variable=IBX_TEST_$1_ADDRESS

	need "$device_variable" "$address_variable"
	device=${!device_variable}
	address=${!address_variable}
	port=$((20000 + RANDOM % 9000))
	server=(timeout 60)
	client=(timeout 60)
	[[ $2 == client ]] || server+=(ibx run --share "$(mktemp)")
	[[ $2 == server ]] || client+=(ibx run --share "$(mktemp)")
	groups_before=$(groups_created)
}

await_tcp_listener()
{
	until [[ $(ss -Hltn "sport = :$port") ]]; do
		kill -0 "$1"
		sleep 0.1
	done
}

# Without this, a test could pass on native verbs.
one_end_shared()
{
	(($(groups_created) == groups_before + 1))
}

# pingpong END KIND [OPTION...]: they connect by hand, which only rxe allows. -c checks the data.
pingpong()
{
	local command said

	use RXE "$1"
	command=("ibv_$2_pingpong" -d "$device" -g 1 -p "$port" -n 100 -c "${@:3}")
	# They only write the data that they check if it spans a page, which no datagram does.
	[[ $2 == ud ]] || command+=(-s 8192)
	said=$(mktemp)
	"${server[@]}" "${command[@]}" >"$said" &
	await_tcp_listener $!
	expect_output 0 '100 iters in' "${client[@]}" "${command[@]}" localhost
	wait $!
	expect_output 1 '^$' grep invalid "$said"
	one_end_shared
}

# siw_misses_the_message_of PID: waits for that client, unless its bytes lie unread in the socket.
siw_misses_the_message_of()
{
	local times_seen=0

	while kill -0 "$1" 2>/dev/null && ((times_seen < 10)); do
		sleep 0.2
		if [[ $(ss -Htn state established "sport = :$port") == [1-9]* ]]; then
			times_seen=$((times_seen + 1))
		else
			times_seen=0
		fi
	done
	((times_seen == 10))
}

# rdma_ping DRIVER END: -V checks the data. It tries past the race in siw's accept.
rdma_ping()
{
	local said server_pid client_pid

	said=$(mktemp)
	for _ in {1..8}; do
		use "$@"
		"${server[@]}" rping -s -a "$address" -p "$port" -V -C 20 &
		server_pid=$!
		await_listener $server_pid
		"${client[@]}" rping -c -a "$address" -p "$port" -V -v -C 20 >"$said" &
		client_pid=$!
		siw_misses_the_message_of $client_pid || break
		echo "siw's accept missed the first message"
		kill $client_pid $server_pid
		wait
	done
	wait $client_pid
	wait $server_pid
	expect_output 0 'rdma-ping-19: ' cat "$said"
	one_end_shared
}

bandwidth_once()
{
	local command=("ib_$3_bw" -F -s 65536 -n 20 -t 8) status=0

	use "$1" "$2"
	command+=(-d "$device" -p "$port")
	if [[ $1 == SIW ]]; then
		"${server[@]}" "${command[@]}" -R &
		await_listener $!
		"${client[@]}" "${command[@]}" -R "$address" || status=$?
	else
		"${server[@]}" "${command[@]}" -x 1 &
		await_tcp_listener $!
		"${client[@]}" "${command[@]}" -x 1 localhost || status=$?
	fi
	((status == 0)) || kill $! 2>/dev/null || true
	wait $! && ((status == 0)) && one_end_shared
}

# bandwidth DRIVER END write|read|send: iomem_perftest tells of the two races that it tries past.
bandwidth()
{
	local output

	use "$1" "$2"
	for _ in {1..8}; do
		output=$(bandwidth_once "$@" 2>&1) && [[ $output =~ 65536\ +20\  ]] && return
		[[ $1 == SIW && $output =~ Failed\ to\ (connect\ RDMA\ CM|exchange\ data) ]] || break
	done
	echo "$output"
	return 1
}

mistakes_are_named()
{
	local path

	use RXE server
	need IBX_TEST_SIW_ADDRESS
	expect_output 125 "cannot share through '/no/such': No such file" ibx run --share /no/such true
	expect_output 125 'Only a regular file' ibx run --share /dev/null true
	expect_output 2 "incomplete option '--share'" ibx run --share

	path=$(mktemp)
	timeout 60 ibx run --share "$path" ibv_rc_pingpong -d "$device" -g 1 -p "$port" &
	await_tcp_listener $!
	expect_output 0 ' qp ' ibx ls
	expect_output '[1-9]*' 'cannot share .*another RDMA device' \
		timeout 60 ibx run --share "$path" rping -c -a "$IBX_TEST_SIW_ADDRESS"
	kill $!
	wait $! || true
}

tests=(mistakes_are_named)
if is_brief; then
	tests+=('pingpong '{'server rc','client rc -e','server rc -N','client srq','server ud'})
	tests+=('rdma_ping '{'RXE client','SIW server'} 'bandwidth '{'RXE client write','SIW client read'})
else
	tests+=('pingpong '{server,client}' '{rc,'rc -e','rc -N',srq,'srq -e',uc,ud})
	tests+=('rdma_ping '{RXE,SIW}' '{server,client})
	tests+=('bandwidth '{RXE,SIW}' '{server,client}' '{write,read,send})
fi
run_tests "${tests[@]}"
