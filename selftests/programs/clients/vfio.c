// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * vfio RDMA_DEVICE GROUP_NODE PCI_ADDRESS INPUT OUTPUT
 *
 * Maps BAR 2 of a device as a driver in userspace does, and uses it through plain verbs.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/vfio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "files.h"
#include "tools/common/device.h"
#include "tools/common/pair.h"

/* The container and the group have to stay open as long as the device. */
static int open_pci_device(const char *group_node, const char *address)
{
	int container, group, device;

	container = open("/dev/vfio/vfio", O_RDWR);
	if (container < 0)
		err(1, "/dev/vfio/vfio");
	group = open(group_node, O_RDWR);
	if (group < 0)
		err(1, "%s", group_node);
	if (ioctl(group, VFIO_GROUP_SET_CONTAINER, &container))
		err(1, "VFIO_GROUP_SET_CONTAINER");
	if (ioctl(container, VFIO_SET_IOMMU, VFIO_TYPE1v2_IOMMU))
		err(1, "VFIO_SET_IOMMU");
	device = ioctl(group, VFIO_GROUP_GET_DEVICE_FD, address);
	if (device < 0)
		err(1, "%s", address);
	return device;
}

static void *map_bar(int device, size_t size)
{
	struct vfio_region_info region = { .argsz = sizeof(region),
					   .index = VFIO_PCI_BAR2_REGION_INDEX };
	void *bar;

	if (ioctl(device, VFIO_DEVICE_GET_REGION_INFO, &region))
		err(1, "VFIO_DEVICE_GET_REGION_INFO");
	bar = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, device, region.offset);
	if (bar == MAP_FAILED)
		err(1, "mapping the BAR");
	return bar;
}

static struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			   IBV_ACCESS_REMOTE_WRITE;
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, size, access);

	if (!mr)
		err(1, "ibv_reg_mr");
	return mr;
}

static void transfer(struct pair *pair, enum ibv_wr_opcode opcode, struct ibv_mr *local,
		     struct ibv_mr *remote)
{
	int status = pair_run(&pair->near, opcode, extent_of(local, 0, local->length),
			      extent_of(remote, 0, remote->length));

	if (status < 0)
		err(1, "posting or polling");
	if (status)
		errx(1, "work request failed: %s", ibv_wc_status_str(status));
}

int main(int argc, char **argv)
{
	struct ibv_mr *bar, *input, *output;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct pair pair;
	size_t size;

	if (argc != 6)
		errx(2, "arguments: RDMA_DEVICE GROUP_NODE PCI_ADDRESS INPUT OUTPUT");
	context = open_device_named(argv[1]);
	if (!context)
		err(1, "%s", argv[1]);
	pd = ibv_alloc_pd(context);
	if (!pd || pair_connect(&pair, pd, pd))
		err(1, "connecting two QPs");

	size = file_size(argv[4]);
	input = register_memory(pd, map_file(argv[4], size), size);
	output = register_memory(pd, map_file(argv[5], size), size);
	bar = register_memory(pd, map_bar(open_pci_device(argv[2], argv[3]), size), size);

	transfer(&pair, IBV_WR_RDMA_WRITE, input, bar);
	transfer(&pair, IBV_WR_RDMA_READ, output, bar);
	if (ibv_dereg_mr(bar))
		errx(1, "ibv_dereg_mr failed");
	return 0;
}
