#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's UCX, unmodified, between two processes.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

set_up()
{
	use_bar SPARE
	set_ucx_up
	client=("$CLIENTS/ucx" "$bar" "$input" "$readback")
}

fails_unaided()
{
	set_up
	expect_output 1 'ibv_reg_mr.* failed.*ucp_mem_map' limited "${client[@]}"
	bar_is_untouched
}

writes_and_reads()
{
	set_up
	limited ibx run --explain "${client[@]}"
	input_came_back
}

key_survives_mprotect()
{
	set_up
	limited ibx run --explain "${client[@]}" mprotect
	input_came_back
}

run_tests fails_unaided writes_and_reads key_survives_mprotect
