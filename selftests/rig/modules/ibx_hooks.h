/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * /dev/ibx_hooks: makes rxe and siw do on request what they otherwise do only
 * in a race. One file may be open at a time, and closing it ends every effect.
 */
#ifndef IBX_HOOKS_H
#define IBX_HOOKS_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define HOOKS_NODE "/dev/ibx_hooks"

/* What has happened since the file was opened. */
struct hooks_counts {
	__u32 refused_receives;
	__u32 held_deregistrations;
	__u32 delayed_handlers;
	/* CQs that were destroyed while their handler was still running. */
	__u32 cqs_destroyed_early;
};

#define HOOKS_COUNT _IOR('T', 0xd0, struct hooks_counts)
/* siw refuses this many posts of receives, as it does while its CM changes a QP's state. */
#define HOOKS_REFUSE_RECEIVES _IO('T', 0xd1)
/* With 1, deregistering a kernel MR on siw sleeps. With 0, all such calls go on. */
#define HOOKS_HOLD_DEREGISTRATIONS _IO('T', 0xd2)
/*
 * From now on, a kernel CQ that this process arms on rxe is watched, one at a time.
 * Its handler does its work, and then spins for this many milliseconds, which may be 0.
 */
#define HOOKS_DELAY_CQ_HANDLER _IO('T', 0xd3)

#ifndef __KERNEL__
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "selftests/rig/common/machine.h"

/* Loads the module if need be, and opens its node. Skips the test if there is no such module. */
static inline int hooks_open(void)
{
	need_disposable_machine();
	if (access(HOOKS_NODE, F_OK) && shell("modprobe ibx_hooks"))
		skip_test("the ibx_hooks module");
	return open_as_root(HOOKS_NODE, O_RDWR);
}

static inline struct hooks_counts hooks_count(int hooks)
{
	struct hooks_counts counts;

	CHECK(!ioctl(hooks, HOOKS_COUNT, &counts));
	return counts;
}
#endif

#endif
