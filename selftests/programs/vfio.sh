#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A BAR that is mapped through vfio, by a user who is neither root nor trusted.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

take_device_back()
{
	echo "${device##*/}" >/sys/bus/pci/drivers/vfio-pci/unbind
	echo >"$device/driver_override"
}

# The device is nobody's until the test ends. The large BAR's is alone in its IOMMU group.
set_up()
{
	local group

	use_bar LARGE
	device=${bar%/*}
	[[ -e $device/iommu_group ]] || skip "there is no IOMMU"
	# QEMU's IOMMU need not remap interrupts, and this device sends none.
	modprobe vfio_iommu_type1 allow_unsafe_interrupts=1
	modprobe vfio-pci
	echo vfio-pci >"$device/driver_override"
	echo "${device##*/}" >/sys/bus/pci/drivers/vfio-pci/bind
	trap take_device_back EXIT

	group=/dev/vfio/$(basename "$(readlink "$device/iommu_group")")
	chown nobody "$group" "$input" "$readback"
	client=("$CLIENTS/vfio" "$IBX_TEST_RXE" "$group" "${device##*/}" "$input" "$readback")
}

fails_unaided()
{
	set_up
	expect_output 1 'ibv_reg_mr: Bad address' as_nobody timeout $TIME_LIMIT "${client[@]}"
	bar_is_untouched
}

writes_and_reads()
{
	set_up
	as_nobody timeout $TIME_LIMIT ibx run --explain "${client[@]}"
	input_came_back
}

run_tests fails_unaided writes_and_reads
