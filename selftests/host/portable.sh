#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The module on kernels that lack options, and the uAPI in 32-bit programs. Nothing is loaded.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL MFLAGS
copy_sources "$scratch/tree"

# build KERNEL MAKE_ARGUMENT...
build()
{
	make -s -C "$(realpath "$CACHE/$1/build")" M="$scratch/tree" "${@:2}"
}

a_needed_option_is_named()
{
	expect_output 2 'needs a kernel with CONFIG_INFINIBAND_USER_ACCESS\.' \
		build "$TOOLS_KERNEL" CONFIG_INFINIBAND_USER_ACCESS= kernel/main.o
}

# Only the module's own sources are compiled without these, so it could not be loaded.
the_module_builds_without_the_other_options()
{
	local option options=(MMU_NOTIFIER INFINIBAND_ADDR_TRANS CGROUP_RDMA)
	# The generated headers count this zone, so only the build is told that it is missing.
	local unset=(CONFIG_ZONE_DEVICE=)

	for option in "${options[@]}"; do
		unset+=("CONFIG_$option=")
		echo "#undef CONFIG_$option"
	done >"$scratch/without.h"
	expect_output 0 'MMU_NOTIFIER, so I/O.*ADDR_TRANS, so shared.*ZONE_DEVICE, so.*CGROUP_RDMA, so' \
		build "$TOOLS_KERNEL" -j"$(nproc)" "${unset[@]}" \
		KCFLAGS="-g0 -Werror -include $scratch/without.h" modules
	nm -u "$scratch/tree/ib_annex.ko" >"$scratch/imports"
	grep -q ib_send_cm_req "$scratch/imports"
	expect_output 1 '^$' grep -E 'mmu_|pci_|rdma_create_id|rdmacg' "$scratch/imports"
}

# layouts FLAG: of each struct, with the offset and size of each member.
layouts()
{
	cat "$TOP"/uapi/rdma/*.h | cc "$1" -g -fno-eliminate-unused-debug-types -I"$TOP/uapi" \
		-idirafter /usr/include/x86_64-linux-gnu -c -x c -o "$scratch/layouts.o" -
	pahole "$scratch/layouts.o" | sed -nE '/^struct ib_(annex|ucm|ushare|utrap)_/,/^}/p' |
		grep -oE '^struct [a-z_]+|/\* +[0-9]+ +[0-9]+ \*/|size: [0-9]+'
}

structs_are_alike_in_32_bit_programs()
{
	layouts -m64 >"$scratch/wide"
	layouts -m32 >"$scratch/narrow"
	(($(grep -c ^struct "$scratch/wide") > 30))
	diff "$scratch/wide" "$scratch/narrow"
}

tests=(a_needed_option_is_named structs_are_alike_in_32_bit_programs)
is_brief || tests+=(the_module_builds_without_the_other_options)
run_tests "${tests[@]}"
