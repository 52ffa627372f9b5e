// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/rig/common/faults.h"
#include "selftests/rig/common/rig.h"
#include "tools/common/device.h"

#define GUARD 64
#define WAIT_MS 20000
#define IN_FLIGHT 4

void rig_open_device(struct rig *rig, const char *device)
{
	*rig = (struct rig){ .context = open_device_named(device) };
	CHECK(rig->context);
	rig->is_rxe = rig->context->device->transport_type != IBV_TRANSPORT_IWARP;
	rig->pd = ibv_alloc_pd(rig->context);
	rig->peer_pd = ibv_alloc_pd(rig->context);
	rig->ram = mmap(NULL, RIG_RAM_SIZE, PROT_RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(rig->pd && rig->peer_pd && rig->ram != MAP_FAILED);
	rig->ram_mr = ibv_reg_mr(rig->peer_pd, rig->ram, RIG_RAM_SIZE, ACCESS_RW);
	CHECK(rig->ram_mr);
	rig_reconnect(rig);
}

void rig_open(struct rig *rig, const char *driver)
{
	const char *device = machine(driver);

	become_user(!strcmp(driver, "SIW"));
	rig_open_device(rig, device);
}

void rig_reconnect(struct rig *rig)
{
	pair_close(&rig->pair);
	CHECK(!pair_connect(&rig->pair, rig->peer_pd, rig->pd));
}

void rig_close(struct rig *rig)
{
	pair_close(&rig->pair);
	CHECK(!ibv_dereg_mr(rig->ram_mr));
	CHECK(!ibv_dealloc_pd(rig->peer_pd));
	CHECK(!ibv_dealloc_pd(rig->pd));
	CHECK(!ibv_close_device(rig->context));
	munmap(rig->ram, RIG_RAM_SIZE);
}

bool has_windows(const struct rig *rig)
{
	return rig->is_rxe && !is_old_kernel();
}

void need_pages_for_bars(struct ibv_context *context)
{
	struct ibx_device_attr attr;

	CHECK(!ibx_query(context, &attr, sizeof(attr)));
	if (!(attr.caps & IBX_CAP_NON_RAM))
		skip_test("IBX_CAP_NON_RAM");
}

struct ibv_mr *must_register(struct rig *rig, void *addr, size_t length, unsigned int access)
{
	struct ibv_mr *mr = ibx_reg_mr(rig->pd, addr, length, access);

	if (!mr && errno == ENXIO)
		need_pages_for_bars(rig->context);
	CHECK(mr);
	CHECK(mr->addr == addr && mr->length == length && mr->pd == rig->pd);
	return mr;
}

int register_error(struct rig *rig, void *addr, size_t length, unsigned int access)
{
	struct ibv_mr *mr = ibx_reg_mr(rig->pd, addr, length, access);

	if (!mr)
		return errno;
	CHECK(!ibx_dereg_mr(mr));
	return 0;
}

bool peer_can(struct rig *rig, enum ibv_wr_opcode opcode, struct extent remote)
{
	struct extent ram = extent_of(rig->ram_mr, 0, remote.length);
	int status = pair_run(&rig->pair.near, opcode, ram, remote);

	CHECK(status >= 0);
	if (status)
		rig_reconnect(rig);
	return !status;
}

static void send_and_receive(struct pair_end *sender, struct extent from, struct pair_end *receiver,
			     struct extent to)
{
	CHECK(!pair_post_recv(receiver, to));
	CHECK(!pair_run(sender, IBV_WR_SEND, from, to));
	CHECK(!pair_wait(receiver, WAIT_MS));
}

/* Moves bytes between two ends, by the verb that the right one of them has to post. */
static void transfer(enum ibv_wr_opcode opcode, struct pair_end *source, struct extent from,
		     struct pair_end *sink, struct extent to)
{
	if (opcode == IBV_WR_SEND)
		send_and_receive(source, from, sink, to);
	else if (opcode == IBV_WR_RDMA_WRITE)
		CHECK(!pair_run(source, opcode, from, to));
	else
		CHECK(!pair_run(sink, opcode, to, from));
}

static void check_into(struct rig *rig, enum ibv_wr_opcode opcode, struct extent at,
		       const struct memory *memory, size_t offset)
{
	size_t before = offset < GUARD ? offset : GUARD, end = offset + at.length;
	size_t after = memory->size - end < GUARD ? memory->size - end : GUARD;
	uint8_t old_before[GUARD], old_after[GUARD], old_first;

	read_backing(memory, offset - before, old_before, before);
	read_backing(memory, end, old_after, after);
	read_backing(memory, offset, &old_first, 1);
	random_bytes(rig->ram, at.length);
	rig->ram[0] = ~old_first;

	transfer(opcode, &rig->pair.near, extent_of(rig->ram_mr, 0, at.length), &rig->pair.far, at);

	CHECK(backing_holds(memory, offset, rig->ram, at.length));
	CHECK(backing_holds(memory, offset - before, old_before, before));
	CHECK(backing_holds(memory, end, old_after, after));
}

static void check_out_of(struct rig *rig, enum ibv_wr_opcode opcode, struct extent at,
			 const struct memory *memory, size_t offset)
{
	for (size_t i = 0; i < at.length; i++)
		rig->ram[i] ^= 0xff;
	transfer(opcode, &rig->pair.far, at, &rig->pair.near, extent_of(rig->ram_mr, 0, at.length));
	CHECK(backing_holds(memory, offset, rig->ram, at.length));
}

void check_peer_write(struct rig *rig, struct extent at, const struct memory *memory, size_t offset)
{
	check_into(rig, IBV_WR_RDMA_WRITE, at, memory, offset);
}

void check_transfers(struct rig *rig, struct extent at, const struct memory *memory, size_t offset)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND };

	for (size_t i = 0; i < sizeof(opcodes) / sizeof(*opcodes); i++) {
		check_into(rig, opcodes[i], at, memory, offset);
		check_out_of(rig, opcodes[i], at, memory, offset);
	}
}

void check_region(struct rig *rig, const struct memory *memory, size_t offset, size_t length)
{
	struct ibv_mr *mr = must_register(rig, memory->addr + offset, length, ACCESS_RW);

	CHECK(ibx_is_io_mr(mr));
	check_transfers(rig, extent_of(mr, 0, length), memory, offset);
	CHECK(!ibx_dereg_mr(mr));
}

/* The module keeps a PD's QP and a BAR's pages, which would hide most points of failure. */
static struct ibv_pd *start_from_nothing(struct rig *rig, const struct memory *memory)
{
	struct ibv_pd *pd = ibv_alloc_pd(rig->context);
	uint64_t bad_iova = (uintptr_t)memory->addr + 1;
	struct ibx_device_attr attr;

	CHECK(pd && !ibx_query(rig->context, &attr, sizeof(attr)));
	if (attr.backend == IBX_BACKEND_SOFT_MR)
		CHECK(!close(ibx_revocation_fd()));
	/* This makes the library open the node and find the PD's number, and gets no further. */
	CHECK(NULL_ERROR_OF(ibx_reg_io_mr(pd, memory->addr, PAGE, bad_iova, 0)) == EINVAL);
	return pd;
}

void sweep_registration(struct rig *rig, const struct memory *memory)
{
	int refused = 0, nth = 0;
	bool injected;

	do {
		struct ibv_pd *pd = start_from_nothing(rig, memory);
		struct ibv_mr *mr;
		int error;

		fault_arm(++nth);
		mr = ibx_reg_mr(pd, memory->addr, memory->size, ACCESS_RW);
		error = errno;
		injected = fault_disarm();
		refused += !mr;
		CHECK(!mr || !ibx_dereg_mr(mr));
		CHECK(!ibv_dealloc_pd(pd));
		/* A failed ioremap() looks like a conflict, which is remembered for a second. */
		if (!mr && error == EBUSY)
			usleep(1100000);
	} while (injected);

	CHECK(refused >= 5);
}

bool notice_waits(void)
{
	struct pollfd watch = { .fd = ibx_revocation_fd(), .events = POLLIN };

	CHECK(watch.fd >= 0 && poll(&watch, 1, 0) >= 0);
	return watch.revents & POLLIN;
}

void check_revoked(struct ibv_mr *mr, enum ibx_revocation_reason reason)
{
	struct ibx_revocation notice;

	CHECK(ibx_mr_revoked(mr) == (int)reason);
	CHECK(notice_waits());
	CHECK(!ibx_get_revocation(&notice));
	CHECK(notice.mr == mr && notice.reason == reason && !notice.lost);
}

/* When a READ fails halfway, 6.1's rxe fails the owner's QP and may never tell the peer. */
static int await_peer(struct pair *pair)
{
	int status = -1;

	for (int waited = 0; status < 0 && waited < WAIT_MS; waited += 100) {
		status = pair_wait(&pair->near, 100);
		if (status < 0 && pair_has_failed(&pair->far))
			return IBV_WC_REM_ACCESS_ERR;
	}
	return status;
}

static void *run_traffic(void *data)
{
	struct traffic *traffic = data;
	struct extent ram = extent_of(traffic->rig->ram_mr, 0, traffic->remote.length);
	struct pair_end *peer = &traffic->rig->pair.near;
	long status = 0, posted = 0;

	while (!status) {
		for (; posted - traffic->completed < IN_FLIGHT; posted++)
			if (pair_post(peer, traffic->opcode, ram, traffic->remote))
				return (void *)IBV_WC_WR_FLUSH_ERR;
		status = await_peer(&traffic->rig->pair);
		traffic->completed += !status;
	}
	return (void *)status;
}

void traffic_start(struct traffic *traffic, struct rig *rig, enum ibv_wr_opcode opcode,
		   struct extent remote)
{
	*traffic = (struct traffic){ .rig = rig, .opcode = opcode, .remote = remote };
	CHECK(!pthread_create(&traffic->thread, NULL, run_traffic, traffic));
	for (int tries = 0; !traffic->completed; tries++) {
		CHECK(tries < WAIT_MS);
		usleep(1000);
	}
}

int traffic_await_end(struct traffic *traffic)
{
	void *status;

	CHECK(!pthread_join(traffic->thread, &status));
	return (long)status;
}
