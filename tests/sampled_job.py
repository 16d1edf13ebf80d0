"""sampled_job.py FUNCTION [ARGUMENT...]: a recorded rank with no PyTorch, for any Python 3."""

import ctypes
import os
import sys
import threading
import time

recorder = ctypes.CDLL(os.environ["NCCL_PROFILER_PLUGIN"])


def say_ready():
    with open(f"ready-{os.getpid()}", "w"):
        pass


def hold_the_gil():
    password = "hunter2-in-a-variable"
    say_ready()
    ctypes.PyDLL(None).pause(password.encode())  # the line that holds it


def étape():
    yield hold_the_gil()


def nested():
    [next(étape()) for _ in range(1)]


def read_a_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
    say_ready()
    os.read(os.open("pipe", os.O_RDWR), 1)


def recurse(depth=900):
    return recurse(depth - 1) if depth else hold_the_gil()


def hang_in_finally():
    try:
        raise KeyError("no such layer at https://me:" + "hunter2@store/x?signature=" + "hunter2")
    finally:
        hold_the_gil()


def churn(seconds):
    """Makes and frees code and threads as fast as it can."""
    deadline, count = time.monotonic() + float(seconds), 0
    while time.monotonic() < deadline:
        count += 1
        source = f"def f{count}(n):\n" + "\n" * (count % 50) + f" return n and f{count}(n - 1)\n"
        code = compile(source + f"f{count}({count % 200})", f"made{count}.py", "exec")
        threads = [threading.Thread(target=exec, args=(code, {})) for _ in range(4)]
        for thread in threads:
            thread.start()
        exec(code, {})
        for thread in threads:
            thread.join()


recorder.ringside_step()
globals()[sys.argv[1]](*sys.argv[2:])
