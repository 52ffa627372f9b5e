// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What only the architecture knows about physical memory. Pages for memory
 * that is not RAM are made on x86-64 alone: elsewhere nothing keeps
 * memremap_pages() from mapping a BAR cached.
 */
#include <linux/cc_platform.h>
#include <linux/mmu_context.h>

#include "compat/compat.h"

bool annex_arch_key_permits(struct vm_area_struct *vma, bool write)
{
	return arch_vma_access_permitted(vma, write, false, false);
}

#ifdef CONFIG_X86_64

#ifdef ANNEX_HAVE_CPUID_API_H
#include <asm/cpuid/api.h>
#endif

#define CPUID_SGX 0x12
#define CPUID_SGX_FIRST_SECTION 2
#define MAX_ENCLAVE_SECTIONS 8

static struct range enclave_sections[MAX_ENCLAVE_SECTIONS] __ro_after_init;

static u64 sgx_join(u32 low, u32 high)
{
	return (low & GENMASK(31, 12)) | (u64)(high & GENMASK(19, 0)) << 32;
}

/* Enclave pages look like any reserved memory; only CPUID tells them apart. */
void __init annex_arch_init(void)
{
	u32 i, eax, ebx, ecx, edx;

	if (boot_cpu_data.cpuid_level < CPUID_SGX)
		return;

	for (i = 0; i < MAX_ENCLAVE_SECTIONS; i++) {
		cpuid_count(CPUID_SGX, CPUID_SGX_FIRST_SECTION + i, &eax, &ebx, &ecx, &edx);
		if ((eax & 0xf) != 1)
			break;
		enclave_sections[i].start = sgx_join(eax, ebx);
		enclave_sections[i].end = enclave_sections[i].start + sgx_join(ecx, edx);
	}
}

bool annex_arch_is_enclave(phys_addr_t start, phys_addr_t end)
{
	unsigned int i;

	for (i = 0; i < MAX_ENCLAVE_SECTIONS; i++)
		if (start < enclave_sections[i].end && enclave_sections[i].start < end)
			return true;
	return false;
}

/* memremap_pages() would map a device's memory encrypted. */
bool annex_arch_can_make_pages(void)
{
	return IS_ENABLED(CONFIG_ZONE_DEVICE) && !cc_platform_has(CC_ATTR_MEM_ENCRYPT);
}

enum annex_cache_mode annex_arch_pte_cache_mode(pte_t pte)
{
	if (pte_flags(pte) & _PAGE_PCD)
		return ANNEX_UNCACHED;
	return pte_flags(pte) & _PAGE_PWT ? ANNEX_WRITE_COMBINING : ANNEX_CACHED;
}

static pte_t linear_pte(unsigned long pfn, unsigned int *level)
{
	pte_t *ptep = lookup_address((unsigned long)pfn_to_kaddr(pfn), level);

	return ptep ? ptep_get(ptep) : __pte(0);
}

enum annex_cache_mode annex_arch_linear_cache_mode(unsigned long pfn)
{
	unsigned int level;

	return annex_arch_pte_cache_mode(linear_pte(pfn, &level));
}

/* A driver may have taken its pages out of the linear map, or made them read-only. */
bool annex_arch_linear_map_permits(unsigned long pfn, unsigned long nr_pages, bool write)
{
	pteval_t needed = _PAGE_PRESENT | (write ? _PAGE_RW : 0);
	unsigned long end = pfn + nr_pages;
	unsigned int level;

	while (pfn < end) {
		if ((pte_flags(linear_pte(pfn, &level)) & needed) != needed)
			return false;
		pfn = ALIGN(pfn + 1, page_level_size(level) >> PAGE_SHIFT);
	}
	return true;
}

#else

void __init annex_arch_init(void)
{
}

bool annex_arch_is_enclave(phys_addr_t start, phys_addr_t end)
{
	return false;
}

bool annex_arch_can_make_pages(void)
{
	return false;
}

enum annex_cache_mode annex_arch_pte_cache_mode(pte_t pte)
{
	return ANNEX_CACHED;
}

enum annex_cache_mode annex_arch_linear_cache_mode(unsigned long pfn)
{
	return ANNEX_CACHED;
}

bool annex_arch_linear_map_permits(unsigned long pfn, unsigned long nr_pages, bool write)
{
	while (nr_pages--)
		if (!virt_addr_valid(__va(PFN_PHYS(pfn + nr_pages))))
			return false;
	return true;
}

#endif
