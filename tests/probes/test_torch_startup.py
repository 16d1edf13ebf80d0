"""How the PyTorch probe gets into a process."""

import sys
from statistics import mode

import pytest

from support import ROOT, report, ringside, run
from tapes import job_warnings, rows_of
from torch_jobs import python_with, recording_variables, run_script

SPAWNING = """
import multiprocessing, sys

def work(rank, store):
    import torch, torch.distributed as dist
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    dist.all_reduce(torch.ones(3))  # and exits without destroying the group

if __name__ == "__main__":
    for rank in range(2):
        multiprocessing.get_context("spawn").Process(target=work, args=(rank, sys.argv[1])).start()
"""


def test_spawned_workers_under_the_variables_of_env(launcher, tmp_path):
    script, recording = tmp_path / "spawning.py", tmp_path / "recording"
    script.write_text(SPAWNING)
    env = recording_variables(recording) | {"GLOO_SOCKET_IFNAME": "lo"}
    result = run(launcher.python, script, tmp_path / "store", env=env)
    assert job_warnings(result) == [] and "Traceback" not in result.stderr
    assert [(r["rank"], r["bytes"], r["state"], r["site"]) for r in rows_of(recording)] == [
        (rank, 12, "done", f"{script}:7") for rank in range(2)
    ]


def test_the_demo_on_a_new_machine_shows_its_slow_loader(tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", "4", "--local-addr", "127.0.0.1"]
    launch += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    script = ROOT / "examples" / "slow_loader.py"
    command = [python_with("torch-latest"), *launch, script]
    env = {"GLOO_SOCKET_IFNAME": "lo", "RINGSIDE_CACHE": tmp_path / "cache"}
    ringside("run", "-o", tmp_path / "recording", "--", *command, env=env, timeout=170)
    found = report(tmp_path / "recording")
    assert [straggler["rank"] for straggler in found["stragglers"]] == [2]
    assert found["warnings"] == []
    assert [(rank["rank"], rank["exit_status"]) for rank in found["ranks"]] == [
        (rank, 0) for rank in range(4)
    ]
    assert len(found["steps"]) == 30
    assert mode(step["data_loader_rank"] for step in found["steps"]) == 2
    assert [site["ops"] for site in found["sites"] if site["op"] == "all_reduce"] == [120, 120]


def test_an_existing_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')\nANSWER = 42\n")
    code = "import sitecustomize; print(sitecustomize.ANSWER)"
    env = {"PYTHONPATH": tmp_path}
    result = run_script(sys.executable, tmp_path / "recording", "-c", code, env=env)
    assert result.stdout == "theirs\n42\n"


def test_python_without_torch_loads_nothing_more(tmp_path):
    code = "import sys; print(sorted({*sys.modules} - {'sitecustomize'}), sys.path)"
    code += "; print('ringside.so' in open('/proc/self/maps').read())"
    recorded = run_script(sys.executable, tmp_path, "-c", code)
    assert recorded.stdout == run(sys.executable, "-c", code).stdout


@pytest.mark.parametrize(("setting", "is_loaded"), [("", "True"), ("off", "False")])
def test_the_probe_can_be_turned_off(setting, is_loaded, tmp_path):
    package = tmp_path / "torch" / "distributed"
    package.mkdir(parents=True)
    (package / "distributed_c10d.py").touch()
    code = "import sys, torch.distributed.distributed_c10d; print('ringside_probe' in sys.modules)"
    env = {"RINGSIDE_TORCH": setting, "PYTHONPATH": tmp_path}
    result = run_script(sys.executable, tmp_path / "recording", "-c", code, env=env)
    assert result.stdout.strip() == is_loaded
