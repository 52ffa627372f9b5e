// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A reliable datagram endpoint of libfabric. The environment chooses the provider. */
#include <err.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

#include "transport.h"

static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *cq;
static struct fid_ep *endpoint;
static struct fid_mr *bar_mr;
static fi_addr_t owner;
static uint64_t owner_key;

static void check(ssize_t result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, fi_strerror(-result));
}

static struct fi_info *find_provider(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	if (!hints)
		errx(1, "fi_allocinfo failed");
	hints->caps = FI_MSG | FI_RMA;
	hints->addr_format = FI_SOCKADDR_IN;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY;
	check(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info), "fi_getinfo");
	fi_freeinfo(hints);
	return info;
}

void transport_open(void)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr av_attr = { .type = FI_AV_MAP };
	struct fi_info *info = find_provider();

	check(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	check(fi_domain(fabric, info, &domain, NULL), "fi_domain");
	check(fi_av_open(domain, &av_attr, &addresses, NULL), "fi_av_open");
	check(fi_cq_open(domain, &cq_attr, &cq, NULL), "fi_cq_open");
	check(fi_endpoint(domain, info, &endpoint, NULL), "fi_endpoint");
	check(fi_ep_bind(endpoint, &addresses->fid, 0), "binding the addresses");
	check(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV), "binding the CQ");
	check(fi_enable(endpoint), "fi_enable");
	fi_freeinfo(info);
}

void transport_close(void)
{
	check(fi_close(&endpoint->fid), "closing the endpoint");
	if (bar_mr)
		check(fi_close(&bar_mr->fid), "closing the BAR's MR");
	check(fi_close(&cq->fid), "closing the CQ");
	check(fi_close(&addresses->fid), "closing the addresses");
	check(fi_close(&domain->fid), "closing the domain");
	check(fi_close(&fabric->fid), "closing the fabric");
}

static struct fid_mr *register_memory(void *memory, size_t size, uint64_t access)
{
	struct fid_mr *mr;

	check(fi_mr_reg(domain, memory, size, access, 0, 0, 0, &mr, NULL), "fi_mr_reg");
	return mr;
}

void transport_expose(void *bar, size_t size, struct target *target)
{
	size_t room = sizeof(target->address);
	uint64_t key;

	bar_mr = register_memory(bar, size, FI_REMOTE_READ | FI_REMOTE_WRITE);
	key = fi_mr_key(bar_mr);
	memcpy(target->key, &key, sizeof(key));
	target->start = (uintptr_t)bar;
	check(fi_getname(&endpoint->fid, target->address, &room), "fi_getname");
}

void transport_progress(void)
{
	fi_cq_read(cq, NULL, 0);
}

void transport_connect(const struct target *target)
{
	if (fi_av_insert(addresses, target->address, 1, &owner, 0, NULL) != 1)
		errx(1, "fi_av_insert failed");
	memcpy(&owner_key, target->key, sizeof(owner_key));
}

static void await_completion(const char *what)
{
	struct fi_cq_err_entry failure = {};
	struct fi_cq_entry completion;
	ssize_t result;

	do {
		result = fi_cq_read(cq, &completion, 1);
	} while (result == -FI_EAGAIN);
	if (result == -FI_EAVAIL && fi_cq_readerr(cq, &failure, 0) == 1)
		errx(1, "%s: %s", what, fi_cq_strerror(cq, failure.prov_errno, NULL, NULL, 0));
	check(result, what);
}

/* A transfer is refused with FI_EAGAIN until the provider has made its connection. */
void transport_write(void *from, uint64_t to, size_t size)
{
	struct fid_mr *mr = register_memory(from, size, FI_WRITE);
	ssize_t result;

	do {
		transport_progress();
		result = fi_write(endpoint, from, size, fi_mr_desc(mr), owner, to, owner_key, NULL);
	} while (result == -FI_EAGAIN);
	check(result, "fi_write");
	await_completion("fi_write");
	check(fi_close(&mr->fid), "closing an MR");
}

void transport_read(void *to, uint64_t from, size_t size)
{
	struct fid_mr *mr = register_memory(to, size, FI_READ);
	ssize_t result;

	do {
		transport_progress();
		result = fi_read(endpoint, to, size, fi_mr_desc(mr), owner, from, owner_key, NULL);
	} while (result == -FI_EAGAIN);
	check(result, "fi_read");
	await_completion("fi_read");
	check(fi_close(&mr->fid), "closing an MR");
}
