#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's libfabric, unmodified, between two processes.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

set_up()
{
	use_bar SPARE
	export FI_PROVIDER=verbs,ofi_rxm FI_VERBS_DEVICE_NAME=$IBX_TEST_RXE
	# libfabric needs these on rxe, for ordinary memory too.
	export FI_UNIVERSE_SIZE=4 FI_OFI_RXM_BUFFER_SIZE=1024
	client=("$CLIENTS/libfabric" "$bar" "$input" "$readback")
}

fails_unaided()
{
	set_up
	expect_output 1 'fi_mr_reg: Bad address' limited "${client[@]}"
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
