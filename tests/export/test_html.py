"""`report --html`: the file, the bounds on its data, and the page in a real browser."""

import json
import os
import shutil
import sys
import tarfile
from datetime import datetime, timezone

import pytest

from generated import generate
from pages import Viewer, chromium, data_of, write_page
from support import BUILD, DATA, PLUGIN, ROOT, report, ringside
from tapes import play, rows_of
from torch_jobs import VERSIONS, Launcher, python_with

ODD = b"""</script><img src=x onerror=alert(1)>"'&amp;\\\xe2\x80\xae\xff"""
ODD_AS_SHOWN = """</script><img src=x onerror=alert(1)>"'&amp;\\[U+202E]\ufffd"""


@pytest.fixture(scope="module")
def tab():
    with chromium() as context:
        yield Viewer(context)


@pytest.fixture
def viewer(tab):
    tab.troubles.clear()
    yield tab
    assert tab.troubles == []


@pytest.fixture
def file(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Real NCCL, in which rank 2 sleeps 150 ms before each step."""
    folder = tmp_path_factory.mktemp("slow")
    play("slow-host", folder)
    return folder


def milliseconds(text):
    number, unit = text.split()[:2]
    return float(number) * {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}[unit]


def test_a_healthy_job_shows_every_chart_in_both_themes_and_on_a_phone(viewer, file):
    found = report(DATA / "cupti/ddp")
    viewer.open(write_page(file, DATA / "cupti/ddp"), width=360, scheme="dark")
    assert found["findings"][0] in " ".join(viewer.text("#findings").split())
    assert viewer.page.is_hidden("#hang") and not viewer.page.query_selector(".empty")
    assert viewer.page.evaluate("document.documentElement.scrollWidth") <= 360
    viewer.page.focus("#warnings summary")
    viewer.press("Enter")
    assert found["warnings"][0]["message"] in viewer.text("#warnings")

    for theme in "dark", "light":
        assert viewer.page.get_attribute("html", "data-theme") == theme
        assert viewer.share_in("#timeline", "transfer") > 0.02
        viewer.page.click("#theme")
    viewer.tab_to("#overlap")
    bar, rank = viewer.press("ArrowDown"), found["ranks"][1]
    assert milliseconds(bar["hidden behind compute"]) == pytest.approx(
        rank["overlap_us"] / 1e3, 0.01
    )
    assert milliseconds(bar["exposed communication"]) == pytest.approx(
        rank["exposed_us"] / 1e3, 0.01
    )
    viewer.tab_to("#bandwidth")
    point = viewer.press(*["ArrowRight"] * 8)
    largest = max(row["bytes"] for row in found["collectives"])
    assert float(point["with waiting"].split()[0]) in [
        pytest.approx(row["busbw_gbs"], 0.01)
        for row in found["collectives"]
        if row["bytes"] == largest
    ]


def test_a_slow_rank_leads_the_page_and_lights_its_row(viewer, slow, file):
    viewer.open(write_page(file, slow))
    assert viewer.text(".lead").startswith("Rank 2 reaches all_reduce")
    assert "ringside run --gpu" in viewer.text("#overlap .empty")
    late, victim = viewer.point("#heat", 0.5, 0.52), viewer.point("#heat", 0.5, 0.1)
    assert late["title"].startswith("Rank 2, step") and victim["title"].startswith("Rank 0, step")
    assert milliseconds(late["lateness"]) == pytest.approx(150, 0.15)
    assert milliseconds(victim["lateness"]) < 15 < 120 < milliseconds(victim["waiting"])
    assert viewer.share_in("#timeline", "waiting") > 0.1

    before = viewer.text("#view")
    assert viewer.tab_to("#heat")["title"] == "Rank 2, step 0"
    assert viewer.press("ArrowRight", "ArrowRight", "ArrowUp", "Enter")["title"] == "Rank 1, step 2"
    assert viewer.text("#view") != before
    assert viewer.point("#timeline", 0.4, 0.27)["waiting"].endswith(" ms for rank 2")
    viewer.page.click("[data-layer=wait]")
    assert viewer.text("#heat h2") == "Waiting by rank and step"


def test_the_timeline_zooms_and_pans_by_mouse_and_by_keys(viewer, slow, file):
    def view():
        width, start = viewer.text("#view").split(" from ")
        return milliseconds(width), milliseconds(start)

    viewer.open(write_page(file, slow))
    width, _ = view()
    viewer.point("#timeline", 0.5, 0.5)
    viewer.page.keyboard.down("Control")
    viewer.page.mouse.wheel(0, -120)
    viewer.page.keyboard.up("Control")
    viewer.settle()
    zoomed, start = view()
    assert zoomed < 0.7 * width
    viewer.page.mouse.down()
    viewer.point("#timeline", 0.75, 0.5)
    viewer.page.mouse.up()
    assert view() == (zoomed, pytest.approx(start - zoomed / 4, abs=zoomed / 20))
    viewer.press("+")
    assert view()[0] == pytest.approx(zoomed / 2, 0.01)
    viewer.press("0")
    assert view() == (pytest.approx(data_of(file)["job"]["duration"] / 1e6, 0.01), 0)


def test_the_keyboard_reaches_operations_whose_times_are_exact(viewer, slow, file):
    viewer.open(write_page(file, slow))
    tips = [viewer.tab_to("#timeline"), *map(viewer.press, ["ArrowRight", "ArrowUp", "ArrowLeft"])]
    assert [tip["rank"][0] for tip in tips] == ["2", "2", "1", "1"]
    assert len({tip["clock"] for tip in tips}) == 4
    starts = {(row["rank"], f"{row['op']} #{row['seq']}"): row["start_ns"] for row in rows_of(slow)}
    for tip in tips:
        seconds, ns = divmod(starts[int(tip["rank"][0]), tip["title"]], 10**9)
        assert tip["clock"] == f"{datetime.fromtimestamp(seconds, timezone.utc):%F %T}.{ns:09} UTC"
    assert viewer.press("Escape") == {}


def test_a_hung_job_shows_who_waits_for_whom(viewer, tmp_path, file):
    play("hang-cascade", tmp_path / "job")
    viewer.open(write_page(file, tmp_path / "job"))
    assert viewer.text(".badge") == "Verdict: absent" and viewer.text(".lead").startswith("Rank 3")
    boxes = data_of(file)["waits"]
    arrows = {(box["ranks"], boxes[to]["ranks"]) for box in boxes for to in box["awaits"]}
    assert arrows == {("rank 2", "rank 3"), ("rank 1", "rank 3"), ("rank 0", "rank 2")}
    assert viewer.page.locator("#waits .head").count() == len(arrows)
    assert viewer.text(".tier:first-child .culprit").startswith("▸ Rank 3")
    viewer.page.focus(".tier:nth-child(3) .box")
    assert viewer.tip()["evidence"].endswith("for rank 2")
    assert viewer.share_in("#timeline", "open") > 0.01


def test_hostile_names_are_shown_as_text(viewer, tmp_path, file):
    fake, odd = BUILD / "lib/libfake-cupti.so", os.fsdecode(ODD)
    folder = tmp_path / odd.replace("/", "")
    env = {"FAKE_CUPTI": fake, "RINGSIDE_CUPTI": fake, "NCCL_PROFILER_PLUGIN": PLUGIN}
    env |= {"ODD": odd, "NCCL_HOSTID": odd}
    ringside(
        "run", "-o", folder, "--gpu", "--", sys.executable, ROOT / "tests/odd_names.py", env=env
    )
    viewer.open(write_page(file, folder))
    assert viewer.text("h1") == ODD_AS_SHOWN.replace("/", "")
    for part in "#findings", "#waits", "#evidence":
        assert "group" + ODD_AS_SHOWN in viewer.text(part)
    viewer.tab_to("#timeline")
    tips = [viewer.press(key) for key in ["ArrowUp"] * 3 + ["ArrowDown"] * 3]
    shown = "\n".join(value for tip in tips for value in tip.values())
    for name in "group", "site", "range", "kernel", " on ":
        assert name + ODD_AS_SHOWN in shown
    assert viewer.page.locator("img").count() == 0 and viewer.page.locator("script").count() == 2


def test_the_policy_lets_nothing_be_fetched(viewer, slow, file):
    viewer.open(write_page(file, slow))
    blocked = viewer.page.evaluate("""new Promise((done) => {
        addEventListener('securitypolicyviolation', (event) => done(event.effectiveDirective));
        fetch('data:,').catch(() => {});
    })""")
    viewer.settle()
    viewer.troubles.clear()
    assert blocked == "connect-src"


@pytest.mark.parametrize("path", ["kineto/slow-host", "kineto/gloo", "inspector", "nccl_log"])
def test_other_tools_files_make_a_page(viewer, path, file):
    viewer.open(write_page(file, DATA / path))
    assert all(
        finding[:40] in viewer.text("#findings") for finding in report(DATA / path)["findings"]
    )
    assert "4 ranks" in viewer.text("#facts")
    for section in "#heat", "#timeline", "#bandwidth", "#overlap":
        if viewer.page.is_visible(f"{section} canvas"):
            assert viewer.tab_to(section)["title"]
        else:
            assert "ringside run" in viewer.text(f"{section} .empty")


def test_flight_recorder_dumps_show_their_hang(viewer, tmp_path, file):
    with tarfile.open(DATA / "flight-recorder/dumps.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    viewer.open(write_page(file, tmp_path / "nccl/hang-missing"))
    assert viewer.text(".culprit").startswith("▸ Rank 2")
    assert viewer.share_in("#timeline", "open") > 0.003
    assert {"called", "call to end"} < set(viewer.tab_to("#timeline"))


def test_a_large_job_is_aggregated_and_its_culprit_stands_alone(viewer, tmp_path, file):
    shape = {"tensor": 2, "data": 100, "steps": 230, "microbatches": 1, "layers": 1}
    generate(tmp_path / "job", **shape, straggler="loader", pattern="intermittent")
    (straggler,) = report(tmp_path / "job")["stragglers"]
    data = data_of(write_page(file, tmp_path / "job"))
    assert file.stat().st_size < 5e6 and len(data["bands"]) <= 66
    (row,) = (i for i, band in enumerate(data["bands"]) if band["mark"])
    assert data["bands"][row]["first"] == data["bands"][row]["last"] == straggler["rank"]
    lit = {
        (cell[1], column["first"] + cell[2])
        for cells in data["heat"]["late"]
        for cell, column in zip(cells, data["heat"]["columns"])
        if cell and cell[0] > 10e6
    }
    assert lit <= {(straggler["rank"], step) for step in straggler["steps"]}
    assert {step // 2 for _, step in lit} == {step // 2 for step in straggler["steps"]}

    viewer.open(file)
    assert "Single operations are kept from" in viewer.text("#timeline > .note")
    assert viewer.tab_to("#timeline")["rank"].startswith(f"{straggler['rank']} on")
    viewer.press("Escape", "0")
    assert viewer.press("ArrowRight")["transfer"].endswith("%")


@pytest.mark.parametrize("fault", ["absent", "deadlock", "size-mismatch", "died-inside", "link"])
def test_the_picture_of_a_large_hang_is_small_and_leaves_nobody_out(fault, tmp_path, file):
    generate(tmp_path / "job", tensor=4, pipeline=4, data=4, microbatches=1, fault=fault)
    answer = json.loads(ringside("diagnose", tmp_path / "job", "--json", status=1).stdout)
    boxes = data_of(write_page(file, tmp_path / "job"))["waits"]
    waiters = {
        rank for item in answer["evidence"] if item["kind"] == "wait" for rank in item["ranks"]
    }
    assert len(boxes) <= 15
    assert sum(box["count"] for box in boxes if box["isCulprit"]) == len(answer["culprits"])
    assert sum(box["count"] for box in boxes) >= len(waiters | set(answer["culprits"]))


def test_a_window_narrows_the_charts_and_not_the_verdict(tmp_path, file):
    generate(tmp_path / "job", data=4, steps=12, fault="absent", restarted="on")
    whole = data_of(write_page(file, tmp_path / "job"))
    data = data_of(write_page(file, tmp_path / "job", "--steps", "1-2", "--ranks", "1,3"))
    assert data["diagnosis"] == whole["diagnosis"] and data["diagnosis"]["verdict"] == "absent"
    assert [band["first"] for band in data["bands"]] == [1, 3]
    assert [column["first"] for column in data["heat"]["columns"]] == [1, 2]
    assert data["job"]["window"] == "--steps 1-2 --ranks 1,3"
    first = data_of(write_page(file, tmp_path / "job", "--attempt", "0"))
    assert (first["job"]["attempt"], first["diagnosis"]["verdict"]) == (0, "died")


def test_no_input_is_ever_overwritten(slow, tmp_path):
    shutil.copytree(slow, tmp_path / "job")
    shutil.copy(DATA / "kineto/gloo/rank0.json.gz", tmp_path / "trace.html")
    inner = max(
        (path for path in (tmp_path / "job").rglob("*") if path.is_file()), key=os.path.getsize
    )
    (tmp_path / "link.html").symlink_to(inner)
    for path, target in ("job", inner), ("job", "link.html"), ("trace.html", "trace.html"):
        before = (tmp_path / target).read_bytes()
        result = ringside("report", path, "--html", target, cwd=tmp_path, status=2)
        assert "give --html another name" in result.stderr
        assert (tmp_path / target).read_bytes() == before


def test_the_page_goes_to_a_file_or_a_pipe_and_beside_json(slow, tmp_path, file):
    file.write_text("an older one")
    assert json.loads(ringside("report", slow, "--html", file, "--json").stdout) == report(slow)
    assert ringside("report", slow, "--html", "-").stdout == file.read_text()
    assert (
        "give --html a file" in ringside("report", slow, "--html", "-", "--json", status=2).stderr
    )
    missing = ringside("report", slow, "--html", tmp_path / "no/page.html", status=2)
    assert "create its folder first" in missing.stderr


def test_the_page_opens_with_where_the_time_went(viewer, tmp_path, file):
    shape = {"tensor": 1, "pipeline": 1, "data": 4, "steps": 20}
    generate(tmp_path / "job", **shape, straggler="gpu", pattern="later", slowdown_pct=100)
    viewer.open(write_page(file, tmp_path / "job"))
    assert viewer.text(".badge") == "Lost time"
    assert viewer.text("#losses .fault").split()[::2] == ["slowdown", "10"]
    assert viewer.text("#losses .legend").startswith("compute")
    assert viewer.point("#steps", 0.56, 0.7)["sets in"] == "slowdown"


def test_the_flame_graph_marks_what_only_the_late_rank_did(viewer, file, tmp_path):
    with Launcher(python_with(VERSIONS[0]), tmp_path) as launcher:
        job = launcher.run("failing_jobs:slow", tmp_path / "job", "checkpoint")
    viewer.open(write_page(file, job.recording))
    assert "write_checkpoint" in viewer.text("#losses")
    assert viewer.share_in("#flames", "waiting") > 0.1
    tips = [viewer.tab_to("#flames")] + [viewer.press("ArrowRight") for _ in range(12)]
    tip = next(tip for tip in tips if tip["title"].startswith("write_checkpoint"))
    assert tip["elsewhere"] == "none"
    assert milliseconds(tip["where it struck"]) > 3000
