# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Runs guests and host tests side by side, keeps their TAP in $RESULTS, and totals it.
# It follows lib.sh. A job is named for its kernel, and then for its part: "6.12+iommu".

RESULTS=$WORK/results/${0##*/}
# A guest spends about half of its time waiting, so two of them suit two cores.
GUESTS=${GUESTS:-2}
guests=()

# These take about as long as each other. The second guest has an IOMMU.
# shellcheck disable=SC2034
PROGRAMS_OF_FIRST_GUEST='@(abuse|admin|iomem|trap)_*'
# shellcheck disable=SC2034
PROGRAMS_OF_SECOND_GUEST='@(iomem_dmabuf|!(@(abuse|admin|iomem|trap)_*|*.sh|*.so|run))'
# Other people's programs have a guest to themselves, on one kernel.
# shellcheck disable=SC2034
PROGRAMS_OF_OTHERS='/opt/annex/programs/programs_*'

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

# start_guest KERNEL[+PART] SECONDS PROGRAMS: once there is room for it. The kernel is staged.
# A guest that is named for a part has an IOMMU.
start_guest()
{
	local options=(--timeout "$2")

	[[ $1 != *+* ]] || options+=(--iommu)
	await_free_guest
	record "$1" "$VM_DIR/boot" "${options[@]}" "${1%+*}" \
		env IBX_TEST_BRIEF="${IBX_TEST_BRIEF-}" "$GUEST_SELFTESTS" "$3" &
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
