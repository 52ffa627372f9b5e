# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
MANDIR ?= $(PREFIX)/share/man
MAN_PAGES := $(wildcard man/*.[1-8])

# Prints the names that a page's NAME section has before its dash.
MAN_NAMES = sed -n '/^\.SH NAME/,/\\-/{/^\./d; s/\\-.*//; s/\\%//g; s/,/ /g; p}'

# A further name is a call, so its link goes into section 3 wherever the page is.
install-user: install-man
install-man:
	set -e; for page in $(notdir $(MAN_PAGES)); do \
		section=man$${page##*.}; \
		install -D -m 644 man/$$page $(DESTDIR)$(MANDIR)/$$section/$$page; \
		install -d $(DESTDIR)$(MANDIR)/man3; \
		if [ $$section = man3 ]; then target=$$page; else target=../$$section/$$page; fi; \
		for name in $$($(MAN_NAMES) man/$$page); do \
			[ $$name = $${page%.*} ] || ln -sf $$target $(DESTDIR)$(MANDIR)/man3/$$name.3; \
		done; \
	done

.PHONY: install-man
