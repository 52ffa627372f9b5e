#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# ibx run, and a program that gets libibverbs only through a plug-in.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/common/tap.sh
. "$(dirname "$0")/tap.sh"

here=$(dirname "$(realpath "$0")")

# reaches_a_plugin WAY
reaches_a_plugin()
{
	need IBX_TEST_RXE IBX_TEST_LARGE_BAR
	expect_output 0 libibverbs ibx run "$here/plugin-host" "$1" "$here/libplugin.so"
}

# The plug-in's RUNPATH has its own directory first.
a_plugin_keeps_its_own_libibverbs()
{
	need IBX_TEST_RXE IBX_TEST_LARGE_BAR
	directory=$(mktemp -d)
	trap 'rm -r "$directory"' EXIT

	chmod a+rx "$directory"
	cp "$here/libplugin.so" "$directory"
	ldd "$here/libplugin.so" | awk '/libibverbs|libibannex/ { print $3 }' |
		xargs cp -t "$directory"
	expect_output 0 "^$directory/libibverbs" \
		ibx run "$here/plugin-host" local "$directory/libplugin.so"
}

run_tests 'reaches_a_plugin lazy' 'reaches_a_plugin deepbind' a_plugin_keeps_its_own_libibverbs
