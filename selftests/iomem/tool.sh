#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# ibx, and loading the module.
# shellcheck disable=SC2317
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/tap.sh"

info_says_what_is_missing_and_why()
{
	need IBX_TEST_RXE IBX_TEST_SIW
	expect_output 0 'fenced revocation +yes.*1 GiB' as_nobody ibx info "$IBX_TEST_RXE"
	expect_output 0 'fenced revocation +no: .*CAP_SYS_RAWIO.*trusted +no' \
		as_nobody ibx info "$IBX_TEST_SIW"
}

info_as_json()
{
	need IBX_TEST_SIW
	ibx info --json | jq -e --arg name "$IBX_TEST_SIW" '.devices[] | select(.name == $name).iomem |
		.backend == "soft-mr" and .max_runs == 256 and .trusted and .capabilities.non_ram and
		(.missing | keys) == ["atomic", "fenced", "iova"]'
}

mistakes_are_named()
{
	expect_output 1 "named 'no\\\\x1bsuch'" ibx info $'no\esuch'
	expect_output 2 "unknown option '--jsno'" ibx info --jsno
	expect_output 2 'too many arguments' ibx info a b
	expect_output 2 "unknown command 'inf'" ibx inf
	expect_output 1 'cannot write' bash -c 'ibx --help >/dev/full'
}

odd_device_names_stay_text()
{
	need IBX_TEST_DISPOSABLE IBX_TEST_RXE
	local name=$'a"b\e\xff' listed

	rdma dev set "$IBX_TEST_RXE" name "$name"
	listed=$(ibx info --json | jq -r '.devices[].name')
	rdma dev set "$name" name "$IBX_TEST_RXE"
	grep -xF 'a"b\x1b\xff' <<<"$listed"
}

missing_or_switched_off()
{
	need IBX_TEST_DISPOSABLE
	unload_annex
	expect_output 1 'modprobe ib_annex' ibx info
	modprobe ib_annex iomem=0
	expect_output 0 'I/O memory: no .*iomem=0' ibx info
	expect_output 1 'does not support' /opt/annex/examples/bar_copy serve 192.0.2.1 \
		"$IBX_TEST_SPARE_BAR"
}

run_tests info_says_what_is_missing_and_why info_as_json mistakes_are_named \
	odd_device_names_stay_text missing_or_switched_off
