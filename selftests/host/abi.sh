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

# The rig's objects are used if they are there, and make rebuilds those that are out of date.
build=${WORK#"$TOP/"}/user

# make_in TREE TARGET
make_in()
{
	make -s -C "$scratch/$1" -j"$(nproc)" BUILD="$build" CFLAGS=-O0 "$2"
}

# dump TREE: into TREE.dump.
dump()
{
	"$scratch/$1/selftests/abi/dump" "$scratch/$1/$build/lib" >"$scratch/$1.dump"
}

# compare RECORD TREE
compare()
{
	"$TOP/selftests/abi/compare" "$1" "$scratch/$2.dump"
}

against_the_record()
{
	[[ $(uname -m) == x86_64 ]] || skip "the record is for x86-64"
	compare "$TOP/selftests/abi/record" clean
}

# new_tree TREE
new_tree()
{
	cp -a "$scratch/clean" "$scratch/$1"
}

# plant TREE FILE SED_SCRIPT
plant()
{
	sed -i -E "$3" "$scratch/$1/$2"
}

# grow TREE FILE STRUCT
grow()
{
	plant "$1" "$2" "/^struct $3 \{/,/^\};/s/^\};/__u64 planted; };/"
}

# expect_verdict TREE STATUS REGEX
expect_verdict()
{
	expect_output "$2" "$3" compare "$scratch/clean.dump" "$1"
}

# expect_break NAME REGEX
# A dump is slow, so one tree has all the breaks that are planted in headers. To judge one break
# alone, this takes NAME's lines from that tree's dump, and all others from the clean one.
expect_break()
{
	local lines="^[a-z]+ $1[ .]"

	{
		grep -vE "$lines" "$scratch/clean.dump"
		grep -E "$lines" "$scratch/broken.dump"
	} >"$scratch/one_break.dump"
	expect_verdict one_break 1 "$2"
}

abi_can_be_read()
{
	local copy=(cp -a --parents -t "$scratch/clean")

	mkdir "$scratch/clean"
	cd "$TOP" || return
	"${copy[@]}" lib uapi selftests/abi
	"${copy[@]}" Makefile VERSION ./*.mk ./*/*.mk
	[[ ! -d $build/obj/lib ]] || "${copy[@]}" "$build/obj/lib"
	make_in clean libraries
	dump clean
}

abi_is_compatible_with_the_record()
{
	against_the_record || (($? == 3))
}

record_has_all_additions()
{
	(against_the_record) >/dev/null || skip "the record differs: see make abi-record"
}

breaks_can_be_planted()
{
	local public=lib/include/infiniband

	new_tree broken
	plant broken uapi/rdma/ib_annex.h '/^struct ib_annex_reg_mr \{/a __u64 planted;'
	plant broken $public/cm.h '/^enum ib_cm_event_type \{/a PLANTED,'
	plant broken uapi/rdma/ib_utrap.h 's/, 0xa1\)/, 0xaf)/'
	plant broken $public/annex.h 's/^int ibx_dereg_mr\(/&int planted, /'
	grow broken $public/annex_share.h ibx_wc
	grow broken $public/annex.h ibx_notice
	grow broken $public/annex_cm.h ibx_cm_event
	grow broken $public/annex_peer.h ibx_hints
	grow broken uapi/rdma/ib_utrap.h ib_utrap_record
	grow broken uapi/rdma/ib_ushare.h ib_ushare_wr
	grow broken uapi/rdma/ib_ucm.h ib_ucm_path
	dump broken
	expect_verdict broken 1 planted
}

moved_member_is_caught()
{
	expect_break ib_annex_reg_mr 'changed: member ib_annex_reg_mr\.size = at 8'
}

renumbered_enum_is_caught()
{
	expect_break IB_CM_REQ_ERROR 'changed: enumerator IB_CM_REQ_ERROR = 1'
}

renumbered_ioctl_is_caught()
{
	expect_break IB_UTRAP_SUBSCRIBE 'changed: macro IB_UTRAP_SUBSCRIBE = 0x1baf'
}

changed_prototype_is_caught()
{
	expect_break ibx_dereg_mr 'changed: function ibx_dereg_mr'
}

# growth_without_a_size_is_caught STRUCT
growth_without_a_size_is_caught()
{
	expect_break "$1" "must not grow: size $1 "
}

lost_symbol_is_caught_and_not_recorded()
{
	new_tree lost
	plant lost lib/libibcm/libibcm.map '/ib_cm_listen;/d'
	make_in lost libraries
	dump lost
	expect_verdict lost 1 'gone: symbol libibcm\.so\.1:ib_cm_listen@@IBCM_1\.0'
	expect_output 2 'breaks the ABI' make_in lost abi-record
}

growth_at_the_end_is_compatible()
{
	new_tree grown
	grow grown uapi/rdma/ib_annex.h ib_annex_reg_mr
	grow grown lib/include/infiniband/annex.h ibx_device_attr
	grow grown lib/include/infiniband/annex_peer.h ibx_endpoint_attr
	dump grown
	expect_verdict grown 3 'new: member ib_annex_reg_mr\.planted.*grown: size ib_annex_reg_mr '
	expect_verdict grown 3 'grown: size ibx_device_attr .*grown: size ibx_endpoint_attr '
}

# expect_frozen STRUCT LINE: with LINE in the record, the growth above is refused.
expect_frozen()
{
	cat "$scratch/clean.dump" - <<<"$2" >"$scratch/before.dump"
	cat "$scratch/grown.dump" - <<<"$2" >"$scratch/after.dump"
	expect_output 1 "must not grow: size $1 " compare "$scratch/before.dump" after
}

one_use_without_a_size_forbids_growth()
{
	expect_frozen ib_annex_reg_mr 'member planted.inner = at 0, size 72, struct ib_annex_reg_mr'
	expect_frozen ibx_device_attr 'function planted = int (struct ibx_device_attr *, int)'
}

# The struct has a long and a char, and then seven bytes of padding.
a_member_in_padding_is_caught()
{
	cat "$scratch/clean.dump" - >"$scratch/before.dump" <<-END
		size padded = 16
		member padded.first = at 0, size 8, long
		member padded.last = at 8, size 1, char
	END
	cat "$scratch/before.dump" - <<<'member padded.planted = at 12, size 4, int' >"$scratch/after.dump"
	expect_output 1 'in padding: member padded\.planted' compare "$scratch/before.dump" after
}

run_tests abi_can_be_read abi_is_compatible_with_the_record record_has_all_additions \
	breaks_can_be_planted moved_member_is_caught renumbered_enum_is_caught \
	renumbered_ioctl_is_caught changed_prototype_is_caught \
	'growth_without_a_size_is_caught '{ibx_wc,ibx_notice,ibx_cm_event,ibx_hints} \
	'growth_without_a_size_is_caught '{ib_utrap_record,ib_ushare_wr,ib_ucm_path} \
	lost_symbol_is_caught_and_not_recorded growth_at_the_end_is_compatible \
	one_use_without_a_size_forbids_growth a_member_in_padding_is_caught
