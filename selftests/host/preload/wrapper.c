// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Another preloaded library, as a tracer is. */
#include <dlfcn.h>
#include <stdio.h>

#include "verbs.h"

int ibv_dereg_mr(struct ibv_mr *mr)
{
	typeof(&ibv_dereg_mr) next = dlsym(RTLD_NEXT, "ibv_dereg_mr");

	puts("traced");
	return next(mr);
}
