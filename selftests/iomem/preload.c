// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Plain libibverbs calls, as an unmodified program makes them. It runs itself under ibx run. */
#include <dlfcn.h>
#include <fcntl.h>
#include <kselftest_harness.h>

#include "lib/preload/preload.h"
#include "selftests/rig/common/rig.h"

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

static void *versioned(const char *name, const char *version)
{
	void *function = dlvsym(RTLD_DEFAULT, name, version);

	CHECK(function);
	return function;
}

CASE(preload, every_entry_point)
{
	typeof(&preload_reg_mr_ex) reg_ex = versioned("ibv_reg_mr_ex", "IBVERBS_1.15");
	struct mr_init_attr attr = { 5000, ACCESS_RW, MR_INIT_ADDR, 0, self->bar.addr + 3 };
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
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	typeof(&ibv_reg_mr_iova2) stock = dlvsym(verbs, "ibv_reg_mr_iova2", "IBVERBS_1.8");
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
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		typeof(stock) calls[] = { stock, ibv_reg_mr_iova2 };
		int errors[2];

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

CASE(preload, rereg_and_unimport_leave_the_mr_as_it_was)
{
	struct ibv_mr *mr = ibv_reg_mr(self->rig.pd, self->bar.addr + 3, 5000, ACCESS_RW);

	ASSERT_NE(NULL, mr);
	EXPECT_EQ(IBV_REREG_MR_ERR_INPUT, ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL,
						       0, IBV_ACCESS_LOCAL_WRITE));
	EXPECT_EQ(IBV_REREG_MR_ERR_INPUT,
		  ibv_rereg_mr(self->rig.ram_mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
			       self->bar.addr, PAGE, 0));
	ibv_unimport_mr(mr);
	check_and_dereg(self, mr);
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
	ASSERT_EQ(self->rig.is_rxe, window != NULL);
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
	char **command;

	if (strstr(getenv("LD_PRELOAD") ?: "", "libibannex-preload"))
		return test_harness_run(argc, argv);

	command = calloc(argc + 3, sizeof(*command));
	command[0] = "ibx";
	command[1] = "run";
	memcpy(command + 2, argv, argc * sizeof(*command));
	execvp(command[0], command);
	perror("ibx");
	return KSFT_FAIL;
}
