# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
LIBANNEX := $(BUILD)/lib/libibannex.so
LIBANNEX_FOLDERS := core iomem trap cm share peer peer/lookup peer/channel

$(LIBANNEX).1: $(call objects,$(LIBANNEX_FOLDERS:%=lib/%/*.c)) lib/libibannex.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F),-z,defs,-z,nodelete,--version-script=lib/libibannex.map \
		-lrdmacm -libverbs -lmnl

$(BUILD)/lib/%.so: $(BUILD)/lib/%.so.1
	ln -sf $(<F) $@

PRELOAD := $(BUILD)/lib/libibannex-preload.so

# It needs only libc, and loads libibannex when a program meets I/O memory.
$(PRELOAD): $(call objects,lib/preload/*.c lib/iomem/pfnmap.c) lib/preload/preload.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs,-z,nodelete,--version-script=lib/preload/preload.map \
		$(call runpath,) -ldl

LIBIBCM := $(BUILD)/lib/libibcm.so

$(LIBIBCM).1: $(call objects,lib/libibcm/*.c) lib/libibcm/libibcm.map $(LIBANNEX)
	$(LINK) -shared -Wl,-soname,$(@F),-z,defs,--version-script=lib/libibcm/libibcm.map \
		-L$(@D) -libannex $(call runpath,)

user: libraries
libraries: $(LIBANNEX) $(PRELOAD) $(LIBIBCM)

install-user: install-lib
install-lib: user
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(LIBANNEX).1 $(PRELOAD) $(LIBIBCM).1
	ln -sf libibcm.so.1 $(DESTDIR)$(LIBDIR)/libibcm.so
	ln -sf libibannex.so.1 $(DESTDIR)$(LIBDIR)/libibannex.so
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR)/infiniband lib/include/infiniband/*.h
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR)/rdma uapi/rdma/*.h
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig
	sed -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' \
		lib/libibannex.pc.in >$(DESTDIR)$(LIBDIR)/pkgconfig/libibannex.pc
	$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

.PHONY: libraries install-lib
