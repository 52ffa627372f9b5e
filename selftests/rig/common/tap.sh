# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# TAP for tests written in shell. Each test is a function, run in a subshell
# that stops at the first command that fails.

SKIP=77

nobodys_groups=--clear-groups
# An old rxe is not fenced, so a user who is not trusted could have no region at all.
[[ ! ${IBX_TEST_OLD_KERNEL-} ]] || nobodys_groups=--groups=$(</sys/module/ib_annex/parameters/trusted_gid)

skip()
{
	echo "$*"
	exit $SKIP
}

# Whether loops are cut short, and the slowest cases left to the full run.
is_brief()
{
	[[ ${IBX_TEST_BRIEF-} ]]
}

# need VARIABLE...
need()
{
	local name

	for name in "$@"; do
		[[ ${!name-} ]] || skip "$name is not set"
	done
}

# expect_output STATUS_GLOB REGEX COMMAND...
expect_output()
{
	local expected=$1 pattern=$2 output status=0

	shift 2
	output=$("$@" 2>&1) || status=$?
	# shellcheck disable=SC2053
	[[ $status == $expected && $output =~ $pattern ]] && return
	printf '%s\n' "$*" "gave status $status, not $expected, or nothing like '$pattern':" "$output"
	return 1
}

as_nobody()
{
	setpriv --reuid=65534 --regid=65534 "$nobodys_groups" "$@"
}

# await_listener PID: until that server listens through rdma_cm.
await_listener()
{
	until [[ $(rdma resource show cm_id) == *LISTEN* ]]; do
		kill -0 "$1"
		sleep 0.1
	done
}

# Loads it again, with the same trusted group, when the test ends.
unload_annex()
{
	local gid

	gid=$(</sys/module/ib_annex/parameters/trusted_gid)
	# shellcheck disable=SC2064
	trap "rmmod ib_annex 2>/dev/null || true; modprobe ib_annex trusted_gid=$gid" EXIT
	for _ in {1..120}; do
		rmmod ib_annex 2>/dev/null && return
		sleep 0.5
	done
	return 1
}

# run_tests 'FUNCTION [ARGUMENT...]'...
run_tests()
{
	local test words output number=0 failures=0

	echo "TAP version 13"
	echo "1..$#"
	for test in "$@"; do
		read -r -a words <<<"$test"
		output=$(
			set -eEo pipefail
			trap 'echo "line $LINENO failed: $BASH_COMMAND"' ERR
			"${words[@]}" 2>&1
		)
		case $? in
		0) echo "ok $((++number)) $test" ;;
		"$SKIP") echo "ok $((++number)) $test # SKIP $output" ;;
		*)
			echo "# ${output//$'\n'/$'\n'# }"
			echo "not ok $((++number)) $test"
			failures=1
			;;
		esac
	done
	return $failures
}
