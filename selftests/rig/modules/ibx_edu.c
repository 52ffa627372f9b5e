// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Test only: QEMU's edu DMA engine as an RDMA device that has MRs and
 * nothing else. It speaks enough of efa's ABI for the stock provider to drive
 * it, so registration takes the whole path that it would on hardware.
 */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/iommu.h>
#include <linux/iopoll.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#include "efa_context.h"
#include "ibx_edu.h"
#include "test_compat.h"

#define REG_DMA_SOURCE 0x80
#define REG_DMA_DESTINATION 0x88
#define REG_DMA_COUNT 0x90
#define REG_DMA_COMMAND 0x98
#define DMA_RUN BIT(0)
#define DMA_TO_MEMORY BIT(1)
#define DEVICE_BUFFER 0x40000

struct edu {
	struct ib_device ibdev;
};

struct edu_mr {
	struct ib_mr ibmr;
	struct ib_umem *umem;
	u64 first_page_iova;
	/* For an ordinary MR, this covers each DMA and the flag. */
	struct mutex access_lock;
	bool invalidated;
};

static char *driver_name = KBUILD_MODNAME;
module_param(driver_name, charp, 0444);
MODULE_PARM_DESC(driver_name, "What the PCI driver calls itself");

static char *slot = "";
module_param(slot, charp, 0444);
MODULE_PARM_DESC(slot, "The PCI address of the engine to drive (default: the first)");

/* Covers the rest. There is one device at most. */
static DEFINE_MUTEX(lock);
static DEFINE_XARRAY_ALLOC1(mrs);
static struct pci_dev *engine;
static void __iomem *registers;
static enum edu_importer importer;
static bool asks_peers = true;

static void dynamic_invalidate(struct dma_buf_attachment *attachment)
{
	ib_umem_dmabuf_unmap_pages(attachment->importer_priv);
}

static const struct dma_buf_attach_ops dynamic_ops = {
	.allow_peer2peer = true,
	.invalidate_mappings = dynamic_invalidate,
};

/* Each DMA runs under the reservation lock, so none is under way. */
static void stop_using(void *context)
{
}

static struct dma_resv *resv_of(struct ib_umem_dmabuf *umem)
{
	return umem->attach->dmabuf->resv;
}

static struct ib_umem_dmabuf *import(struct ib_device *ibdev, u64 offset, u64 length, int fd,
				     int access)
{
	struct ib_umem_dmabuf *umem;
	int ret = 0;

	if (importer == EDU_REFUSING)
		return ERR_PTR(-EOPNOTSUPP);
	if (importer == EDU_PINNED)
		return ib_umem_dmabuf_get_pinned(ibdev, offset, length, fd, access);

	if (importer == EDU_REVOCABLE)
		umem = ib_umem_dmabuf_get_pinned_revocable_and_lock(ibdev, offset, length, fd,
								    access);
	else
		umem = ib_umem_dmabuf_get(ibdev, offset, length, fd, access, &dynamic_ops);
	if (IS_ERR(umem))
		return umem;

	if (importer == EDU_REVOCABLE) {
		ib_umem_dmabuf_set_revoke_locked(umem, stop_using, NULL);
	} else {
		dma_resv_lock(resv_of(umem), NULL);
		ret = ib_umem_dmabuf_map_pages(umem);
	}
	dma_resv_unlock(resv_of(umem));
	if (!ret)
		return umem;
	ib_umem_release(&umem->umem);
	return ERR_PTR(ret);
}

static void invalidate_plain(struct ib_umem *umem, void *data)
{
	struct edu_mr *mr = data;

	mutex_lock(&mr->access_lock);
	mr->invalidated = true;
	mutex_unlock(&mr->access_lock);
}

static void free_mr(struct edu_mr *mr)
{
	if (test_umem_is_peer(mr->umem))
		ib_umem_stop_invalidation_notifier(mr->umem);
	ib_umem_release(mr->umem);
	kfree(mr);
}

/* Takes over @umem. */
static struct ib_mr *add_mr(struct ib_umem *umem, u64 iova)
{
	struct edu_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL | __GFP_NOFAIL);
	int ret;

	mr->umem = umem;
	mr->first_page_iova = iova & PAGE_MASK;
	mutex_init(&mr->access_lock);
	if (test_umem_is_peer(umem))
		ib_umem_activate_invalidation_notifier(umem, invalidate_plain, mr);

	mutex_lock(&lock);
	ret = xa_alloc(&mrs, &mr->ibmr.lkey, mr, xa_limit_31b, GFP_KERNEL);
	mutex_unlock(&lock);
	if (ret) {
		free_mr(mr);
		return ERR_PTR(ret);
	}
	mr->ibmr.rkey = mr->ibmr.lkey;
	return &mr->ibmr;
}

static struct ib_mr *edu_reg_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				    int access, REG_DMABUF_TAIL)
{
	struct ib_umem_dmabuf *umem;

	mutex_lock(&lock);
	umem = import(pd->device, offset, length, fd, access);
	mutex_unlock(&lock);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	return add_mr(&umem->umem, iova);
}

static struct ib_mr *edu_reg_plain(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				   REG_USER_MR_TAIL)
{
	struct ib_umem *umem;

	/* It is as if the pinning had failed, and nobody were asked. */
	if (!READ_ONCE(asks_peers))
		return ERR_PTR(-EFAULT);
	umem = ib_umem_get_peer(pd->device, start, length, access, IB_PEER_MEM_INVAL_SUPP);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	return add_mr(umem, iova);
}

static int edu_dereg(struct ib_mr *ibmr, struct ib_udata *udata)
{
	mutex_lock(&lock);
	xa_erase(&mrs, ibmr->lkey);
	mutex_unlock(&lock);
	free_mr(container_of(ibmr, struct edu_mr, ibmr));
	return 0;
}

static void lock_mr(struct edu_mr *mr)
{
	if (mr->umem->is_dmabuf)
		dma_resv_lock(resv_of(to_ib_umem_dmabuf(mr->umem)), NULL);
	else
		mutex_lock(&mr->access_lock);
}

static void unlock_mr(struct edu_mr *mr)
{
	if (mr->umem->is_dmabuf)
		dma_resv_unlock(resv_of(to_ib_umem_dmabuf(mr->umem)));
	else
		mutex_unlock(&mr->access_lock);
}

static bool is_mapped(struct edu_mr *mr)
{
	if (mr->umem->is_dmabuf)
		return to_ib_umem_dmabuf(mr->umem)->sgt;
	return !mr->invalidated;
}

static int run_dma(dma_addr_t addr, u32 buffer_offset, u32 size, bool to_memory)
{
	u32 command;

	writeq(addr, registers + (to_memory ? REG_DMA_DESTINATION : REG_DMA_SOURCE));
	writeq(DEVICE_BUFFER + buffer_offset,
	       registers + (to_memory ? REG_DMA_SOURCE : REG_DMA_DESTINATION));
	writeq(size, registers + REG_DMA_COUNT);
	writeq(DMA_RUN | (to_memory ? DMA_TO_MEMORY : 0), registers + REG_DMA_COMMAND);
	return readl_poll_timeout(registers + REG_DMA_COMMAND, command, !(command & DMA_RUN), 20000,
				  20 * USEC_PER_SEC);
}

static int dma_each_segment(struct edu_mr *mr, u64 iova, u32 length, bool to_memory)
{
	u64 skip = iova - mr->first_page_iova;
	struct scatterlist *sg;
	u32 done = 0, size;
	int i, ret;

	for_each_sgtable_dma_sg(&mr->umem->sgt_append.sgt, sg, i) {
		if (skip >= sg_dma_len(sg)) {
			skip -= sg_dma_len(sg);
			continue;
		}
		size = min_t(u64, length - done, sg_dma_len(sg) - skip);
		ret = run_dma(sg_dma_address(sg) + skip, done, size, to_memory);
		done += size;
		skip = 0;
		if (ret || done == length)
			return ret;
	}
	return -ERANGE;
}

static int dma_with_mr(u32 key, u64 iova, u32 length, bool to_memory)
{
	struct edu_mr *mr = xa_load(&mrs, key);
	int ret = 0;

	if (!mr || !length || length > EDU_MAX_COPY)
		return -EINVAL;

	lock_mr(mr);
	if (mr->umem->is_dmabuf)
		ret = ib_umem_dmabuf_map_pages(to_ib_umem_dmabuf(mr->umem));
	if (ret || !is_mapped(mr))
		ret = -EKEYREVOKED;
	else
		ret = dma_each_segment(mr, iova, length, to_memory);
	unlock_mr(mr);
	return ret;
}

static int describe(struct edu_describe *result)
{
	struct edu_mr *mr = xa_load(&mrs, result->key);
	struct scatterlist *sg;
	int i;

	if (!mr)
		return -EINVAL;

	*result = (struct edu_describe){};
	lock_mr(mr);
	if (is_mapped(mr)) {
		for_each_sgtable_dma_sg(&mr->umem->sgt_append.sgt, sg, i) {
			if (!result->out_segments++)
				result->out_first_dma = sg_dma_address(sg);
			result->out_longest = max_t(u64, result->out_longest, sg_dma_len(sg));
			result->out_total += sg_dma_len(sg);
		}
	}
	unlock_mr(mr);
	return 0;
}

static int translate(struct edu_translate *result)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&engine->dev);

	result->out_has_iommu = domain && iommu_is_dma_domain(domain);
	result->out_physical = result->out_has_iommu ? iommu_iova_to_phys(domain, result->dma) :
						       result->dma;
	return 0;
}

union edu_args {
	struct edu_copy copy;
	struct edu_describe describe;
	struct edu_translate translate;
};

static int run_command(unsigned int command, unsigned long arg, union edu_args *args)
{
	struct edu_copy *copy = &args->copy;

	switch (command) {
	case EDU_SET_IMPORTER:
		if (arg == EDU_REVOCABLE && !TEST_HAS_REVOCABLE_IMPORT)
			return -EOPNOTSUPP;
		importer = arg;
		return 0;
	case EDU_ASK_PEERS:
		WRITE_ONCE(asks_peers, arg);
		return 0;
	case EDU_SET_DMA_BITS:
		return dma_set_mask(&engine->dev, GENMASK_ULL(clamp(arg, 32UL, 64UL) - 1, 0));
	case EDU_COPY:
		return dma_with_mr(copy->from_key, copy->from_iova, copy->length, false) ?:
			       dma_with_mr(copy->to_key, copy->to_iova, copy->length, true);
	case EDU_DESCRIBE:
		return describe(&args->describe);
	case EDU_TRANSLATE:
		return translate(&args->translate);
	default:
		return -ENOTTY;
	}
}

static long edu_ioctl(struct file *filp, unsigned int command, unsigned long arg)
{
	union edu_args args;
	size_t size = min_t(size_t, _IOC_SIZE(command), sizeof(args));
	int ret;

	if (copy_from_user(&args, (void __user *)arg, size))
		return -EFAULT;
	mutex_lock(&lock);
	ret = engine ? run_command(command, arg, &args) : -ENODEV;
	mutex_unlock(&lock);
	return !ret && copy_to_user((void __user *)arg, &args, size) ? -EFAULT : ret;
}

/* What a test has set does not outlast it. */
static int edu_release(struct inode *inode, struct file *filp)
{
	mutex_lock(&lock);
	importer = EDU_DYNAMIC;
	WRITE_ONCE(asks_peers, true);
	mutex_unlock(&lock);
	return 0;
}

static const struct file_operations edu_fops = {
	.owner = THIS_MODULE,
	.release = edu_release,
	.unlocked_ioctl = edu_ioctl,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &edu_fops,
};

static int edu_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			    struct ib_udata *udata)
{
	*attr = (struct ib_device_attr){ .max_mr_size = U64_MAX, .max_qp = 1, .max_pd = 1024 };
	return 0;
}

static int edu_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_DOWN;
	attr->max_mtu = IB_MTU_256;
	attr->active_mtu = IB_MTU_256;
	attr->gid_tbl_len = 1;
	return 0;
}

static int edu_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	*gid = (union ib_gid){ .raw = { 0xfe, 0x80, [15] = 1 } };
	return 0;
}

static int edu_port_immutable(struct ib_device *ibdev, u32 port, struct ib_port_immutable *fixed)
{
	fixed->gid_tbl_len = 1;
	return 0;
}

static const struct ib_device_ops edu_ops = {
	.dereg_mr = edu_dereg,
	.get_port_immutable = edu_port_immutable,
	.query_device = edu_query_device,
	.query_gid = edu_query_gid,
	.query_port = edu_query_port,
	.reg_user_mr = edu_reg_plain,
	.reg_user_mr_dmabuf = edu_reg_dmabuf,
};

static void set_engine(struct pci_dev *pdev)
{
	mutex_lock(&lock);
	engine = pdev;
	registers = pdev ? pcim_iomap(pdev, 0, 0) : NULL;
	mutex_unlock(&lock);
}

static int edu_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct edu *edu;
	int ret;

	if (engine || (*slot && strcmp(slot, pci_name(pdev))))
		return -ENODEV;
	ret = pcim_enable_device(pdev) ?: dma_set_mask(&pdev->dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	pci_set_master(pdev);
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);

	edu = ib_alloc_device(edu, ibdev);
	if (!edu)
		return -ENOMEM;
	edu->ibdev.node_type = RDMA_NODE_UNSPECIFIED;
	edu->ibdev.phys_port_cnt = 1;
	edu->ibdev.num_comp_vectors = 1;
	edu->ibdev.dev.parent = &pdev->dev;
	ib_set_device_ops(&edu->ibdev, &efa_context_ops);
	ib_set_device_ops(&edu->ibdev, &edu_ops);
	ret = ib_register_device(&edu->ibdev, "edu%d", &pdev->dev);
	if (ret) {
		ib_dealloc_device(&edu->ibdev);
		return ret;
	}
	pci_set_drvdata(pdev, edu);
	set_engine(pdev);
	return 0;
}

static void edu_remove(struct pci_dev *pdev)
{
	struct edu *edu = pci_get_drvdata(pdev);

	set_engine(NULL);
	ib_unregister_device(&edu->ibdev);
	ib_dealloc_device(&edu->ibdev);
}

static const struct pci_device_id edu_ids[] = { { PCI_DEVICE(0x1234, 0x11e8) }, {} };

static struct pci_driver edu_driver = {
	.id_table = edu_ids,
	.probe = edu_probe,
	.remove = edu_remove,
};

static int __init edu_init(void)
{
	int ret = misc_register(&node);

	if (ret)
		return ret;
	edu_driver.name = driver_name;
	ret = pci_register_driver(&edu_driver);
	if (ret)
		misc_deregister(&node);
	return ret;
}

static void __exit edu_exit(void)
{
	pci_unregister_driver(&edu_driver);
	misc_deregister(&node);
}

module_init(edu_init);
module_exit(edu_exit);

MODULE_DESCRIPTION("Test-only HCA for ib_annex");
MODULE_LICENSE("Dual BSD/GPL");
