# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
TOOLS_COMMON := $(BUILD)/obj/tools/common.a
IBX := $(BUILD)/bin/ibx
EXAMPLES := $(patsubst tools/examples/%.c,$(BUILD)/examples/%,$(wildcard tools/examples/*.c))

$(TOOLS_COMMON): $(call objects,tools/common/*.c)
	rm -f $@
	$(AR) rcs $@ $^

$(IBX): $(call objects,tools/ibx/*.c) $(TOOLS_COMMON) $(LIBANNEX)
	@mkdir -p $(@D)
	$(LINK) $(LINK_ANNEX) -lrdmacm -libverbs -ljson-c -ldl

$(BUILD)/examples/%: $(BUILD)/obj/tools/examples/%.o $(LIBANNEX)
	@mkdir -p $(@D)
	$(LINK) $(LINK_ANNEX) -lrdmacm -libverbs

BENCHMARKS := $(patsubst tools/bench/%.c,$(BUILD)/bench/%, \
	$(filter-out %/measure.c,$(wildcard tools/bench/*.c)))

$(BUILD)/bench/%: $(BUILD)/obj/tools/bench/%.o $(BUILD)/obj/tools/bench/measure.o \
		$(BUILD)/obj/selftests/rig/common.a $(TOOLS_COMMON) $(LIBANNEX)
	@mkdir -p $(@D)
	$(LINK) $(LINK_ANNEX) -lrdmacm -libverbs -libumad

user: $(IBX) examples
examples: $(EXAMPLES)
benchmarks: $(BENCHMARKS)

install-user: install-tools
install-tools: user
	install -D -t $(DESTDIR)$(BINDIR) $(IBX)

.PHONY: examples benchmarks install-tools
