#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# ibx selfcheck --channels
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

# channels_pass DRIVER
channels_pass()
{
	local device=IBX_TEST_$1

	need "$device"
	expect_output 0 'ok +create two endpoints: RC.*ok +send to each SRQ' \
		as_nobody ibx selfcheck --channels "${!device}"
}

xrc_is_used_where_there_is_some()
{
	need IBX_TEST_RXE
	LD_PRELOAD=$(dirname "$0")/libxrclayer.so ibx selfcheck --json --channels "$IBX_TEST_RXE" |
		jq -e '.passed and any(.steps[]; .detail == "XRC") and any(.steps[]; .name | test("shared domain"))'
}

a_device_without_an_address_is_named()
{
	need IBX_TEST_DISPOSABLE IBX_TEST_RXE
	ip link add bare type dummy
	trap 'rdma link delete bare; ip link delete bare' EXIT
	rdma link add bare type rxe netdev bare
	expect_output 1 'FAILED find an IP address.*no such address' ibx selfcheck --channels bare
}

the_module_is_not_needed()
{
	need IBX_TEST_DISPOSABLE
	unload_annex
	channels_pass RXE
}

run_tests 'channels_pass '{RXE,SIW} xrc_is_used_where_there_is_some \
	a_device_without_an_address_is_named the_module_is_not_needed
