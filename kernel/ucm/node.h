/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef ANNEX_UCM_NODE_H
#define ANNEX_UCM_NODE_H

#include <linux/fs.h>

extern const struct file_operations annex_ucm_fops;

#endif
