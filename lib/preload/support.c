// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "preload.h"

void *find_stock(void **cache, const char *name, const char *version)
{
	void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);

	if (!function) {
		function = dlvsym(RTLD_NEXT, name, version);
		__atomic_store_n(cache, function, __ATOMIC_RELAXED);
	}
	return function;
}

void explain(const char *format, ...)
{
	const char *wanted = getenv("IBX_EXPLAIN");
	int saved = errno;
	char line[512];
	va_list args;

	if (!wanted || !*wanted || !strcmp(wanted, "0"))
		return;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, "libibannex: %s\n", line);
	errno = saved;
}

bool is_ours_to_register(const void *addr, size_t length, unsigned int access)
{
	return !(access & IBV_ACCESS_ON_DEMAND) && ibx_is_io_memory(addr, length);
}

/* Many programs ask for every right. What is dropped here fails only if it is used. */
static unsigned int grantable(struct ibv_pd *pd, unsigned int access)
{
	struct ibx_device_attr attr;

	if (access & IBV_ACCESS_MW_BIND)
		explain("windows cannot be bound to I/O memory: dropping IBV_ACCESS_MW_BIND");
	if (access & IBV_ACCESS_REMOTE_ATOMIC && !ibx_query(pd->context, &attr, sizeof(attr)) &&
	    !(attr.caps & IBX_CAP_ATOMIC)) {
		explain("the device has no atomics: dropping IBV_ACCESS_REMOTE_ATOMIC");
		access &= ~IBV_ACCESS_REMOTE_ATOMIC;
	}
	return access & ~IBV_ACCESS_MW_BIND;
}

struct ibv_mr *register_io(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			   unsigned int access)
{
	struct ibv_mr *mr = ibx_reg_io_mr(pd, addr, length, iova, grantable(pd, access));

	if (!mr)
		explain("cannot register %zu bytes at %p with access %#x: %s", length, addr, access,
			ibx_strerror(errno));
	return mr;
}
