# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash disable=SC2034
# What all guests have in common. It follows lib.sh.

QEMU=(qemu-system-x86_64 -M q35 -nodefaults -no-reboot -display none -m 3G)
EMULATED_CPU=max,la57=off,erms=off,fsrm=off
KERNEL_OPTIONS='console=ttyS0 panic=-1 oops=panic loglevel=5 log_buf_len=4M'
# For speed under emulation: no HPET reads, and translated code that the next process can use.
KERNEL_OPTIONS+=' mitigations=off norandmaps cryptomgr.notests tsc=reliable'
# On a busy host the timer's ticks can come too late for this check, and the kernel panics.
KERNEL_OPTIONS+=' no_timer_check'
# Zeroing each allocation is slow too, and would hide a read of memory that was never set.
KERNEL_OPTIONS+=' init_on_alloc=0'

# kvm_works IMAGE: /dev/kvm may open and still be unable to run a kernel, as in some nested guests.
kvm_works()
{
	local verdict=$CACHE/kvm boot_id log

	[[ ${IBX_ACCEL-} != tcg && -r /dev/kvm && -w /dev/kvm ]] || return 1
	boot_id=$(</proc/sys/kernel/random/boot_id)
	if ! grep -qs "^$boot_id" "$verdict"; then
		log=$(mktemp)
		timeout -s KILL 15 "${QEMU[@]}" -accel kvm -cpu host -smp 2 -kernel "$1" \
			-append 'console=ttyS0 panic=-1' -serial "file:$log" </dev/null &>/dev/null &
		wait $! 2>/dev/null || true
		echo "$boot_id $(grep -cs 'Unable to mount root' "$log")" >"$verdict"
		rm "$log"
	fi
	grep -q ' [1-9]' "$verdict"
}

# add_cpus IMAGE SCRATCH_DIR: adds CPUs to the command in $qemu, as fast as this host allows.
add_cpus()
{
	local count=${IBX_EMULATED_CPUS:-2}

	if kvm_works "$1"; then
		qemu+=(-accel kvm -cpu host -smp 2)
		return
	fi
	qemu+=(-accel 'tcg,thread=multi' -cpu "$EMULATED_CPU" -smp "$count")
	# The QEMU of Debian's backports has another interface for plugins.
	if ((count > 1)) && [[ $("${QEMU[0]}" --version) == *' version 7.'* ]]; then
		gcc -O2 -Wall -Wextra -Werror -shared -fPIC -o "$2/yield.so" "$VM_DIR/yield.c"
		qemu+=(-plugin "file=${2//,/,,}/yield.so")
	fi
}

check_kernel_log()
{
	local complaints='WARNING:|BUG:|Oops|INFO: |Kernel panic|x86/PAT: .*(invalid|expected)'

	! grep -E -m 1 -A 60 "$complaints" "$1" >&2 || die "the kernel complained: see $1"
}
