#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's fio, unmodified, with the buffer of its RDMA server in a BAR.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

# copy [WRAPPER...]: the client's buffer is $input, which fio fills with bytes of its own.
copy()
{
	local common=(fio --name=bar --ioengine=rdma --port=$((20000 + RANDOM % 9000)) --thread
		--bs="$SIZE" --size="$SIZE" --iodepth=1 --clocksource=clock_gettime)
	local server

	limited "$@" "${common[@]}" --rw=read --iomem="mmapshared:$bar" &
	server=$!
	await_listener $server
	limited "${common[@]}" --rw=write --verb=write --hostname="$IBX_TEST_RXE_ADDRESS" \
		--iomem="mmapshared:$input" --buffer_pattern='"an odd-sized pattern."' || true
	wait $server
}

fails_unaided()
{
	use_bar SPARE
	expect_output '*' 'ibv_reg_mr io_u failed: Bad address' copy
	bar_is_untouched
}

writes()
{
	use_bar SPARE
	copy ibx run --explain
	input_reached_the_bar
	grep -q 'an odd-sized pattern' "$input"
}

run_tests fails_unaided writes
