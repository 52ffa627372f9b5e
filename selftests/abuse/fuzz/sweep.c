// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Fails each allocation and user copy of each call of an episode in turn. A call
 * that failed is repeated on the spot. Where it has changed something even so,
 * the episode is played again up to that call.
 */
#include "fuzz.h"
#include "selftests/rig/common/faults.h"

static void next_call(struct sweep *sweep)
{
	sweep->call++;
	sweep->nth = 1;
}

int sweep_call(struct fuzzer *fuzzer, const struct call *whole, struct call *call)
{
	struct sweep *sweep = fuzzer->sweep;
	unsigned int command = _IOC_NR(whole->number);
	bool repeated = false;

	if (sweep->position++ != sweep->call)
		return issue(fuzzer, call);
	if (fuzzer->sheltered || sweep->completed[command] == SWEEPS_OF_A_COMMAND) {
		next_call(sweep);
		return issue(fuzzer, call);
	}

	for (;; repeated = true) {
		bool reached;
		int ret;

		*call = *whole;
		fault_arm(sweep->nth);
		ret = issue(fuzzer, call);
		reached = fault_disarm();
		if (reached) {
			sweep->faults++;
			sweep->nth++;
			if (ret < 0)
				continue;
		} else if (ret >= 0 || !repeated) {
			sweep->completed[command] += ret >= 0;
			next_call(sweep);
		}
		return ret;
	}
}

void sweep_episode(struct fuzzer *fuzzer, void (*episode)(struct fuzzer *))
{
	struct sweep *sweep = fuzzer->sweep;
	uint64_t state = fuzzer->state;

	sweep->call = 0;
	sweep->nth = 1;
	do {
		fuzzer->state = state;
		sweep->position = 0;
		episode(fuzzer);
	} while (sweep->call < sweep->position);
}
