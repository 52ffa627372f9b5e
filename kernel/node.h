/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_NODE_H
#define ANNEX_NODE_H

int annex_misc_init(void);
void annex_misc_exit(void);

#endif
