#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The libraries and headers against selftests/abi/record.
# shellcheck disable=SC2317
# shellcheck source=selftests/rig/vm/lib.sh
. "$(dirname "$0")/../rig/vm/lib.sh"
# shellcheck source=selftests/rig/common/tap.sh
. "$TOP/selftests/rig/common/tap.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL MFLAGS

# make_in TREE TARGET
make_in()
{
	make -s -C "$1" -j"$(nproc)" BUILD=build CFLAGS=-O0 "$2"
}

# dump TREE
dump()
{
	"$1/selftests/abi/dump" "$1/build/lib" >"$1/dump"
}

# compare RECORD TREE
compare()
{
	"$TOP/selftests/abi/compare" "$1" "$2/dump"
}

against_the_record()
{
	[[ $(uname -m) == x86_64 ]] || skip "the record is for x86-64"
	compare "$TOP/selftests/abi/record" "$scratch/tree"
}

# plant FILE SED_SCRIPT: in a new copy, $scratch/planted.
plant()
{
	rm -rf "$scratch/planted"
	cp -a "$scratch/tree" "$scratch/planted"
	sed -i -E "$2" "$scratch/planted/$1"
	[[ $1 == *.h ]] || make_in "$scratch/planted" libraries
	dump "$scratch/planted"
}

# expect_verdict STATUS REGEX
expect_verdict()
{
	expect_output "$1" "$2" compare "$scratch/tree/dump" "$scratch/planted"
}

abi_can_be_read()
{
	mkdir "$scratch/tree"
	tar -C "$TOP" --exclude=./build --exclude=.git -c . | tar -C "$scratch/tree" -x
	make_in "$scratch/tree" libraries
	dump "$scratch/tree"
}

abi_is_compatible_with_the_record()
{
	against_the_record || (($? == 3))
}

record_has_all_additions()
{
	(against_the_record) >/dev/null || skip "the record differs: see make abi-record"
}

moved_member_is_caught()
{
	plant uapi/rdma/ib_annex.h '/^struct ib_annex_reg_mr \{/a __u64 planted;'
	expect_verdict 1 'changed: member ib_annex_reg_mr\.size = at 8'
}

renumbered_enum_is_caught()
{
	plant lib/include/infiniband/cm.h '/^enum ib_cm_event_type \{/a PLANTED,'
	expect_verdict 1 'changed: enumerator IB_CM_REQ_ERROR = 1'
}

renumbered_ioctl_is_caught()
{
	plant uapi/rdma/ib_utrap.h 's/, 0xa1\)/, 0xaf)/'
	expect_verdict 1 'changed: macro IB_UTRAP_SUBSCRIBE = 0x1baf'
}

changed_prototype_is_caught()
{
	plant lib/include/infiniband/annex.h 's/^int ibx_dereg_mr\(/&int planted, /'
	expect_verdict 1 'changed: function ibx_dereg_mr'
}

lost_symbol_is_caught_and_not_recorded()
{
	plant lib/libibcm/libibcm.map '/ib_cm_listen;/d'
	expect_verdict 1 'gone: symbol libibcm\.so\.1:ib_cm_listen@@IBCM_1\.0'
	expect_output 2 'breaks the ABI' make_in "$scratch/planted" abi-record
}

growth_at_the_end_is_compatible()
{
	plant uapi/rdma/ib_annex.h '/^struct ib_annex_reg_mr \{/,/^\};/s/^\};/__u64 planted; };/'
	expect_verdict 3 'new: member ib_annex_reg_mr\.planted.*grown: size ib_annex_reg_mr '
}

run_tests abi_can_be_read abi_is_compatible_with_the_record record_has_all_additions \
	moved_member_is_caught renumbered_enum_is_caught renumbered_ioctl_is_caught \
	changed_prototype_is_caught lost_symbol_is_caught_and_not_recorded \
	growth_at_the_end_is_compatible
