// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <string.h>

#include "core.h"

/*
 * Returns the sentence that a feature's @table, of @size entries, has for @error.
 * Where it has none, the sentence is the one that all features share.
 */
const char *meaning_in(const char *const *table, size_t size, int error)
{
	if ((size_t)error < size && table[error])
		return table[error];
	if (error == ENOPKG)
		return "The ib_annex module is not loaded (no /dev/infiniband/annex): run modprobe ib_annex";
	return strerror(error);
}
