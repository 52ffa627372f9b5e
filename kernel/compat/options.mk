# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Says which of the kernel's options are missing, and what that costs.

needed := INFINIBAND INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS MMU_NOTIFIER PCI \
	DMA_SHARED_BUFFER

without_ZONE_DEVICE := rxe and siw cannot register BARs or reserved RAM
without_CGROUP_RDMA := only the limits of each user bound its objects

# Kbuild also reads this to clean and to install, and then without the kernel's options.
ifdef CONFIG_MODULES
missing := $(strip $(foreach option,$(needed),$(if $(CONFIG_$(option)),,CONFIG_$(option))))
$(if $(missing),$(error ib_annex needs a kernel with $(missing)))

$(foreach option,ZONE_DEVICE CGROUP_RDMA,$(if $(CONFIG_$(option)),, \
	$(info ib_annex: this kernel lacks CONFIG_$(option), so $(without_$(option)))))
endif
