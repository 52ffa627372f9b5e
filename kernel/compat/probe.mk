# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Makes probed.h from $(PROBES) before $(PROBED_OBJECTS) are compiled.

include $(PROBE_DIR)/rdma_stack.mk

# The release is named so that building for another kernel probes again.
quiet_cmd_probe = PROBE   $@
      cmd_probe = : $(KERNELRELEASE); for file in $(PROBES); do \
	$(CONFIG_SHELL) $(PROBE_DIR)/probe.sh $$file \
	$(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) \
	-include $(srctree)/include/linux/compiler_types.h $(rdma_stack_flags) || exit; done > $@

$(obj)/probed.h: $(PROBES) $(PROBE_DIR)/probe.sh FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(PROBED_OBJECTS)): $(obj)/probed.h
targets += probed.h
clean-files += probed.h
