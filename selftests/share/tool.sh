#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The examples, ibx info, and the feature's switch.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

# echo_messages SERVER DEVICE ADDRESS COUNT FILE: leaves what the server said in FILE.
echo_messages()
{
	local server=("$IBX_TEST_EXAMPLES/$1")

	[[ $1 == prefork_verbs ]] || server+=(serve "$2")
	as_nobody timeout 200 "${server[@]}" "$3" >"$5" &
	await_listener $!
	[[ $1 == prefork_verbs ]] || expect_output 0 listener ibx ls
	expect_output 0 "$4 messages came back" \
		as_nobody timeout 200 "$IBX_TEST_EXAMPLES/prefork_echo" call "$3" "$4"
	wait $!
}

# workers_are_replaced_under_load DRIVER prefork_echo|prefork_verbs
workers_are_replaced_under_load()
{
	local device=IBX_TEST_$1 address=IBX_TEST_$1_ADDRESS
	local several='replaced ([2-9]|[0-9]{2,}) workers' count=3000 said

	need "$device" "$address" IBX_TEST_EXAMPLES
	! is_brief || count=600
	said=$(mktemp)
	# The servers replace a worker every 50 ms, so a fast host needs more messages.
	until grep -Eq "$several" "$said" || ((count > 1000000)); do
		echo_messages "$2" "${!device}" "${!address}" $count "$said"
		count=$((count * 4))
	done
	expect_output 0 "$several" cat "$said"
}

info_says_why_not()
{
	need IBX_TEST_RXE IBX_TEST_EDU
	ibx info --json "$IBX_TEST_RXE" | jq -e '.devices[0].sharing | .available and .atomic'
	expect_output 0 'Shared groups: no \(.*not known to be safe' ibx info "$IBX_TEST_EDU"
}

the_switch_turns_groups_off()
{
	need IBX_TEST_DISPOSABLE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS IBX_TEST_EXAMPLES
	unload_annex
	modprobe ib_annex share=0
	expect_output 0 'Shared groups: no \(.*share=0' ibx info "$IBX_TEST_RXE"
	expect_output 1 'see ibx info' "$IBX_TEST_EXAMPLES/prefork_echo" serve "$IBX_TEST_RXE" "$IBX_TEST_RXE_ADDRESS"
}

run_tests 'workers_are_replaced_under_load '{RXE,SIW}' prefork_'{echo,verbs} \
	info_says_why_not the_switch_turns_groups_off
