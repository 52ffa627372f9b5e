/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * An owner of I/O memory and a peer with ordinary memory, each with a PD, on one
 * device and connected. Tests run as an unprivileged user, who is in the
 * trusted group only where the driver needs that.
 */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include <pthread.h>
#include <stdatomic.h>

#include <infiniband/annex.h>

#include "selftests/rig/common/memory.h"
#include "tools/common/pair.h"

#define ACCESS_RW (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define RIG_RAM_SIZE (4 * MiB)

/* Declares a fixture's variants. */
#define DRIVER_FIELDS               \
	{                           \
		const char *driver; \
	}
#define VARIANT_IS(...)     \
	{                   \
		__VA_ARGS__ \
	}
#define ON_BOTH_DRIVERS(fixture)                             \
	FIXTURE_VARIANT(fixture) DRIVER_FIELDS;              \
	FIXTURE_VARIANT_ADD(fixture, rxe) VARIANT_IS("RXE"); \
	FIXTURE_VARIANT_ADD(fixture, siw) VARIANT_IS("SIW")

struct rig {
	bool is_rxe;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_pd *peer_pd;
	/* The peer is the near end. */
	struct pair pair;
	uint8_t *ram;
	struct ibv_mr *ram_mr;
};

void rig_open(struct rig *rig, const char *driver);
void rig_open_device(struct rig *rig, const char *device);
void rig_reconnect(struct rig *rig);
/* Fails the test if anything is left in the PD. */
void rig_close(struct rig *rig);

bool has_windows(const struct rig *rig);
void need_pages_for_bars(struct ibv_context *context);
struct ibv_mr *must_register(struct rig *rig, void *addr, size_t length, unsigned int access);
/* The errno of a registration, or 0 if it worked. It leaves no MR. */
int register_error(struct rig *rig, void *addr, size_t length, unsigned int access);

/* One transfer by the peer. It reconnects after a failure. */
bool peer_can(struct rig *rig, enum ibv_wr_opcode opcode, struct extent remote);
/* The peer writes new bytes to @at, which is @offset into @memory, and they arrive. */
void check_peer_write(struct rig *rig, struct extent at, const struct memory *memory,
		      size_t offset);
/* As that, for every kind of transfer, with the MR as the remote and the local side. */
void check_transfers(struct rig *rig, struct extent at, const struct memory *memory, size_t offset);
/* Registers part of @memory, checks all transfers, and deregisters. */
void check_region(struct rig *rig, const struct memory *memory, size_t offset, size_t length);
/* Registers @memory with each point of failure failing in turn. */
void sweep_registration(struct rig *rig, const struct memory *memory);
/* The next notice is for @mr, and the MR says the same. */
void check_revoked(struct ibv_mr *mr, enum ibx_revocation_reason reason);
bool notice_waits(void);

/* The peer keeps transfers in flight, from a thread, until one fails. */
struct traffic {
	pthread_t thread;
	struct rig *rig;
	enum ibv_wr_opcode opcode;
	struct extent remote;
	atomic_int completed;
};

void traffic_start(struct traffic *traffic, struct rig *rig, enum ibv_wr_opcode opcode,
		   struct extent remote);
/* Returns the status that ended it, or -1 if no completion came. */
int traffic_await_end(struct traffic *traffic);

#endif
