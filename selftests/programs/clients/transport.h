/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What two_processes.c needs from a library. Each process has one endpoint. */
#ifndef CLIENTS_TRANSPORT_H
#define CLIENTS_TRANSPORT_H

#include <stddef.h>
#include <stdint.h>

/* How to reach a BAR. The address and the key are in the library's own formats. */
struct target {
	uint8_t address[1024];
	uint8_t key[256];
	uint64_t start;
};

/* Both processes call these first and last. */
void transport_open(void);
void transport_close(void);

/* The BAR's owner registers it and fills in @target. It then has to drive the library. */
void transport_expose(void *bar, size_t size, struct target *target);
void transport_progress(void);

/* The peer's transfers are complete at both ends when these return. */
void transport_connect(const struct target *target);
void transport_write(void *from, uint64_t to, size_t size);
void transport_read(void *to, uint64_t from, size_t size);

#endif
