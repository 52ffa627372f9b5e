/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Test only: a library to preload, which gives soft devices some habits of real HCAs. */
#ifndef QUIRKS_H
#define QUIRKS_H

#include <dlfcn.h>
#include <infiniband/verbs.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

#endif
