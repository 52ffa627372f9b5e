/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Every client copies a file INPUT into a BAR, and from there into a file OUTPUT of the
 * same size. The clients know nothing of ib_annex, and exit at the first failure.
 */
#ifndef CLIENTS_FILES_H
#define CLIENTS_FILES_H

#include <stddef.h>

size_t file_size(const char *path);
void *map_file(const char *path, size_t size);

#endif
