# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Finds which features this kernel's options allow, and says what is missing.

lacking = $(strip $(foreach option,$(1),$(if $(CONFIG_$(option)),,CONFIG_$(option))))
# $(call without,OPTIONS,CONSEQUENCE)
without = $(if $(call lacking,$(1)),$(info ib_annex: this kernel lacks $(call lacking,$(1)), so $(2)))

# Kbuild also reads this to clean and to install, and then without the kernel's options.
ifdef CONFIG_MODULES
missing := $(call lacking,INFINIBAND INFINIBAND_USER_ACCESS)
$(if $(missing),$(error ib_annex needs a kernel with $(missing)))

without_iomem := $(call lacking,MMU_NOTIFIER PCI)
without_share := $(call lacking,INFINIBAND_ADDR_TRANS)

$(call without,MMU_NOTIFIER PCI,I/O memory is left out)
$(call without,INFINIBAND_ADDR_TRANS,shared groups are left out)
$(call without,ZONE_DEVICE,rxe and siw cannot register BARs or reserved RAM)
$(call without,CGROUP_RDMA,only the limits of each user bound its objects)
endif
