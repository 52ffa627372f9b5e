# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# OpenSM on hca0 of the test fabric, for scripts.

start_opensm()
{
	OSM_CACHE_DIR=/tmp OSM_TMP_DIR=/tmp opensm -g 0x0200000000001000 -f /tmp/opensm.log \
		>/dev/null 2>&1 &
	opensm=$!
	# Only a query for records shows that its first sweep is over.
	until saquery -C hca1 -t 200 NR >/dev/null 2>&1; do
		kill -0 "$opensm"
		sleep 0.2
	done
}

stop_opensm()
{
	kill -KILL "$opensm"
	wait "$opensm" 2>/dev/null || true
}

# set_link HCA up|down
set_link()
{
	echo "$2 $1" >"$IBX_TEST_FABRIC"
	kill -HUP "$opensm"
}
