# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Says which kernel and which ib_core the module is for, and passes both on to host.c.

# The newest kernel whose source was read against the facts in ib_private.c and rxe_copies.c.
NEWEST_KERNEL_READ := 7.3

this_series := $(VERSION).$(PATCHLEVEL)
newer_series := $(lastword $(shell printf '%s\n' $(NEWEST_KERNEL_READ) $(this_series) | sort -V))
is_unread := $(filter-out $(NEWEST_KERNEL_READ),$(newer_series))

CFLAGS_kernel/compat/host.o := -DANNEX_NEWEST_READ=\"$(NEWEST_KERNEL_READ)\" \
	-DANNEX_UNREAD=$(if $(is_unread),1,0) -DANNEX_RDMA_STACK=\"$(or $(ofa_dir),kernel)\"

# A rule says it once, though Kbuild reads this file several times.
$(obj)/kernel/compat/host.o: | announce-host
PHONY += announce-host
announce-host:
	@$(call ask_rdma_stack,describe)
ifneq ($(is_unread),)
	@echo "ib_annex: Linux $(this_series) is newer than $(NEWEST_KERNEL_READ)," \
		"the newest whose source it was checked against"
endif
