/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_STEP_H
#define ANNEX_STEP_H

#include "iomem/range.h"

/* Where a run that is not RAM gets its pages. All ends are exclusive. */
struct annex_steps {
	/* The steps that the run touches. */
	phys_addr_t start;
	phys_addr_t end;
	/* The steps that a new pagemap may take in, for later regions to share. */
	phys_addr_t wide_start;
	phys_addr_t wide_end;
};

int annex_steps_plan(struct annex_steps *steps, const struct annex_range *range,
		     const struct annex_run *run, bool trusted, u64 bytes_made);

#endif
