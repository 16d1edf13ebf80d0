"""`ringside env`, and the variables that it shares with `run`."""

import os
import random
import shutil

import pytest

from support import BUILD, PLUGIN, RINGSIDE, ROOT, ringside, run


def variables(*words, program=RINGSIDE, **options):
    """What a shell holds after evaluating the output."""
    script = 'eval "$("$0" env "$@")" && env -0'
    entries = run("sh", "-c", script, program, *words, **options).stdout.split("\0")
    return dict(e.split("=", 1) for e in entries if e.startswith(("RINGSIDE_", "NCCL_")))


def test_options_become_variables_and_nothing_is_created(tmp_path):
    words = ["-o", "out", "--net", "--kernel-events", "off", "--memory", "1M", "--disk", "2g"]
    assert variables(*words, cwd=tmp_path) == {
        "RINGSIDE_DIR": str(tmp_path / "out"),
        "NCCL_PROFILER_PLUGIN": str(PLUGIN),
        "RINGSIDE_NET": "1",
        "RINGSIDE_KERNEL_EVENTS": "off",
        "RINGSIDE_MEMORY": "1M",
        "RINGSIDE_DISK": "2g",
    }
    assert not any(tmp_path.iterdir())


def test_any_folder_name_survives_eval(tmp_path):
    chance = random.Random(2)
    for _ in range(40):
        name = "/" + "".join(chance.choices("a '\"\\$`;*~#!(\n\té", k=chance.randint(1, 8)))
        assert variables("-o", name, cwd=tmp_path)["RINGSIDE_DIR"] == name


def test_the_option_overrides_the_variable():
    env = {"RINGSIDE_DIR": "/set"}
    assert variables(env=env)["RINGSIDE_DIR"] == "/set"
    assert variables("-o", "/given", env=env)["RINGSIDE_DIR"] == "/given"


@pytest.mark.parametrize(
    ("earlier", "following"),
    [
        ("/opt/libother.so", "/opt/libother.so"),
        ("inspector", "inspector"),
        ("/old/libnccl-profiler-ringside.so", None),
        ("ringside", None),
        ("none", None),
    ],
)
def test_an_earlier_plugin_comes_next(earlier, following):
    found = variables(env={"NCCL_PROFILER_PLUGIN": earlier})
    assert found["NCCL_PROFILER_PLUGIN"] == str(PLUGIN)
    assert found.get("RINGSIDE_NEXT_PLUGIN") == following


def test_the_tasks_of_a_slurm_step_agree_on_a_folder(tmp_path):
    def folder(task, tasks):
        env = {"SLURM_JOB_ID": 71, "SLURM_STEP_ID": 3, "SLURM_PROCID": task}
        return variables(env=env | {"SLURM_STEP_NUM_TASKS": tasks}, cwd=tmp_path)["RINGSIDE_DIR"]

    assert folder(0, 2) == folder(1, 2) == str(tmp_path / "ringside-slurm-71.3")
    assert folder(0, 1) != folder(0, 1), "jobs started in turn from an interactive step"


def test_an_installed_copy_finds_its_library_through_a_link(tmp_path):
    run(
        "make",
        "-C",
        ROOT,
        "-o",
        "all",
        "install",
        f"BUILD={BUILD}",
        f"DESTDIR={tmp_path}",
        "PREFIX=/p",
    )
    os.symlink(tmp_path / "p/bin/ringside", tmp_path / "link")
    library = variables(program=tmp_path / "link")["NCCL_PROFILER_PLUGIN"]
    assert library == str(tmp_path / "p/lib" / PLUGIN.name)


def test_without_the_library_env_fails_and_run_goes_on(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(RINGSIDE, tmp_path / "bin")
    assert PLUGIN.name in run(alone, "env", status=2).stderr
    assert PLUGIN.name in run(alone, "run", "sh", "-c", "exit 7", status=7).stderr


def test_run_sets_the_same_variables(tmp_path):
    words = ["-o", tmp_path, "--net", "--disk", "1M"]
    lines = ringside("run", *words, "--", "env").stdout.splitlines()
    assert {f"{name}={value}" for name, value in variables(*words).items()} <= set(lines)
