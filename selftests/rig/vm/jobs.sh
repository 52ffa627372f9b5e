# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Runs guests and host tests side by side, keeps their TAP in $RESULTS, and totals it.
# It follows lib.sh. A job is named for its kernel, and then for its part: "6.12+iommu".

RESULTS=$WORK/results/${0##*/}
# A guest spends about half of its time waiting, so two of them suit two cores.
GUESTS=${GUESTS:-2}
guests=()

# jobs_of KERNEL: one a line. Other people's programs are left to make check-all.
jobs_of()
{
	case $1 in
	arm64) echo "$1" ;;
	arm64-16k) echo "$1+iommu" ;;
	*) printf '%s\n' "$1" "$1+iommu" ;;
	esac
}

# c_programs: the names of the test programs that are written in C, one a line.
c_programs()
{
	(cd "$TOP/selftests" && grep -l 'kselftest_harness' -- */*.c) | sed 's|/|_|; s|\.c$||'
}

# programs_of JOB: as a pattern. The two guests of most kernels take about as long as each other.
programs_of()
{
	local first='@(abuse|admin|iomem|trap)_*'

	case $1 in
	# That stack has no soft devices, and so only these can run whole on it.
	vendor*) echo '@(iomem_dmabuf|iomem_hardware|trap_sa|vendor_*)' ;;
	# rxe and siw have no BARs there, and so only drivers' buffers are tried on them.
	arm64*) echo '@(iomem_@(data|dmabuf|revoke)|@(share|trap|ucm)_!(programs))' ;;
	# There rxe is not fenced and hosts no groups, and channels can lock it up: see support.md.
	5.10) echo '@(admin_@(old_kernel|watch|without)|iomem_@(cache|data|errors|import|ioctl|like_ram))' ;;
	5.10+iommu) echo '@(iomem_@(lifetime|neighbours|preload|revoke)|peer_lookup|@(trap|ucm)_*)' ;;
	*+timer) echo "@($(c_programs | paste -s -d '|'))" ;;
	*+programs) echo '/opt/annex/programs/programs_*' ;;
	*+iommu) echo "@(iomem_dmabuf|iomem_hardware|!($first|*.sh|*.so|plugin-host|run))" ;;
	*) echo "$first" ;;
	esac
}

# show_outcomes NAME: one line for each program in the TAP that it reads.
show_outcomes()
{
	local line last=$SECONDS

	while IFS= read -r line; do
		[[ $line =~ ^(ok|not\ ok)\ [0-9]+\ (.*) ]] || continue
		printf '[%s] %s: %s (%d s)\n' "$1" "${BASH_REMATCH[2]}" "${BASH_REMATCH[1]}" \
			$((SECONDS - last))
		last=$SECONDS
	done
}

# record NAME COMMAND...
record()
{
	{
		if "${@:2}" 2>&1; then
			echo "# ok as a whole"
		else
			echo "# not ok as a whole"
		fi
	} | tee "$RESULTS/$1.tap" | show_outcomes "$1"
}

await_free_guest()
{
	local pid running

	for (( ; ; )); do
		running=()
		for pid in "${guests[@]}"; do
			! kill -0 "$pid" 2>/dev/null || running+=("$pid")
		done
		guests=("${running[@]}")
		((${#guests[@]} >= GUESTS)) || return 0
		wait -n || true
	done
}

# start_guest KERNEL[+PART] SECONDS [PROGRAMS]: once there is room for it. The kernel is staged.
# A guest that is named for a part has an IOMMU.
start_guest()
{
	local options=(--timeout "$2") timer=

	[[ $1 != *+* ]] || options+=(--iommu)
	[[ $1 != *+timer ]] || timer=1
	await_free_guest
	record "$1" "$VM_DIR/boot" "${options[@]}" "${1%+*}" \
		env IBX_TEST_BRIEF="${IBX_TEST_BRIEF-}" IBX_TEST_TIMER=$timer \
		"$GUEST_SELFTESTS" "${3:-$(programs_of "$1")}" &
	guests+=($!)
}

# start_on_host NAME PATTERN [ARGUMENT...]: it gets the time that the guests leave.
start_on_host()
{
	record "$1" nice -n 19 "$TOP/selftests/run" "$TOP/selftests/$2" "${@:3}" &
}

expected_skips()
{
	grep -v '^#' "$VM_DIR/expected-skips"
	has_release || echo '# SKIP IBX_TEST_RELEASED is not set'
}

# outcomes TAP_FILE...: each test's, after its job's name. A guest as a whole counts as one.
outcomes()
{
	local file

	for file in "$@"; do
		sed -nE "s/^# ((not )?ok .*)/[$(basename "$file" .tap)] \1/p" "$file"
	done | grep -vEf <(expected_skips)
}

# failures TAP_FILE...: a skip that is not expected is one.
failures()
{
	outcomes "$@" | grep -E '^[^ ]+ not ok|# SKIP' || true
}

# Waits for all jobs, shows what went wrong, and succeeds if nothing did.
conclude()
{
	local file passed failed

	wait
	for file in "$RESULTS"/*.tap; do
		[[ $(failures "$file") ]] || continue
		say "What went wrong on $(basename "$file" .tap) (all of it is in $file)"
		grep -vE '^(# )?(ok [^#]*$|TAP|1\.\.|# +(RUN|OK|Starting|PASSED|Totals))' "$file"
	done
	passed=$(outcomes "$RESULTS"/*.tap | grep -E '^[^ ]+ ok [0-9]' | grep -vc '# SKIP' || true)
	failed=$(failures "$RESULTS"/*.tap | wc -l)
	say "That took $((SECONDS / 60)) min $((SECONDS % 60)) s"
	echo "$passed passed, $failed failed"
	((passed > 0 && failed == 0))
}
