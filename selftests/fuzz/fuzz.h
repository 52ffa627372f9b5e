/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The fuzzer of ioctls. Each thread plays episodes: sequences of calls that
 * work. Any call may be damaged or left out, and is followed by damaged copies
 * of itself and of other threads' recent calls. A seed fixes each thread's
 * choices, but not how the threads interleave.
 */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdatomic.h>

#include "selftests/common/machine.h"

#define MAX_THREADS 8
#define ARENA_SIZE (64 * KiB)
#define NR_COMMANDS 256

struct fuzz_device {
	struct ibv_pd *pd;
	uint32_t index;
	uint32_t pdn;
	struct sockaddr_in address;
};

struct fuzz_world {
	struct fuzz_device devices[2];
	int bar;
	/* By the low byte of the ioctl number. */
	atomic_uint passed[NR_COMMANDS], refused[NR_COMMANDS];
	atomic_long calls;
};

struct fuzzer {
	struct fuzz_world *world;
	uint64_t state;
	/* All that a call points to is here, far from anything that a damaged pointer could hurt. */
	uint8_t *arena;
	/* Whether this episode's own calls are left whole. */
	bool gentle;
	atomic_bool sheltered;
};

#define POINTER(address) ((uint64_t)(uintptr_t)(address))
/* Returns what ioctl() did. */
#define ATTEMPT(fuzzer, fd, number, args) \
	((args)->size = sizeof(*(args)), attempt(fuzzer, fd, number, args))

/* engine.c */
void fuzzer_init(struct fuzzer *fuzzer, struct fuzz_world *world, uint64_t seed, int thread);
/* While sheltered, its calls are whole, and no thread repeats any call of another. */
void shelter(struct fuzzer *fuzzer, bool on);
uint32_t below(struct fuzzer *fuzzer, uint32_t limit);
void damage(struct fuzzer *fuzzer, void *bytes, size_t size);
int attempt(struct fuzzer *fuzzer, int fd, unsigned long number, void *args);
/* Waits a little for @fd, and reads it, at times badly. */
ssize_t attempt_read(struct fuzzer *fuzzer, int fd, void *to, size_t size, int timeout_ms);

void play_iomem(struct fuzzer *fuzzer);
void play_traps(struct fuzzer *fuzzer);
void play_cm(struct fuzzer *fuzzer);
void play_share(struct fuzzer *fuzzer);

#endif
