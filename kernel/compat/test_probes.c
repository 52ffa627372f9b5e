// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* As probes.c, for the test-only modules. */
#include <linux/mm.h>

#ifdef PROBE_VM_FLAGS_SET
void (*probe)(struct vm_area_struct *, vm_flags_t) = vm_flags_set;
#endif
