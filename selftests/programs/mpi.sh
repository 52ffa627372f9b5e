#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's Open MPI, unmodified, with a window on a BAR.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

set_up()
{
	use_bar SPARE
	set_ucx_up
	# The window goes through UCX, and so through rxe. Only the collectives use TCP.
	job=(mpirun --allow-run-as-root --oversubscribe -n 2 --mca plm isolated --mca osc ucx
		--mca pml ob1 --mca btl 'self,tcp' --mca btl_tcp_if_include lo
		--mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1
		"$CLIENTS/mpi" "$bar" "$input" "$readback")
	export HOME=/tmp
	# mpirun refuses the name "(none)", which a guest starts with.
	echo localhost >/proc/sys/kernel/hostname
}

fails_unaided()
{
	set_up
	expect_output '[1-9]*' 'ibv_reg_mr.* failed' limited "${job[@]}"
	bar_is_untouched
}

puts_and_gets()
{
	set_up
	limited ibx run --explain "${job[@]}"
	input_came_back
}

run_tests fails_unaided puts_and_gets
