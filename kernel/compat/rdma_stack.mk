# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Points the compiler, the probes and modpost at the ib_core that this kernel will load.

# Before version 4.4, make does not pass its variables to $(shell).
pass = $(if $(filter undefined,$(origin $(1))),,$(1)='$($(1))')
ask_rdma_stack = $(call pass,OFA_DIR) $(call pass,OFA_SYSROOT) \
	$(CONFIG_SHELL) $(PROBE_DIR)/rdma_stack.sh $(1) $(KERNELRELEASE)

# Kbuild also reads this to clean and to install, and then without the kernel's options.
ifdef CONFIG_MODULES
ofa_dir := $(shell $(call ask_rdma_stack,find))
ifneq ($(.SHELLSTATUS),0)
$(error ib_annex cannot tell which ib_core to build for)
endif
endif

ifneq ($(ofa_dir),)
LINUXINCLUDE := -I$(ofa_dir)/include -I$(ofa_dir)/include/uapi $(LINUXINCLUDE)
# This header includes the kernel's, so it has to come after those that Kbuild forces in.
rdma_stack_flags := -include $(ofa_dir)/include/linux/compat-2.6.h
ccflags-y += $(rdma_stack_flags)
KBUILD_EXTRA_SYMBOLS += $(ofa_dir)/Module.symvers
endif
