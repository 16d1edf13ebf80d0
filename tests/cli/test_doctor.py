"""`ringside doctor`, and the same checks on a recording."""

import json

import pytest

from support import PLUGIN, report, ringside, run
from tapes import play


def doctor(*arguments, **variables):
    return json.loads(ringside("doctor", "--json", *arguments, env=variables).stdout)


def messages(document, code):
    return [warning["message"] for warning in document["warnings"] if warning["code"] == code]


def test_each_kind_of_variable_is_named_with_its_effect(tmp_path):
    conf = tmp_path / "nccl.conf"
    conf.write_text("# a comment\r\nNCCL_TREE_THRESHOLD=0\r\nNCCL_P2P_DISABLE=0\r\n")
    found = doctor(
        NCCL_CONF_FILE=conf,
        NCCL_P2P_USE_CUDA_MEMCPY=1,
        NCCL_P2P_DISABLE=1,
        NCCL_SOCKET_IFNAMES="eth0",
        NCCL_DEBGU="INFO",
        NCCL_SOCKET_IFNAME="eth0",
        NCCL_FASTRAK_NUM_FLOWS=2,
    )
    [undocumented] = messages(found, "variable-undocumented")
    assert "NCCL_P2P_USE_CUDA_MEMCPY=1" in undocumented and "cudaMemcpyAsync" in undocumented
    [debugging] = messages(found, "variable-debugging")
    assert debugging.startswith("NCCL_P2P_DISABLE=1 ")
    [obsolete] = messages(found, "variable-obsolete")
    assert f"NCCL_TREE_THRESHOLD=0 in {conf}" in obsolete
    guesses = sorted(text.split()[-1] for text in messages(found, "variable-misspelt"))
    assert guesses == ["NCCL_DEBUG?", "NCCL_SOCKET_IFNAME?"]
    assert "FASTRAK" not in json.dumps(found)


def test_defaults_and_the_newest_variables_are_no_cause_for_a_warning():
    found = doctor(
        NCCL_IB_DISABLE=0,
        NCCL_P2P_DISABLE=0,
        NCCL_NVLS_ENABLE=2,
        NCCL_CFT_ENABLE=0,
        NCCL_BUFFSIZE=8388608,
        NCCL_SHM_DISABLE="01",
    )
    warned = [w["message"] for w in found["warnings"] if w["code"].startswith("variable-")]
    assert [message.split()[0] for message in warned] == ["NCCL_SHM_DISABLE=01"]


@pytest.mark.parametrize(
    ("number", "how", "defect"),
    [
        (22105, "by the interposer", "no profiler interface"),
        (22602, "interface v3", "slows jobs down"),
        (22707, "interface v4", "does not tell a plugin its streams"),
        (22809, "interface v5", None),
        (23203, "interface v7", None),
    ],
)
def test_nccl_is_named_with_its_interface_and_defects(tmp_path, number, how, defect):
    source = f"int ncclGetVersion(int *version) {{ *version = {number}; return 0; }}"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libnccl.so.2", input=source)
    found = doctor(LD_LIBRARY_PATH=tmp_path, PATH="/nonexistent")
    [nccl] = [check["message"] for check in found["checks"] if check["subject"] == "NCCL"]
    assert how in nccl and str(tmp_path) in nccl
    defects = " ".join(messages(found, "nccl-defect"))
    assert defect in defects if defect else not defects
    assert messages(found, "no-compiler") and messages(found, "no-pytorch")


def test_an_output_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    [problem] = messages(doctor("-o", tmp_path / "file" / "out"), "output-folder")
    assert str(tmp_path / "file" / "out") in problem
    assert not messages(doctor("-o", tmp_path / "new" / "out"), "output-folder")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_text_lists_each_subject():
    lines = ringside("doctor").stdout.splitlines()
    subjects = {line.split()[0] for line in lines}
    assert {"recorder", "NCCL", "CUPTI", "PyTorch", "compiler", "/dev/shm", "output"} <= subjects


def test_a_report_checks_the_recorded_variables(tmp_path):
    play("healthy", tmp_path)
    assert "NCCL_HOSTID" in messages(report(tmp_path), "variable-undocumented")[0]
    assert not messages(report(tmp_path), "settings-differ")


def test_a_report_names_what_differs_between_ranks(tmp_path):
    job = PLUGIN.parent.parent / "bin" / "ringside-job"
    for rank in range(3):
        variables = {"RANK": rank, "WORLD_SIZE": 3, "NCCL_IB_HCA": "mlx5_0" if rank else "mlx5_1"}
        variables |= {"RINGSIDE_DIR": tmp_path, "NCCL_PROFILER_PLUGIN": PLUGIN}
        run(job, "comms=1", "ops=2", "finalize", env=variables)
    assert messages(report(tmp_path), "settings-differ") == [
        "NCCL_IB_HCA differs between ranks: mlx5_1 on rank 0, mlx5_0 on ranks 1 and 2"
    ]
