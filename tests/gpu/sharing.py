"""Ways for several ranks to share one GPU."""

import ctypes
import os
import subprocess
import tempfile
from contextlib import contextmanager

FIRST_TO_SHARE_A_GPU = 23003
# Over P2P, as within a real node. Older libraries pose as hosts instead, and use sockets.
ONE_NODE = {"NCCL_MULTI_RANK_GPU_ENABLE": "1", "NCCL_MAX_CTAS": "8"}


def transport_for(library):
    version = ctypes.c_int()
    ctypes.CDLL(library or "libnccl.so.2").ncclGetVersion(ctypes.byref(version))
    return ONE_NODE if version.value >= FIRST_TO_SHARE_A_GPU else {}


@contextmanager
def running_at_once():
    """Gives the variables under which ranks run together, through CUDA's MPS, not in turns."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        env = os.environ | variables
        subprocess.run(["nvidia-cuda-mps-control", "-d"], env=env, check=True)
        try:
            yield variables
        finally:
            subprocess.run(["nvidia-cuda-mps-control"], input=b"quit\n", env=env, check=False)
