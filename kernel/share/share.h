/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Shared groups. This header is all that the rest of the module sees of them.
 *
 * A group holds objects, its members among them, in one table. An object ends
 * in two steps: it is stopped, which releases what it has on the device, and
 * then discarded. The device's removal only stops them, so that members can
 * still take their completions.
 *
 * Commands that make, change or destroy an object enter the device, so neither
 * removal nor the last close runs beside them. An MR of I/O memory leaves that
 * to its region, and has nothing to stop. Posting and polling do not enter: they
 * take only their CQ's lock, under which a stopped queue is marked. No lock is
 * held over an access to user memory that could fault, so a member that is
 * stopped or stalled holds up no other. Two commands can delay the device's
 * removal, as their uverbs and ucma forms do: pinning waits for page faults, and
 * a connect on siw for TCP.
 *
 * Lock order:
 *   groups_lock
 *   share_group.shutdown
 *     share_qp.control
 *       share_group.lock
 *         rdma_cm's handler mutex
 *           share_qp.state_lock
 *     share_group.qp_teardown
 *       share_cq.lock
 *
 * The files, lowest first. Each calls only those before it, apart from the
 * operations that each type of object supplies in its struct share_ops.
 *   driver.c    which devices may host a group, and their limits
 *   group.c     a group's references, and entering its device
 *   object.c    the table of objects, their charges and their references
 *   member.c    members, and the events that they get
 *   mr.c        MRs
 *   peer.c      what rdma_cm tells of the far end
 *   qp_state.c  moving and closing a QP
 *   cq.c        CQs, and the slots that track work requests
 *   srq.c       making and ending an SRQ
 *   qp.c        making and ending a QP
 *   post.c      posting work requests
 *   modify.c    connecting a QP by hand
 *   listen.c    listeners and their requests
 *   connect.c   connecting a QP through rdma_cm
 *   command.c   destroying, querying and opening an object of any type
 *   registry.c  making, finding and ending groups
 *   file.c      a member's descriptor, and the table of commands
 */
#ifndef ANNEX_SHARE_H
#define ANNEX_SHARE_H

#include "core/device.h"
#include "core/ioctl.h"

int annex_share_query_device(struct annex_call *call);
int annex_share_open_group(struct annex_call *call);
int annex_share_next(struct annex_call *call);

bool annex_share_owns_qp(struct file *filp, struct ib_qp *qp);
void annex_share_remove_device(struct annex_device *device);

#endif
