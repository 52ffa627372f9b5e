// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QEMU plugin: an emulated CPU that executes PAUSE gives up the host's core.
 *
 * Such a CPU is waiting for the other one, for a lock or for the answer to an IPI. If the host
 * has that one queued, the wait would burn a whole time slice. KVM avoids that in the same way.
 */
#include <sched.h>
#include <string.h>

#include "qemu_plugin.h"

int qemu_plugin_version = 1;

#define UNUSED __attribute__((unused))

static void give_way(UNUSED unsigned int cpu, UNUSED void *data)
{
	sched_yield();
}

/* QEMU ends a block at PAUSE, so only the last instruction can be one. */
static void watch_for_pause(UNUSED uint64_t plugin, struct qemu_plugin_tb *block)
{
	static const uint8_t pause[] = { 0xf3, 0x90 };
	struct qemu_plugin_insn *last =
		qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);

	if (qemu_plugin_insn_size(last) == sizeof(pause) &&
	    !memcmp(qemu_plugin_insn_data(last), pause, sizeof(pause)))
		qemu_plugin_register_vcpu_tb_exec_cb(block, give_way, QEMU_PLUGIN_CB_NO_REGS, NULL);
}

int qemu_plugin_install(uint64_t plugin, UNUSED const void *info, UNUSED int argc,
			UNUSED char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch_for_pause);
	return 0;
}
