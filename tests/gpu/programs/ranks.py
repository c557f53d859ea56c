"""One rank of a job whose ranks share a GPU. The rank that the argument names is late at each step."""

import os
import sys
import time

rank = int(os.environ.get("RANK", os.environ.get("OMPI_COMM_WORLD_RANK")))
# NCCL refuses two ranks on one GPU unless it takes them to be on different hosts.
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402

torch.distributed.init_process_group("nccl", init_method="env://", rank=rank, world_size=2)
data = torch.ones(1024, device="cuda")
for step in range(40):
    if rank == int(sys.argv[1]):
        time.sleep(0.03)  # late
    data.mul_(0.5)
    torch.distributed.all_reduce(data)
    torch.cuda.synchronize()
torch.distributed.destroy_process_group()
