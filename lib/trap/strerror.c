// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What each errno means in the calls for traps. */
#include "lib/core/core.h"

static const char *const meanings[] = {
	[EBUSY] = "Another program has claimed the port's SA Reports",
	[EDQUOT] = "The user has reached ib_annex's max_subscriptions",
	[EEXIST] = "This subscription exists already",
	[ENODEV] = "There is no such port, or its device is gone",
	[ENOENT] = "There is no such subscription",
	[EOPNOTSUPP] = "The port has no such trap, or ib_annex is loaded with traps=0",
	[EPERM] = "Traps other than 64 to 67 need CAP_NET_ADMIN",
};

const char *ibx_trap_strerror(int error)
{
	return meaning_in(meanings, ARRAY_SIZE(meanings), error);
}
