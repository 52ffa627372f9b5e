// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Test only: drivers' buffers of every kind, and a PCI driver that does nothing. */
#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "ibx_testmem.h"
#include "test_compat.h"

struct buffer {
	/* Covers the rest, and orders faults against zaps. */
	struct mutex lock;
	struct testmem_alloc spec;
	unsigned long nr_pages;
	unsigned long *pfns;
	void *base;
	dma_addr_t dma;
	bool mappable;
};

static struct miscdevice node;

static atomic_t open_buffers;
module_param_named(open_buffers, open_buffers.counter, int, 0444);

static bool page_by_page(const struct buffer *buf)
{
	return buf->spec.kind == TESTMEM_SCATTERED || buf->spec.kind == TESTMEM_RESERVED_PAGES;
}

static void free_memory(struct buffer *buf)
{
	unsigned long i;

	for (i = 0; page_by_page(buf) && i < buf->nr_pages && buf->pfns[i]; i++) {
		ClearPageReserved(pfn_to_page(buf->pfns[i]));
		__free_page(pfn_to_page(buf->pfns[i]));
	}
	if (buf->base && buf->spec.kind == TESTMEM_DMA_COHERENT)
		dma_free_coherent(node.this_device, buf->spec.size, buf->base, buf->dma);
	else if (buf->spec.kind == TESTMEM_VMALLOC || buf->spec.kind == TESTMEM_KMALLOC)
		kvfree(buf->base);
	else
		free_pages((unsigned long)buf->base, get_order(buf->spec.size));

	kvfree(buf->pfns);
	buf->pfns = NULL;
	buf->base = NULL;
	buf->nr_pages = 0;
	buf->mappable = false;
}

static int alloc_each_page(struct buffer *buf)
{
	unsigned long i;

	for (i = 0; i < buf->nr_pages; i++) {
		struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);

		if (!page)
			return -ENOMEM;
		if (buf->spec.kind == TESTMEM_RESERVED_PAGES)
			SetPageReserved(page);
		buf->pfns[i] = page_to_pfn(page);
	}
	/* Shuffle, since the allocator tends to hand out neighbours. */
	for (i = 1; i < buf->nr_pages; i++) {
		unsigned long other = get_random_u32() % i;

		swap(buf->pfns[i], buf->pfns[other]);
	}
	return 0;
}

static void *alloc_at_once(struct buffer *buf)
{
	gfp_t gfp = GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN;
	size_t size = buf->spec.size;

	switch (buf->spec.kind) {
	case TESTMEM_HIGH_ORDER:
		return (void *)__get_free_pages(gfp, get_order(size));
	case TESTMEM_COMPOUND:
		return (void *)__get_free_pages(gfp | __GFP_COMP, get_order(size));
	case TESTMEM_VMALLOC:
		return vzalloc(size);
	case TESTMEM_KMALLOC:
		return is_power_of_2(size) ? kmalloc(size, gfp) : NULL;
	case TESTMEM_DMA_COHERENT:
		return dma_alloc_coherent(node.this_device, size, &buf->dma, gfp);
	default:
		return NULL;
	}
}

static int fill_pfns(struct buffer *buf)
{
	unsigned long i;

	if (page_by_page(buf))
		return alloc_each_page(buf);

	if (buf->spec.kind == TESTMEM_PHYSICAL) {
		for (i = 0; i < buf->nr_pages; i++)
			buf->pfns[i] = PHYS_PFN(buf->spec.physical) + i;
		return 0;
	}

	buf->base = alloc_at_once(buf);
	for (i = 0; buf->base && i < buf->nr_pages; i++) {
		void *addr = buf->base + i * PAGE_SIZE;

		buf->pfns[i] = is_vmalloc_addr(addr) ? vmalloc_to_pfn(addr) : PHYS_PFN(__pa(addr));
	}
	return buf->base ? 0 : -ENOMEM;
}

static int alloc_memory(struct buffer *buf, const struct testmem_alloc *spec)
{
	int ret;

	if (buf->pfns || !spec->size || !PAGE_ALIGNED(spec->size) || spec->size > SZ_1G)
		return -EINVAL;

	buf->pfns = kvcalloc(spec->size >> PAGE_SHIFT, sizeof(*buf->pfns), GFP_KERNEL);
	if (!buf->pfns)
		return -ENOMEM;
	buf->spec = *spec;
	buf->nr_pages = spec->size >> PAGE_SHIFT;
	buf->mappable = true;

	ret = fill_pfns(buf);
	if (ret)
		free_memory(buf);
	return ret;
}

static int zap(struct buffer *buf, struct file *filp, unsigned int command)
{
	unsigned long i;

	if (command != TESTMEM_ZAP && buf->spec.kind == TESTMEM_PHYSICAL)
		return -EINVAL;

	unmap_mapping_range(filp->f_mapping, 0, 0, 1);
	if (command == TESTMEM_ZAP)
		return 0;

	buf->mappable = false;
	for (i = 0; i < buf->nr_pages; i++)
		memset(pfn_to_kaddr(buf->pfns[i]), TESTMEM_STAMP, PAGE_SIZE);
	if (command == TESTMEM_ZAP_AND_FREE)
		free_memory(buf);
	return 0;
}

static long testmem_ioctl(struct file *filp, unsigned int command, unsigned long arg)
{
	struct buffer *buf = filp->private_data;
	struct testmem_alloc spec;
	int ret = -ENOTTY;

	if (command == TESTMEM_ALLOC && copy_from_user(&spec, (void __user *)arg, sizeof(spec)))
		return -EFAULT;

	mutex_lock(&buf->lock);
	if (command == TESTMEM_ALLOC)
		ret = alloc_memory(buf, &spec);
	else if (command >= TESTMEM_ZAP_AND_STAMP && command <= TESTMEM_ZAP)
		ret = zap(buf, filp, command);
	mutex_unlock(&buf->lock);
	return ret;
}

static vm_fault_t testmem_fault(struct vm_fault *vmf)
{
	struct buffer *buf = vmf->vma->vm_file->private_data;
	vm_fault_t ret = VM_FAULT_SIGBUS;

	mutex_lock(&buf->lock);
	if (buf->mappable && vmf->pgoff < buf->nr_pages)
		ret = vmf_insert_pfn(vmf->vma, vmf->address, buf->pfns[vmf->pgoff]);
	mutex_unlock(&buf->lock);
	return ret;
}

static const struct vm_operations_struct testmem_vm_ops = { .fault = testmem_fault };

static int testmem_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct buffer *buf = filp->private_data;
	unsigned long i;
	int ret = 0;

	mutex_lock(&buf->lock);
	if (!buf->mappable || !(vma->vm_flags & VM_MAYSHARE) ||
	    vma->vm_pgoff + vma_pages(vma) > buf->nr_pages)
		ret = -EINVAL;

	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND);
	vma->vm_ops = &testmem_vm_ops;
	if (buf->spec.kind == TESTMEM_PHYSICAL)
		vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	for (i = 0; !ret && !buf->spec.lazy && i < vma_pages(vma); i++)
		ret = remap_pfn_range(vma, vma->vm_start + i * PAGE_SIZE,
				      buf->pfns[vma->vm_pgoff + i], PAGE_SIZE, vma->vm_page_prot);
	mutex_unlock(&buf->lock);
	return ret;
}

static ssize_t testmem_read(struct file *filp, char __user *to, size_t size, loff_t *pos)
{
	struct buffer *buf = filp->private_data;
	unsigned long index = *pos >> PAGE_SHIFT;
	void *copy = kmalloc(PAGE_SIZE, GFP_KERNEL);
	ssize_t ret = 0;

	if (!copy)
		return -ENOMEM;

	mutex_lock(&buf->lock);
	if (index < buf->nr_pages && buf->spec.kind != TESTMEM_PHYSICAL) {
		ret = min_t(size_t, size, PAGE_SIZE - offset_in_page(*pos));
		memcpy(copy, pfn_to_kaddr(buf->pfns[index]) + offset_in_page(*pos), ret);
	}
	mutex_unlock(&buf->lock);

	if (copy_to_user(to, copy, ret))
		ret = -EFAULT;
	else
		*pos += ret;
	kfree(copy);
	return ret;
}

static int testmem_open(struct inode *inode, struct file *filp)
{
	struct buffer *buf = kzalloc(sizeof(*buf), GFP_KERNEL);

	if (!buf)
		return -ENOMEM;
	mutex_init(&buf->lock);
	filp->private_data = buf;
	atomic_inc(&open_buffers);
	return 0;
}

static int testmem_release(struct inode *inode, struct file *filp)
{
	free_memory(filp->private_data);
	kfree(filp->private_data);
	atomic_dec(&open_buffers);
	return 0;
}

static const struct file_operations testmem_fops = {
	.owner = THIS_MODULE,
	.open = testmem_open,
	.release = testmem_release,
	.unlocked_ioctl = testmem_ioctl,
	.mmap = testmem_mmap,
	.read = testmem_read,
};

static struct miscdevice node = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &testmem_fops,
};

static int idle_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	return 0;
}

/* It has no IDs: tests bind it through driver_override. */
static struct pci_driver idle_driver = { .name = KBUILD_MODNAME, .probe = idle_probe };

static int __init testmem_init(void)
{
	int ret = misc_register(&node);

	if (ret)
		return ret;
	ret = dma_coerce_mask_and_coherent(node.this_device, DMA_BIT_MASK(64)) ?:
		      pci_register_driver(&idle_driver);
	if (ret)
		misc_deregister(&node);
	return ret;
}

static void __exit testmem_exit(void)
{
	pci_unregister_driver(&idle_driver);
	misc_deregister(&node);
}

module_init(testmem_init);
module_exit(testmem_exit);

MODULE_DESCRIPTION("Test-only VM_PFNMAP buffers for ib_annex");
MODULE_LICENSE("Dual BSD/GPL");
