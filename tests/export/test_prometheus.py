"""`export --format prometheus`, and contrib/ in a real Prometheus behind a real node exporter."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from generated import generate
from hangs import wait_until
from live_jobs import (
    HOSTILE,
    metrics,
    metrics_text,
    parse_metrics,
    resume,
    scripted,
    started,
    training,
)
from support import RINGSIDE, ROOT, report, ringside, run
from torch_jobs import VERSIONS

CONTRIB = ROOT / "contrib"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
SEARCH_PATH = f"{CACHE}/ringside/monitoring/usr/bin:{os.environ['PATH']}"


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or pytest.skip("run scripts/packages monitoring")


def exporting(folder, file, *options, **more):
    words = ["--format", "prometheus", "--every", 0.2, "-o", file, *options]
    return started(RINGSIDE, "export", folder, *words, **more)


def wait_for(file, series, value):
    wait_until(lambda: file.exists() and parse_metrics(file.read_text()).get(series) == value)


def named(found, name):
    return [int(re.search(r'rank="(\d+)"', key)[1]) for key in found if key.startswith(name + ",")]


def bytes_read(process):
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


def test_the_figures_are_the_reports(tmp_path):
    truth = generate(tmp_path, data=4, steps=20, straggler="gc", restarted="on")
    found, whole = metrics(tmp_path), report(tmp_path)
    worst = whole["stragglers"][0]
    assert found["operations_total"] == sum(rank["ops"] for rank in whole["ranks"])
    assert (found["world_size"], found["attempt"], found["step"]) == (truth["ranks"], 1, 19)
    assert found[
        f'straggler_gain_ratio,rank="{worst["rank"]}",host="node0",cause="host"'
    ] == pytest.approx(worst["gain_pct"] / 100, abs=0.01)
    rows = [row for row in whole["collectives"] if (row["op"], row["attempt"]) == ("all_reduce", 1)]
    seconds = sum(row["total_us"] for row in rows) / 1e6
    bus_bytes = sum(1.5 * row["bytes"] * row["timed_ops"] for row in rows)
    assert found['bus_bandwidth_bytes_per_second,op="all_reduce"'] == pytest.approx(
        bus_bytes / seconds, rel=1e-3
    )


def test_slow_steps_widen_the_window(tmp_path):
    generate(tmp_path, data=4, steps=40, straggler="host", delay_us=5_000_000)
    found = metrics(tmp_path)
    assert found["window_seconds"] == pytest.approx(8 * 5, rel=0.02)
    assert found["steps_per_second"] == pytest.approx(1 / 5, rel=0.02)
    assert len(named(found, "straggler_gain_ratio")) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"data": 16, "tensor": 2, "pipeline": 2, "all_to_all": "on", "straggler": "host"},
        {"data": 64, "tensor": 4, "fault": "absent", "culprits": 20},
    ],
)
def test_series_are_bounded_documented_and_pass_promtool_under_any_name(tmp_path, settings):
    generate(tmp_path / HOSTILE, **settings)
    text = metrics_text(f"{tmp_path / HOSTILE}/")
    run(program("promtool"), "check", "metrics", input=text)
    assert 'ringside_up{recording="a\\"b\\\\??[2J?]0;x???\ufffd字"} 1' in text
    found = parse_metrics(text)
    assert len(found) <= 190 and len(named(found, "culprit")) == min(8, settings.get("culprits", 0))
    manual = (ROOT / "docs" / "live.md").read_text()
    assert all(f"`{series.split(',')[0]}`" in manual for series in found)


def test_a_node_knows_its_own_straggler_and_a_slow_node_communicates_least(tmp_path):
    for pattern in ("constant", "node"):
        folder = tmp_path / pattern
        generate(folder, data=16, steps=12, straggler="host", pattern=pattern)
        slow = report(folder)["stragglers"][0]["rank"]
        nodes = [metrics(*folder.glob(f"node{node}-*")) for node in (slow // 8, 1 - slow // 8)]
        blamed = [named(node, "straggler_gain_ratio") for node in nodes]
        assert blamed == [[slow] if pattern == "constant" else [], []]
        assert nodes[0]['comm_ratio,of="least"'] < nodes[1]['comm_ratio,of="least"'] - 0.2


def test_a_stall_shows_on_a_node_alone_and_outlasts_the_waiters(tmp_path):
    with scripted(tmp_path, "ops=3 hang pause", "ops=3 pause") as ranks:
        assert ranks[0].stdout.readline() == b"paused\n"
        (own,) = tmp_path.glob(f"*-{ranks[0].pid}-*")
        wait_until(lambda: metrics(own)["stall_seconds"] >= 1)
        ranks[0].kill()
        ranks[0].wait()
        stalled_s = metrics(tmp_path)["stall_seconds"]
        wait_until(lambda: metrics(tmp_path)["stall_seconds"] > max(1, stalled_s) + 0.2)
    assert metrics(tmp_path)["stall_seconds"] == 0


def test_counts_stay_exact_while_logs_turn_over_and_only_the_new_is_read(tmp_path):
    folder, file = tmp_path / "job", tmp_path / "job.prom"
    script = "rate=200000 " + "ops=100000 pause " * 3
    with scripted(folder, script, RINGSIDE_DISK="1M") as (job,), exporting(folder, file) as export:
        for count in (100000, 200000, 300000):
            assert job.stdout.readline() == b"paused\n"
            wait_for(file, "operations_total", count)
            assert metrics(folder)["operations_total"] == count
            if count < 300000:
                resume(job)
        assert report(folder)["ranks"][0]["lost_by_cause"]["disk_limit"] > 100000
        before, versions = bytes_read(export), set()
        wait_until(lambda: versions.add(file.stat().st_mtime_ns) or len(versions) > 2)
        assert bytes_read(export) - before < 200_000


def test_the_file_outlasts_a_late_start_restarts_and_errors(tmp_path):
    folder, file = tmp_path / "job", tmp_path / "textfiles" / "job.prom"
    file.parent.mkdir()
    with exporting(folder, file, "--name", "x", umask=0o077, stderr=subprocess.PIPE) as export:
        wait_for(file, "up", 0)
        assert file.stat().st_mode & 0o777 == 0o644 and 'recording="x"' in file.read_text()
        for attempt in range(2):
            with scripted(folder, "ops=5 pause"):
                wait_for(file, "operations_total", 5 * (attempt + 1))
                wait_for(file, "attempt", attempt)
            wait_for(file, 'ranks,state="failed"', 1)
        folder.rename(tmp_path / "earlier")
        wait_for(file, "up", 0)
        file.parent.rename(tmp_path / "away")
        assert any(b"cannot write" in line for line in export.stderr)
        file.parent.mkdir()
        with scripted(folder, "ops=1 pause"):
            wait_for(file, "operations_total", 11)
        export.send_signal(signal.SIGTERM)
        assert export.wait() == 0 and not list(file.parent.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--format prometheus -o -", "no recording here"),
        ("--format prometheus -o - --steps 3", "--steps does not apply"),
        ("--format prometheus -o - --every soon", "--every takes seconds"),
        ("--format prometheus -o no/x.prom --every 1", "create its folder"),
        ("--format csv -o - --every 1", "only to prometheus"),
    ],
)
def test_mistakes_are_named(tmp_path, options, cause):
    assert cause in ringside("export", ".", *options.split(), cwd=tmp_path, status=2).stderr


def test_the_rules_pass_their_unit_tests():
    run(program("promtool"), "check", "rules", "--lint-fatal", CONTRIB / "alerts.yml")
    run(program("promtool"), "test", "rules", CONTRIB / "alerts_test.yml")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@contextmanager
def monitoring(folder, rules):
    """Serves the folder's text files, and gives a function that asks Prometheus for series."""
    node, server = free_address(), free_address()
    (folder / "rules.yml").write_text(rules)
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [node]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(settings))
    collectors = ["--collector.disable-defaults", "--collector.textfile"]
    commands = [
        [
            program("prometheus-node-exporter"),
            f"--web.listen-address={node}",
            *collectors,
            f"--collector.textfile.directory={folder}",
        ],
        [
            program("prometheus"),
            f"--web.listen-address={server}",
            "--storage.tsdb.path=data",
            "--config.file=prometheus.yml",
        ],
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{server}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with direct.open(url) as reply:
                return [series["metric"] for series in json.load(reply)["data"]["result"]]
        except OSError:  # it is still starting
            return []

    with ExitStack() as stack:
        for command in commands:
            stack.enter_context(started(*command, "--log.level=warn", cwd=folder))
        yield query


def dashboard_queries():
    panels = json.loads((CONTRIB / "grafana-dashboard.json").read_text())["panels"]
    return [(panel["title"], target["expr"]) for panel in panels for target in panel["targets"]]


@pytest.mark.parametrize("launcher", VERSIONS[:1], indirect=True)
def test_a_real_prometheus_tells_real_jobs_apart_and_fills_the_dashboard(launcher, tmp_path):
    rules = (CONTRIB / "alerts.yml").read_text()
    hasty = rules.replace("seconds > 120", "seconds > 4").replace("for: 5m", "for: 3s")
    names = ["healthy", "slow", "hung"]
    with ExitStack() as stack:
        query = stack.enter_context(monitoring(tmp_path, hasty))
        stack.enter_context(training(launcher, tmp_path, *names))
        for name in names:
            stack.enter_context(exporting(tmp_path / name, tmp_path / f"{name}.prom"))

        def firing():
            alerts = query('ALERTS{alertstate="firing"}')
            return {(alert["alertname"], alert["recording"], alert.get("rank")) for alert in alerts}

        expected = {("RingsideStall", "hung", None), ("RingsideStraggler", "slow", "2")}
        wait_until(lambda: firing() == expected)
        wait_until(lambda: query('ringside_step{recording="healthy"} > 5'))
        assert not query("max_over_time(node_textfile_scrape_error[1m]) > 0")
        for title, expression in dashboard_queries():
            name = {"Culprits": "hung", "Stragglers": "slow"}.get(title, "healthy")
            filled = expression.replace("$recording", name).replace("$__rate_interval", "1m")
            assert query(filled), title
        assert re.search(
            r"^2 .* data loader .* culprit", ringside("top", tmp_path / "hung").stdout, re.M
        )
