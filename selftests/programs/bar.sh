# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# Shared by the tests of other people's programs. Each program copies the file $input into a BAR,
# and most read it back into $readback. Exit statuses prove little: fio gives 0 after a failed
# registration, and UCX can copy with the CPU. So the bytes and the module's count are checked.
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

CLIENTS=$(dirname "$0")/clients
SIZE=$((256 * 1024))
TIME_LIMIT=60

regions_registered()
{
	ibx stat --json | jq -e .regions_registered
}

# use_bar LARGE|SPARE: sets $bar and $backing, zeroes the BAR, and makes $input and $readback.
use_bar()
{
	local bar_variable=IBX_TEST_$1_BAR backing_variable=IBX_TEST_$1_BACKING

	need IBX_TEST_DISPOSABLE IBX_TEST_RXE IBX_TEST_RXE_ADDRESS
	need "$bar_variable" "$backing_variable"
	bar=${!bar_variable}
	backing=${!backing_variable}
	input=$(mktemp)
	readback=$(mktemp)
	head -c $SIZE /dev/urandom >"$input"
	truncate -s $SIZE "$readback"
	dd if="$readback" of="$backing" bs=$SIZE conv=notrunc status=none
	registered_before=$(regions_registered)
}

# limited COMMAND...: the time limit also ends the command's children.
limited()
{
	timeout -k 5 $TIME_LIMIT "$@"
}

input_reached_the_bar()
{
	cmp -n $SIZE "$input" "$backing"
	(($(regions_registered) > registered_before))
}

input_came_back()
{
	input_reached_the_bar
	cmp "$input" "$readback"
}

bar_is_untouched()
{
	cmp -n $SIZE /dev/zero "$backing"
	(($(regions_registered) == registered_before))
}

# Exports what UCX needs on rxe, for ordinary memory too.
set_ucx_up()
{
	# Within one host UCX would pick cma, which hangs on a BAR.
	export UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=$IBX_TEST_RXE:1
	export UCX_IB_GID_INDEX=1 UCX_UD_VERBS_ETH_DGID_CHECK=n
	# A backtrace is slow under emulation.
	export UCX_HANDLE_ERRORS=none
	mkdir -p /dev/shm
}
