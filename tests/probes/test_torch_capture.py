"""How the PyTorch probe asks whether a CUDA graph is being captured, against stand-ins for CUDA."""

import sys

import pytest

from support import PLUGIN, run

# Device N's current stream is N, and device 9 is missing. Stream 2 captures, and 3 is broken.
STAND_INS = {
    "libtorch_cuda.so": "int aoti_torch_get_current_cuda_stream(int device, long *stream)"
    "{ *stream = device; return device == 9; }",
    "libcuda.so.1": "int cuStreamIsCapturing(long stream, int *status)"
    "{ *status = stream != 1; return stream == 3; }",
}
ASK = """
import ctypes, sys
*_, recorder = [ctypes.CDLL(path) for path in sys.argv[1:]]
print([device for device in (0, 1, 2, 3, 9) if recorder.rs_torch_is_capturing(device)])
"""


@pytest.mark.parametrize(("loaded", "capturing"), [(2, "[2]"), (1, "[]"), (0, "[]")])
def test_only_a_clear_yes_counts(loaded, capturing, tmp_path):
    libraries = [tmp_path / name for name in STAND_INS][:loaded]
    for library in libraries:
        source = tmp_path / "stand_in.c"
        source.write_text(STAND_INS[library.name])
        run("cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", source, "-o", library)
    assert run(sys.executable, "-c", ASK, *libraries, PLUGIN).stdout.strip() == capturing
