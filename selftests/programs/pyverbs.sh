#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Debian's pyverbs, unmodified. Python loads libibverbs late, and not into the global scope.
# shellcheck disable=SC2317
# shellcheck source=selftests/programs/bar.sh
. "$(dirname "$0")/bar.sh"

# copy [WRAPPER...]: through a QP that is connected to itself.
copy()
{
	limited "$@" /usr/bin/python3 - "$IBX_TEST_RXE" "$bar" "$input" "$readback" <<'END'
import ctypes
import mmap
import os
import sys

from pyverbs import enums
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

ACCESS = (
    enums.IBV_ACCESS_LOCAL_WRITE
    | enums.IBV_ACCESS_REMOTE_READ
    | enums.IBV_ACCESS_REMOTE_WRITE
)

device, bar_path, input_path, output_path = sys.argv[1:]
size = os.path.getsize(input_path)
context = Context(name=device)
pd = PD(context)
cq = CQ(context, 2)
mappings = []


def register(path):
    with open(path, "r+b") as file:
        mapping = mmap.mmap(file.fileno(), size)
    mappings.append(mapping)
    address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    return MR(pd, size, ACCESS, address=address)


def connect():
    qp = QP(pd, QPInitAttr(qp_type=enums.IBV_QPT_RC, scq=cq, rcq=cq, cap=QPCap()))
    route = GlobalRoute(dgid=context.query_gid(1, 1), sgid_index=1)
    attr = QPAttr()
    attr.ah_attr = AHAttr(is_global=1, gr=route, port_num=1)
    attr.dest_qp_num = qp.qp_num
    attr.qp_access_flags = ACCESS
    attr.path_mtu = enums.IBV_MTU_1024
    attr.max_rd_atomic = attr.max_dest_rd_atomic = 1
    attr.timeout = 17
    attr.retry_cnt = 7
    qp.to_rts(attr)
    return qp


def transfer(qp, opcode, local, remote):
    request = SendWR(opcode=opcode, num_sge=1, sg=[SGE(local.buf, size, local.lkey)])
    request.set_wr_rdma(remote.rkey, remote.buf)
    qp.post_send(request)
    completions = []
    while not completions:
        _, completions = cq.poll()
    if completions[0].status != enums.IBV_WC_SUCCESS:
        sys.exit(f"the transfer failed with status {completions[0].status}")


source = register(input_path)
destination = register(output_path)
bar = register(bar_path)
loop = connect()
transfer(loop, enums.IBV_WR_RDMA_WRITE, source, bar)
transfer(loop, enums.IBV_WR_RDMA_READ, destination, bar)
bar.close()
END
}

fails_unaided()
{
	use_bar SPARE
	expect_output 1 'Failed to register a MR.*Bad address' copy
	bar_is_untouched
}

writes_and_reads()
{
	use_bar SPARE
	copy ibx run --explain
	input_came_back
}

run_tests fails_unaided writes_and_reads
