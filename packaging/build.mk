# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
UDEVRULESDIR ?= $(PREFIX)/lib/udev/rules.d
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

install: install-udev
install-udev:
	install -D -m 644 -t $(DESTDIR)$(UDEVRULESDIR) packaging/90-ib-annex.rules

install-user: install-completion
install-completion:
	install -D -m 644 packaging/ibx.bash $(DESTDIR)$(COMPLETIONDIR)/ibx

uninstall: uninstall-modules uninstall-user

# For every kernel: the one that it was installed for may no longer be the running one.
uninstall-modules:
	@set -e; for module in $(wildcard $(foreach place,extra updates, \
			$(DESTDIR)/lib/modules/*/$(place)/ib_annex.ko*)); do \
		rm -v $$module; \
		$(if $(DESTDIR),,depmod "$$(basename $${module%/*/*})";) \
	done
	@rm -fv $(DESTDIR)$(UDEVRULESDIR)/90-ib-annex.rules

# A trial installation names the files, so there is no second list to maintain.
uninstall-user:
	@rm -rf $(BUILD)/trial
	@$(MAKE) -s install-user DESTDIR=$(BUILD)/trial
	@find $(BUILD)/trial ! -type d -printf '$(DESTDIR)/%P\0' | xargs -0r rm -fv
	@rm -r $(BUILD)/trial
	$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

deb rpm:
	@packaging/$@

abi-record: libraries
	@selftests/abi/update $(BUILD)/lib

.PHONY: install-udev install-completion uninstall uninstall-modules uninstall-user
.PHONY: deb rpm abi-record
