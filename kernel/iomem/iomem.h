/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Registration of I/O memory: what the rest of the module sees of it. */
#ifndef ANNEX_IOMEM_H
#define ANNEX_IOMEM_H

#include "core/device.h"
#include "core/file.h"
#include "core/ioctl.h"

int annex_query_device(struct annex_call *call);
int annex_probe_range(struct annex_call *call);
int annex_iomem_reg_mr(struct annex_call *call);
int annex_iomem_export_dmabuf(struct annex_call *call);
int annex_destroy_region(struct annex_call *call);
int annex_query_region(struct annex_call *call);
int annex_next_region(struct annex_call *call);

int annex_scratch_mmap(struct annex_file *file, struct vm_area_struct *vma);
void annex_iomem_close_file(struct annex_file *file);
void annex_iomem_remove_device(struct annex_device *device);
int annex_iomem_init(void);
void annex_iomem_exit(void);

#endif
