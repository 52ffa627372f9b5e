// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibx selfcheck: the device moves bytes into and out of I/O memory, and the CPU checks them. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <infiniband/annex.h>
#include <rdma/ib_annex.h>

#include "ibx.h"
#include "tools/common/datagram.h"
#include "tools/common/device.h"

#define MAX_SIZE IB_ANNEX_SCRATCH_SIZE
#define DATAGRAM_SIZE 256
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

struct check {
	struct checklist list;
	bool datagram;
	struct ibv_pd *pd;
	struct pair pair;
	size_t size;
	/* Two mappings of the same memory: the second outlives the revocation. */
	void *registered;
	void *view;
	struct ibv_mr *io;
	struct ibv_mr *ram_mr;
	uint8_t ram[MAX_SIZE];
	uint8_t expected[MAX_SIZE];
	uint8_t seen[MAX_SIZE];
	uint8_t original[MAX_SIZE];
};

static bool record(struct check *check, const char *name, bool passed, const char *detail)
{
	return checklist_record(&check->list, name, passed, detail);
}

/* Some devices' memory takes aligned words only, which memcpy() does not promise. */
static void copy_words(void *to, const void *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint32_t); i++)
		__atomic_store_n((uint32_t *)to + i,
				 __atomic_load_n((const uint32_t *)from + i, __ATOMIC_RELAXED),
				 __ATOMIC_RELAXED);
	__sync_synchronize();
}

static int send_over_pair(struct pair *pair, struct extent from, struct extent to)
{
	int status = pair_post_recv(&pair->far, to);

	if (!status)
		status = pair_run(&pair->near, IBV_WR_SEND, from, to);
	if (!status)
		status = pair_wait(&pair->far, 5000);
	return status;
}

/* Moves random bytes into the I/O memory if @inward, and otherwise out of it. */
static bool check_transfer(struct check *check, const char *name, enum ibv_wr_opcode opcode,
			   bool inward)
{
	size_t size = check->datagram ? DATAGRAM_SIZE : check->size;
	size_t header = check->datagram ? DATAGRAM_HEADER : 0;
	struct extent from = extent_of(inward ? check->ram_mr : check->io, 0, size);
	struct extent to = extent_of(inward ? check->io : check->ram_mr, 0, header + size);
	int status;

	if (getrandom(check->expected, size, 0) != (ssize_t)size)
		return record(check, name, false, strerror(errno));
	copy_words(inward ? check->ram : check->view, check->expected, size);

	if (check->datagram)
		status = datagram_to_self(check->pd, from, to);
	else if (opcode == IBV_WR_SEND)
		status = send_over_pair(&check->pair, from, to);
	else if (opcode == IBV_WR_RDMA_WRITE)
		status = pair_run(&check->pair.near, opcode, from, to);
	else
		status = pair_run(&check->pair.near, opcode, to, from);
	if (status < 0)
		return record(check, name, false, strerror(errno));
	if (status)
		return record(check, name, false, ibv_wc_status_str(status));

	copy_words(check->seen, (uint8_t *)(inward ? check->view : check->ram) + header, size);
	if (memcmp(check->seen, check->expected, size))
		return record(check, name, false, "it completed, but the bytes differ");
	return record(check, name, true, NULL);
}

static bool check_revocation(struct check *check)
{
	const char *step = "munmap revokes";
	struct ibx_device_attr device;
	bool revoked;
	int status;

	munmap(check->registered, check->size);
	revoked = ibx_mr_revoked(check->io) == IBX_REVOKED_UNMAPPED;
	if (!revoked || check->datagram)
		return record(check, step, revoked, NULL);

	/* Importers of a dma-buf are told by a worker. */
	usleep(200000);
	status = pair_run(&check->pair.near, IBV_WR_RDMA_READ, extent_of(check->ram_mr, 0, 64),
			  extent_of(check->io, 0, 64));
	if (status < 0 || ibx_query(check->pd->context, &device, sizeof(device)))
		return record(check, step, false, strerror(errno));
	if (status)
		return record(check, step, true, "access ends");
	return record(check, step, !(device.caps & IBX_CAP_FENCED),
		      "but this driver keeps its access until deregistration");
}

/* A device that has no RC QPs is checked with datagrams. */
static bool connect_qps(struct check *check)
{
	if (check->datagram || !pair_connect(&check->pair, check->pd, check->pd))
		return true;
	if (errno != EOPNOTSUPP)
		return record(check, "connect two QPs", false, strerror(errno));
	check->datagram = true;
	return true;
}

static bool check_transfers(struct check *check)
{
	if (!check_transfer(check, "receive into it", IBV_WR_SEND, true) ||
	    !check_transfer(check, "send from it", IBV_WR_SEND, false))
		return false;
	if (check->datagram)
		return true;
	return check_transfer(check, "remote write", IBV_WR_RDMA_WRITE, true) &&
	       check_transfer(check, "remote read", IBV_WR_RDMA_READ, false);
}

static void check_all(struct check *check)
{
	/* Not every efa takes the remote rights. */
	int access = check->datagram ? IBV_ACCESS_LOCAL_WRITE : ACCESS;

	check->ram_mr = ibv_reg_mr(check->pd, check->ram, MAX_SIZE, access);
	if (!check->ram_mr) {
		record(check, "register ordinary memory", false, strerror(errno));
		return;
	}
	check->io = ibx_reg_mr(check->pd, check->registered, check->size, access);
	if (!check->io) {
		record(check, "register", false, ibx_strerror(errno));
		return;
	}
	record(check, "register", true, NULL);

	copy_words(check->original, check->view, check->size);
	if (check_transfers(check))
		check_revocation(check);
	pair_close(&check->pair);

	if (ibx_dereg_mr(check->io))
		record(check, "deregister", false, ibx_strerror(errno));
	else
		record(check, "deregister", true, NULL);
	copy_words(check->view, check->original, check->size);
}

static int map_twice(struct check *check, const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return complain("cannot open %s: %s", printable(path), strerror(errno));
	check->size = MAX_SIZE;
	if (S_ISREG(status.st_mode) && status.st_size < MAX_SIZE)
		check->size = status.st_size;
	if (check->size < DATAGRAM_HEADER + DATAGRAM_SIZE)
		return complain("%s is too small: it has %zu bytes", printable(path), check->size);

	check->registered = mmap(NULL, check->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	check->view = mmap(NULL, check->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (check->registered == MAP_FAILED || check->view == MAP_FAILED)
		return complain("cannot map %s: %s", printable(path), strerror(errno));
	close(fd);
	if (!ibx_is_io_memory(check->registered, check->size))
		return complain("%s is ordinary memory, not I/O memory", printable(path));
	return 0;
}

int command_selfcheck(const struct invocation *call)
{
	static struct check check;
	struct ibv_context *context;
	sigset_t all;

	if (call->channels && (call->datagram || call->count > 1)) {
		complain("--channels takes neither --datagram nor a file");
		return EXIT_USAGE;
	}
	if (call->channels)
		return selfcheck_channels(call);
	if (ibx_revocation_fd() < 0)
		return complain_of_node();
	context = open_device_named(call->args[0]);
	if (context)
		check.pd = ibv_alloc_pd(context);
	if (!check.pd)
		return complain("cannot open the RDMA device '%s': %s", printable(call->args[0]),
				strerror(errno));
	if (map_twice(&check, call->count > 1 ? call->args[1] : IB_ANNEX_NODE))
		return EXIT_FAILURE;

	/* Every wait is bounded, and an interruption would leave the memory overwritten. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	check.datagram = call->datagram;
	check.list = checklist_start(call);
	if (connect_qps(&check))
		check_all(&check);
	return checklist_end(&check.list, call->args[0]);
}
