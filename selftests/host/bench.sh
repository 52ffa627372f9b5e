#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# How make bench judges its figures. Nothing is measured.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/../rig/common/tap.sh"

MET='rxe0  latency: shared QP / native     10.5 /      10.0 us   =  1.050  <= 1.20 met'
KNOWN='siw0  latency: shared QP / native     14.7 /      10.0 us   =  1.470  <= 1.20 MISSED'
NEW='rxe0  latency: shared QP / native     14.7 /      10.0 us   =  1.470  <= 1.20 MISSED'

verdict()
{
	printf '%s\n' "$@" | "$(dirname "$0")/../bench/verdict"
}

a_known_miss_is_listed_and_passes()
{
	expect_output 0 'Every goal was met' verdict "$MET"
	expect_output 0 $'known to be missed:\nsiw0 [^\n]*MISSED$' verdict "$MET" "$KNOWN"
}

a_new_miss_fails()
{
	expect_output 1 $'no longer are:\nrxe0 [^\n]*MISSED$' verdict "$NEW" "$KNOWN"
}

no_figures_fail()
{
	expect_output 1 'No goal was measured' verdict 'The clock is the wall clock.'
}

run_tests a_known_miss_is_listed_and_passes a_new_miss_fails no_figures_fail
