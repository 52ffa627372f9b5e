# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Makes probed.h from $(PROBES) before $(PROBED_OBJECTS) are compiled.

# The release is named so that building for another kernel probes again.
quiet_cmd_probe = PROBE   $@
      cmd_probe = : $(KERNELRELEASE); $(CONFIG_SHELL) $(PROBE_DIR)/probe.sh $< \
	$(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) \
	-include $(srctree)/include/linux/compiler_types.h > $@

$(obj)/probed.h: $(PROBES) FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(PROBED_OBJECTS)): $(obj)/probed.h
targets += probed.h
clean-files += probed.h
