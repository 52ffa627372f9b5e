// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Tells I/O memory from ordinary memory. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "iomem.h"

/* Slow, but needs no module. It only decides which error the caller gets. */
static bool has_pfnmap(const void *addr, size_t length)
{
	uintptr_t first = (uintptr_t)addr, start, end;
	FILE *smaps = fopen("/proc/self/smaps", "re");
	bool overlaps = false, found = false;
	size_t capacity = 0;
	char *line = NULL;

	if (!smaps)
		return false;

	while (!found && getline(&line, &capacity, smaps) > 0) {
		if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2)
			overlaps = first < end && start < first + length;
		else if (overlaps && !strncmp(line, "VmFlags:", 8))
			found = strstr(line, " pf ");
	}
	free(line);
	fclose(smaps);
	return found;
}

/* The kernel refuses to populate what it would refuse to pin. */
static bool starts_in_pfnmap(const void *addr, size_t length)
{
	uintptr_t page = (uintptr_t)addr & -(uintptr_t)sysconf(_SC_PAGESIZE);

	return madvise((void *)page, 1, MADV_POPULATE_READ) && errno == EINVAL &&
	       has_pfnmap(addr, length);
}

/*
 * Ordinary memory has to work without the module. Then this leaves out_content
 * 0 if the range seems ordinary, and fails with the node's error if it does not.
 */
int range_probe(const void *addr, size_t length, struct ib_annex_probe_range *probe)
{
	int error;

	*probe = (struct ib_annex_probe_range){
		.size = sizeof(*probe),
		.addr = (uintptr_t)addr,
		.length = length,
	};
	if (!node_ioctl(IB_ANNEX_PROBE_RANGE, probe))
		return 0;

	error = errno;
	if (error == EINVAL || error == EOVERFLOW || error == EFAULT ||
	    starts_in_pfnmap(addr, length))
		return fail(error);
	return 0;
}

int ibx_is_io_memory(const void *addr, size_t length)
{
	struct ib_annex_probe_range probe;
	int saved = errno, is_io;

	if (range_probe(addr, length, &probe))
		is_io = errno != EINVAL && errno != EOVERFLOW && errno != EFAULT;
	else
		is_io = !!(probe.out_content & IB_ANNEX_RANGE_IO);
	errno = saved;
	return is_io;
}
