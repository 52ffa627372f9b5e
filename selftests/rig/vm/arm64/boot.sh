# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034,SC2154
# The machine of the arm64 guests. It is always emulated.

use_arm64_machine()
{
	local machine=virt,gic-version=3

	[[ ! $counting ]] || die "instructions are counted on x86 only"
	cmdline="${KERNEL_OPTIONS/ttyS0/ttyAMA0} nokaslr"
	if [[ $iommu ]]; then
		machine+=,iommu=smmuv3
		cmdline+=' iommu.strict=1 iommu.passthrough=0'
	fi

	# This CPU has 16 KiB pages. It has no pointer authentication or SVE, which are slow to emulate.
	qemu=(qemu-system-aarch64 -M "$machine" -nodefaults -no-reboot -display none -m 2G
		-accel 'tcg,thread=multi' -cpu neoverse-n1 -smp 2)
	# The board has one serial port, so the second that boot asks for goes to ttyS1 of a card.
	qemu+=(-device 'pci-serial-2x,chardev2=serial1')

	share usr "$ARM64_ROOT/usr" ,readonly=on
	share etc "$ARM64_ROOT/etc" ,readonly=on
	share share "$run/share"
	# There is no bridge, because the SMMU cannot tell the devices behind one apart.
	add_bar large 2G 10
	add_bar small 64K 11
	add_bar spare 4M 12
	qemu+=(-device 'edu,addr=13,dma_mask=0xffffffffffffffff')
}
