# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Settings for everything that runs in userspace.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
BUILD ?= build/user
PKG_CONFIG ?= pkg-config
VERSION := $(file <VERSION)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 $(if $(WERROR),-Werror)
USER_CFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DIBX_VERSION='"$(VERSION)"' \
	-fPIC -pthread -Iuapi -Ilib/include -I. $(WARNINGS) $(CPPFLAGS) $(CFLAGS)

# The build tree has the layout of the installed one.
LINK = $(CC) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $(filter %.o,$^) $(filter %.a,$^)
LINK_ANNEX = -L$(BUILD)/lib -libannex $(call runpath,/../lib)
# NO_RUNPATH=1 suits a LIBDIR that the loader searches anyway.
runpath = $(if $(NO_RUNPATH),,-Wl,-rpath,'$$ORIGIN$(1)')

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

$(BUILD)/obj/%.o: %.c config.mk VERSION | user-dependencies
	@mkdir -p $(@D)
	$(CC) $(USER_CFLAGS) -MMD -MP -c -o $@ $<

user-dependencies:
	@$(PKG_CONFIG) --exists --print-errors libibverbs librdmacm libmnl json-c libkmod || { echo \
		'On Debian: apt install pkg-config libibverbs-dev librdmacm-dev libmnl-dev libjson-c-dev' \
		'libkmod-dev'; \
		exit 1; } >&2

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

.PHONY: user-dependencies
.SECONDARY:
.DELETE_ON_ERROR:
