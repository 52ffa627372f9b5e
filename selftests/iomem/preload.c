// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Plain libibverbs calls, as an unmodified program makes them. It runs itself under ibx run. */
#include <dlfcn.h>
#include <fcntl.h>
#include <kselftest_harness.h>

#include "lib/preload/preload.h"
#include "selftests/iomem/udmabuf.h"
#include "selftests/rig/common/rig.h"

/* Under ibx run no lookup gives libibverbs's own function, so main() notes where it is. */
#define STOCK_OFFSET "IBX_STOCK_REG_MR_OFFSET"

static uintptr_t stock_landmark(void)
{
	return (uintptr_t)dlsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_alloc_pd");
}

FIXTURE(preload)
{
	struct rig rig;
	struct memory bar;
};

ON_BOTH_DRIVERS(preload);

FIXTURE_SETUP(preload)
{
	rig_open(&self->rig, variant->driver);
	self->bar = map_bar("LARGE", 0, 2 * MiB);
}

FIXTURE_TEARDOWN(preload)
{
	rig_close(&self->rig);
}

static void check_and_dereg(FIXTURE_DATA(preload) * self, struct ibv_mr *mr)
{
	CHECK(mr && mr->addr == self->bar.addr + 3 && mr->length == 5000);
	check_peer_write(&self->rig, extent_of(mr, 0, 5000), &self->bar, 3);
	CHECK(!ibv_dereg_mr(mr));
}

/* A write with these @keys, which named @offset in @memory, fails and changes nothing. */
static void check_dead(struct rig *rig, const struct ibv_mr *keys, const struct memory *memory,
		       size_t offset)
{
	uint8_t old[100];

	read_backing(memory, offset, old, sizeof(old));
	random_bytes(rig->ram, sizeof(old));
	CHECK(!peer_can(rig, IBV_WR_RDMA_WRITE, extent_of(keys, 0, sizeof(old))));
	CHECK(backing_holds(memory, offset, old, sizeof(old)));
}

static void *versioned(const char *name, const char *version)
{
	void *function = dlvsym(RTLD_DEFAULT, name, version);

	CHECK(function);
	return function;
}

CASE(preload, every_entry_point)
{
	typeof(&preload_reg_mr_ex) reg_ex = versioned("ibv_reg_mr_ex", "IBVERBS_1.15");
	struct mr_init_attr attr = { 5000, ACCESS_RW, MR_INIT_ADDR, .addr = self->bar.addr + 3 };
	uint64_t iova = (uintptr_t)attr.addr;
	struct ibv_pd *pd = self->rig.pd;

	check_and_dereg(self, (ibv_reg_mr)(pd, attr.addr, 5000, ACCESS_RW));
	check_and_dereg(self, (ibv_reg_mr_iova)(pd, attr.addr, 5000, iova, ACCESS_RW));
	check_and_dereg(self, ibv_reg_mr_iova2(pd, attr.addr, 5000, iova, ACCESS_RW));
	check_and_dereg(self, reg_ex(pd, &attr));

	attr.comp_mask |= 1 << 4;
	EXPECT_EQ(NULL, reg_ex(pd, &attr));
	EXPECT_EQ(EOPNOTSUPP, errno);
}

CASE(preload, version_1_0)
{
	typeof(&preload_reg_mr_1_0) reg = versioned("ibv_reg_mr", "IBVERBS_1.0");
	typeof(&preload_dereg_mr_1_0) dereg = versioned("ibv_dereg_mr", "IBVERBS_1.0");
	struct pd_1_0 pd = { .real = self->rig.pd };
	struct mr_1_0 *io = reg(&pd, self->bar.addr, PAGE, ACCESS_RW);
	struct mr_1_0 *ordinary = reg(&pd, self->rig.ram, PAGE, ACCESS_RW);
	struct ibv_mr keys = { .addr = self->bar.addr };

	ASSERT_TRUE(io && ordinary);
	keys.rkey = io->rkey;
	check_peer_write(&self->rig, extent_of(&keys, 0, PAGE), &self->bar, 0);
	EXPECT_FALSE(ibx_is_io_mr(ordinary->real));
	EXPECT_EQ(0, dereg(io));
	EXPECT_EQ(0, dereg(ordinary));
}

CASE(preload, ordinary_memory_gets_the_stock_answers)
{
	typeof(&ibv_reg_mr_iova2) stock = (void *)(stock_landmark() + atol(getenv(STOCK_OFFSET)));
	const struct {
		void *addr;
		size_t length;
		unsigned int access;
	} requests[] = {
		{ self->rig.ram, MiB, ACCESS_RW | IBV_ACCESS_MW_BIND },
		{ self->rig.ram, 0, ACCESS_RW },
		{ self->rig.ram, PAGE, IBV_ACCESS_REMOTE_WRITE },
		{ (void *)PAGE, PAGE, ACCESS_RW },
	};

	ASSERT_NE(&ibv_reg_mr_iova2, stock);
	/* The second round comes after I/O memory, from when on libibannex is asked first. */
	for (size_t n = 0; n < 2 * ARRAY_SIZE(requests); n++) {
		typeof(stock) calls[] = { stock, ibv_reg_mr_iova2 };
		size_t i = n % ARRAY_SIZE(requests);
		int errors[2];

		if (n == ARRAY_SIZE(requests))
			check_and_dereg(self, ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000,
							 ACCESS_RW));

		for (int j = 0; j < 2; j++) {
			struct ibv_mr *mr =
				calls[j](self->rig.pd, requests[i].addr, requests[i].length,
					 (uintptr_t)requests[i].addr, requests[i].access);

			errors[j] = mr ? 0 : errno;
			EXPECT_FALSE(ibx_is_io_mr(mr));
			ASSERT_TRUE(!mr || !ibv_dereg_mr(mr));
		}
		EXPECT_EQ(errors[0], errors[1]);
	}
}

CASE(preload, functions_from_a_handle)
{
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	typeof(&preload_reg_mr) regs[] = { dlvsym(verbs, "ibv_reg_mr", "IBVERBS_1.1"),
					   dlsym(verbs, "ibv_reg_mr") };
	typeof(&preload_dereg_mr) deregs[] = { dlvsym(verbs, "ibv_dereg_mr", "IBVERBS_1.1"),
					       dlsym(verbs, "ibv_dereg_mr") };

	for (size_t i = 0; i < ARRAY_SIZE(regs); i++) {
		struct ibv_mr *mr = regs[i](self->rig.pd, self->bar.addr, PAGE, ACCESS_RW), keys;

		ASSERT_NE(NULL, mr);
		keys = *mr;
		check_peer_write(&self->rig, extent_of(mr, 0, PAGE), &self->bar, 0);
		ASSERT_EQ(0, deregs[i](mr));
		check_dead(&self->rig, &keys, &self->bar, 0);
	}
}

CASE(preload, the_stock_call_is_refused_only_once)
{
	int log;

	check_and_dereg(self, ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW));
	log = log_watch();
	check_and_dereg(self, ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW));
	EXPECT_TRUE(log_is_silent(log));
}

CASE(preload, on_demand_gives_a_key_that_works)
{
	check_and_dereg(self, ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000,
					 ACCESS_RW | IBV_ACCESS_ON_DEMAND));
}

CASE(preload, udmabuf)
{
	typeof(&preload_reg_mr_ex) reg_ex = versioned("ibv_reg_mr_ex", "IBVERBS_1.15");
	struct memory memory;
	struct mr_init_attr attr = {
		.length = 5000,
		.access = ACCESS_RW,
		.comp_mask = MR_INIT_FD | MR_INIT_FD_OFFSET | MR_INIT_IOVA,
		.iova = FREE_IOVA + 3,
		.fd = make_udmabuf(&memory, 4 * PAGE),
		.fd_offset = PAGE + 3,
	};
	struct ibv_pd *pd = self->rig.pd;
	struct ibv_mr *mrs[] = {
		ibv_reg_dmabuf_mr(pd, PAGE + 3, 5000, MiB + attr.iova, attr.fd, ACCESS_RW),
		reg_ex(pd, &attr),
	};

	ASSERT_TRUE(mrs[0] && mrs[1]);
	check_transfers(&self->rig, (struct extent){ mrs[0], MiB + attr.iova, 5000 }, &memory,
			PAGE + 3);
	check_peer_write(&self->rig, (struct extent){ mrs[1], attr.iova, 5000 }, &memory, PAGE + 3);
	EXPECT_EQ(0, ibv_dereg_mr(mrs[0]));
	EXPECT_EQ(0, ibv_dereg_mr(mrs[1]));
	/* That is how UCX and NCCL ask whether the driver has dma-buf MRs. */
	EXPECT_EQ(EOPNOTSUPP, NULL_ERROR_OF(ibv_reg_dmabuf_mr(pd, 0, PAGE, 0, -1, ACCESS_RW)));
}

static struct memory map_ram(size_t size)
{
	struct memory ram = { .size = size, .backing = memfd_create("ram", 0) };

	CHECK(!ftruncate(ram.backing, size));
	ram.addr = mmap(NULL, size, PROT_RW, MAP_SHARED, ram.backing, 0);
	CHECK(ram.addr != MAP_FAILED);
	return ram;
}

/* Moves @mr from the start of @from to the start of @to. It keeps its rights. */
static void check_move(struct rig *rig, struct ibv_mr *mr, const struct memory *from,
		       const struct memory *to)
{
	struct ibv_mr old = *mr;

	CHECK(!ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, to->addr, 5000, 0));
	CHECK(mr->addr == to->addr && mr->length == 5000 && mr->pd == rig->pd);
	check_transfers(rig, extent_of(mr, 0, 5000), to, 0);
	check_dead(rig, &old, from, 0);
}

CASE(preload, rereg_off_and_back_onto_io_memory)
{
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, self->bar.addr, PAGE, ACCESS_RW);
	struct memory ram = map_ram(2 * PAGE), other = map_bar("LARGE", 2 * MiB, 2 * MiB);

	ASSERT_NE(NULL, mr);
	check_move(&self->rig, mr, &self->bar, &ram);
	check_move(&self->rig, mr, &ram, &self->bar);
	check_move(&self->rig, mr, &self->bar, &other);
	unmap(&other);
	check_revoked(mr, IBX_REVOKED_UNMAPPED);
	EXPECT_EQ(0, ibv_dereg_mr(mr));
}

CASE(preload, rereg_of_ordinary_memory_onto_io_memory)
{
	struct memory ram = map_ram(2 * PAGE);
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, ram.addr, PAGE, ACCESS_RW);

	check_move(&self->rig, mr, &ram, &self->bar);
	check_move(&self->rig, mr, &self->bar, &ram);
	check_move(&self->rig, mr, &ram, &self->bar);
	unmap(&self->bar);
	check_revoked(mr, IBX_REVOKED_UNMAPPED);
	EXPECT_EQ(0, ibv_dereg_mr(mr));
}

CASE(preload, rereg_changes_the_rights_and_the_pd)
{
	struct ibv_pd *first = ibv_alloc_pd(self->rig.context);
	struct ibv_mr *mr = ibv_reg_mr(first, self->rig.ram, PAGE, IBV_ACCESS_REMOTE_READ);

	ASSERT_EQ(0, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, self->bar.addr + 3,
				  5000, 0));
	ASSERT_EQ(0, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, self->rig.pd, NULL, 0, 0));
	EXPECT_EQ(0, ibv_dealloc_pd(first));
	check_dead(&self->rig, mr, &self->bar, 3);
	ASSERT_TRUE(peer_can(&self->rig, IBV_WR_RDMA_READ, extent_of(mr, 0, 5000)));
	EXPECT_TRUE(backing_holds(&self->bar, 3, self->rig.ram, 5000));

	ASSERT_EQ(0, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ACCESS_RW));
	check_and_dereg(self, mr);
}

CASE(preload, failed_rereg_and_unimport_leave_the_mr_as_it_was)
{
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW);
	struct memory read_only = map_bar_as("LARGE", "", 0, PAGE, PROT_READ, MAP_SHARED);

	ASSERT_NE(NULL, mr);
	EXPECT_EQ(IBV_REREG_MR_ERR_INPUT, ibv_rereg_mr(mr, 1 << 7, NULL, NULL, 0, 0));
	EXPECT_EQ(IBV_REREG_MR_ERR_INPUT, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL,
						       0, IBV_ACCESS_REMOTE_WRITE));
	EXPECT_EQ(IBV_REREG_MR_ERR_INPUT,
		  ibv_rereg_mr(self->rig.ram_mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
			       read_only.addr, PAGE, 0));
	EXPECT_EQ(EACCES, errno);
	ibv_unimport_mr(mr);
	check_and_dereg(self, mr);
}

CASE(preload, rereg_waits_for_a_window_to_go)
{
	struct memory ram = map_ram(2 * PAGE);
	struct ibv_mr *mr =
		ibv_reg_mr(self->rig.pd, ram.addr, PAGE, ACCESS_RW | IBV_ACCESS_MW_BIND);
	struct ibv_mw *window = ibv_alloc_mw(self->rig.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)ram.addr, 100, IBV_ACCESS_REMOTE_READ },
	};

	ASSERT_EQ(has_windows(&self->rig), window != NULL);
	if (window) {
		ASSERT_EQ(0, ibv_bind_mw(self->rig.pair.far.qp, window, &bind));
		ASSERT_EQ(0, pair_wait(&self->rig.pair.far, 20000));
		ASSERT_EQ(IBV_REREG_MR_ERR_INPUT, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION,
							       NULL, self->bar.addr, PAGE, 0));
		check_peer_write(&self->rig, extent_of(mr, 0, PAGE), &ram, 0);
		ASSERT_EQ(0, ibv_dealloc_mw(window));
	}
	check_move(&self->rig, mr, &ram, &self->bar);
	EXPECT_EQ(0, ibv_dereg_mr(mr));
}

static int count_reports(int output, const void *addr, size_t length)
{
	char text[1024] = {}, wanted[128];
	int count = 0;

	snprintf(wanted, sizeof(wanted), "%zu bytes at %p was revoked: unmapped\n", length, addr);
	CHECK(pread(output, text, sizeof(text) - 1, 0) >= 0);
	for (char *at = strstr(text, wanted); at; at = strstr(at + 1, wanted))
		count++;
	return count;
}

CASE(preload, revocations_are_explained_and_the_notices_stay)
{
	int output = memfd_create("stderr", 0), terminal = dup(STDERR_FILENO), counts[2];
	struct ibv_mr *first, *second;

	setenv("IBX_EXPLAIN", "1", 1);
	first = ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW);
	second = ibv_reg_mr(self->rig.pd, self->bar.addr + MiB, PAGE, ACCESS_RW);
	ASSERT_TRUE(first && second);
	dup2(output, STDERR_FILENO);

	/* The first is reported unasked, and the second although it is deregistered at once. */
	munmap(self->bar.addr, MiB);
	for (int i = 0; i < 500 && !count_reports(output, first->addr, 5000); i++)
		usleep(10000);
	counts[0] = count_reports(output, first->addr, 5000);
	munmap(self->bar.addr + MiB, MiB);
	ibv_dereg_mr(second);
	counts[1] = count_reports(output, self->bar.addr + MiB, PAGE);
	dup2(terminal, STDERR_FILENO);

	EXPECT_EQ(1, counts[0]);
	EXPECT_EQ(1, counts[1]);
	check_revoked(first, IBX_REVOKED_UNMAPPED);
	EXPECT_EQ(0, ibv_dereg_mr(first));
	EXPECT_EQ(1, count_reports(output, self->bar.addr + 3, 5000));
}

TEST(children_inherit_a_bar_after_fork_init)
{
	struct memory bar = map_bar("LARGE", 0, 2 * MiB);
	uint8_t byte = ~*bar.addr;
	struct rig rig;
	int child;

	ASSERT_EQ(0, ibv_fork_init());
	rig_open(&rig, "RXE");
	ASSERT_EQ(0, ibv_dereg_mr(ibv_reg_mr(rig.pd, bar.addr, PAGE, ACCESS_RW)));
	child = fork();
	if (!child) {
		*bar.addr = byte;
		_exit(0);
	}
	EXPECT_EQ(0, child_status(child));
	EXPECT_TRUE(backing_holds(&bar, 0, &byte, 1));
	rig_close(&rig);
}

CASE(preload, asking_for_every_right_works_and_a_window_fails)
{
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000,
				       ACCESS_RW | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND);
	struct ibv_mw *window = ibv_alloc_mw(self->rig.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { mr, (uintptr_t)self->bar.addr + 3, 100, IBV_ACCESS_REMOTE_READ },
	};

	ASSERT_NE(NULL, mr);
	ASSERT_EQ(has_windows(&self->rig), window != NULL);
	if (window) {
		EXPECT_TRUE(ibv_bind_mw(self->rig.pair.far.qp, window, &bind) ||
			    pair_wait(&self->rig.pair.far, 20000) > 0);
		rig_reconnect(&self->rig);
		ASSERT_EQ(0, ibv_dealloc_mw(window));
	}
	check_and_dereg(self, mr);
}

CASE(preload, closing_the_context_ends_its_subscriptions)
{
	struct ibv_context *context = ibv_open_device(self->rig.context->device);
	int events;

	ASSERT_EQ(IBX_SUBSCRIPTION_ACTIVE, ibx_reg_gid_event(context, 1));
	events = ibx_event_fd(context);
	ASSERT_EQ(0, ibv_close_device(context));
	EXPECT_EQ(-1, fcntl(events, F_GETFD));
}

static atomic_bool stop;

static void *register_until_stopped(void *data)
{
	struct ibv_mr *model = data;

	while (!stop) {
		struct ibv_mr *mr = ibv_reg_mr(model->pd, model->addr, PAGE, ACCESS_RW);

		CHECK(mr && !ibv_dereg_mr(mr));
	}
	return NULL;
}

CASE(preload, forks_among_threads)
{
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW);
	pthread_t threads[3];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, register_until_stopped, mr));
	for (int i = 0; i < scaled(20); i++) {
		int child = fork();

		if (!child) {
			struct ibv_pd *pd =
				ibv_alloc_pd(ibv_open_device(self->rig.context->device));

			_exit(ibv_dereg_mr(mr) || !ibv_reg_mr(pd, self->bar.addr, PAGE, ACCESS_RW));
		}
		ASSERT_EQ(0, child_status(child));
	}
	stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	check_and_dereg(self, mr);
}

int main(int argc, char **argv)
{
	char **command, offset[32];

	if (strstr(getenv("LD_PRELOAD") ?: "", "libibannex-preload"))
		return test_harness_run(argc, argv);

	snprintf(offset, sizeof(offset), "%ld",
		 (long)((uintptr_t)dlsym(RTLD_DEFAULT, "ibv_reg_mr_iova2") - stock_landmark()));
	setenv(STOCK_OFFSET, offset, 1);
	command = calloc(argc + 3, sizeof(*command));
	command[0] = "ibx";
	command[1] = "run";
	memcpy(command + 2, argv, argc * sizeof(*command));
	execvp(command[0], command);
	perror("ibx");
	return KSFT_FAIL;
}
