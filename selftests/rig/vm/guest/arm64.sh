# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2154
# Where an arm64 guest differs from the machine that main describes.

export IBX_TEST_SPARE_BAR=$pci:12.0/resource2
unset "${!IBX_TEST_SWITCHED_@}"
# Reserved RAM cannot be read through /dev/mem here, so its bytes could not be checked.
unset IBX_TEST_RESERVED

# No firmware has turned the BARs on.
for bar in "$IBX_TEST_LARGE_BAR" "$IBX_TEST_SMALL_BAR" "$IBX_TEST_SPARE_BAR"; do
	echo 1 >"${bar%/*}/enable"
done
