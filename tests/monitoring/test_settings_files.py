"""What is rendered for Prometheus and Grafana."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from qual.errors import InputError
from rackwright.lab.stand_ins.grafana import load_dashboards
from rackwright.monitoring.dashboards import NAMES, dashboard
from rackwright.monitoring.grafana import grafana_files
from rackwright.monitoring.prometheus import prometheus_files, replicas_that_stay
from rackwright.monitoring.reach import has_tried, unreached
from rackwright.monitoring.rules import rule_groups
from rackwright.monitoring.settings import MonitoringSettings, read_settings
from tests.monitoring.queries import panel_queries, variable_queries

ROLES = Path(__file__).parents[2] / "roles"
FRONTS = {"n1": ("n1.invalid", 7444), "n2": ("::1", 8000)}


def defaults(role):
    return yaml.safe_load((ROLES / role / "defaults/main.yml").read_text())


def settings(**changes):
    known = {
        name: value
        for name, value in defaults("monitoring").items()
        if name in MonitoringSettings.model_fields
    }
    return read_settings(known | changes)


def render(control="control", models=("a", "b"), **changes):
    replicas = [
        {"model": name, "engine": "vllm", "slot": slot, "gpus": [slot]} for slot, name in enumerate(models)
    ]
    without_cards = {"model": "c", "engine": "vllm", "slot": 3, "gpus": []}
    nodes = {
        "n1": {"replicas": replicas, "disabled_gpus": []},
        "n2": {"replicas": [replicas[0], without_cards], "disabled_gpus": [3]},
    }
    return prometheus_files({"control": control, "nodes": nodes}, FRONTS, {("n2", 3)}, settings(**changes))


def jobs(files):
    return {job["job_name"]: job for job in yaml.safe_load(files["prometheus.yml"])["scrape_configs"]}


def promtool(*arguments):
    result = subprocess.run(["promtool", "check", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("has_nodes", [True, False])
def test_promtool_accepts_the_files(tmp_path, real_programs, has_nodes):
    files = render() if has_nodes else prometheus_files({"control": "c", "nodes": {}}, {}, (), settings())
    (tmp_path / "local").mkdir()
    for name in ("ca.pem", "local/monitor-prometheus.pem", "local/monitor-prometheus.key"):
        (tmp_path / name).touch()
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("/etc/rackwright/controller", str(tmp_path)))
    promtool("config", tmp_path / "prometheus.yml")


def test_every_node_and_every_replica_is_a_target():
    files = render()
    assert jobs(files)["agent"]["static_configs"] == [
        {"targets": ["n1.invalid:7444"], "labels": {"node": "n1"}},
        {"targets": ["[::1]:8000"], "labels": {"node": "n2"}},
    ]
    labels = [each["labels"] for each in json.loads(files["replicas.json"])]
    assert [(each["node"], each["__metrics_path__"], each.get("degraded")) for each in labels] == [
        ("n1", "/metrics/model/0", None),
        ("n1", "/metrics/model/1", None),
        ("n2", "/metrics/model/0", None),
        ("n2", "/metrics/model/3", "true"),
    ]
    assert [each["__param_model"] for each in labels] == ["a", "b", "a", "c"]


def test_nothing_is_scraped_twice_or_in_vain():
    assert {"control-host", "grafana"} <= set(jobs(render()))
    assert not {"control-host", "grafana"} & set(jobs(render(control="n1", monitoring_grafana_enabled=False)))


def test_during_a_change_only_the_replicas_on_both_sides_of_it_are_watched():
    before, after = render()["replicas.json"], render(models=("a", "other", "new"))["replicas.json"]
    assert [each["labels"]["model"] for each in json.loads(replicas_that_stay(before, after))] == [
        "a",
        "a",
        "c",
    ]
    assert replicas_that_stay(before, before) == before
    assert json.loads(replicas_that_stay("damaged", after)) == []


def test_the_run_names_those_of_its_nodes_that_prometheus_cannot_reach():
    healths = {"n1": "up", "n2": "down", "n3": "down", "n4": "unknown"}
    targets = [
        {"scrapePool": "agent", "labels": {"node": name}, "health": health, "lastError": "no such host"}
        for name, health in healths.items()
    ]
    answer = {"data": {"activeTargets": targets}}
    assert [has_tried(answer, [name]) for name in ("n1", "n2", "n4", "new")] == [True, True, False, False]
    assert not has_tried({}, ["n1"])
    (complaint,) = unreached(answer, ["n1", "n2"])
    assert complaint.startswith("n2 is not watched: no such host.")


def test_the_ports_of_other_roles_have_their_defaults():
    assert settings().power_controller_port == defaults("power_controller")["power_controller_port"]
    assert settings().gateway_metrics_port == defaults("gateway")["gateway_metrics_port"]


@pytest.mark.parametrize(
    "change",
    [
        {"monitoring_interval_seconds": 300},
        {"monitoring_interval_seconds": "15s"},
        {"monitoring_retention_days": 0},
        {"monitoring_retention_gib": 0},
        {"monitoring_grafana_port": 80},
        {"monitoring_grafana_port": 9100},
        {"monitoring_alertmanager_port": 9490},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))} is"):
        settings(**change)


def test_every_query_is_valid_and_none_makes_up_a_value(tmp_path, real_programs):
    queries = [
        query
        for board in map(dashboard, NAMES)
        for _, query in panel_queries(board, dict.fromkeys(variable_queries(board), "x"))
    ]
    assert not [query for query in queries if re.search(r"vector\(|absent|DCGM_FI_PROF|[Hh]ostname", query)]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "queries", "rules": rules}]}))
    promtool("rules", tmp_path / "rules.yml")


def test_the_rules_and_dashboards_read_only_what_the_agent_and_the_controller_export():
    """The lab shows that of most. These sources also have what it lacks: ECC, meters, a UPS and llama.cpp."""
    sources = ("health/metrics.py", "power/controller/metrics.py", "lab/stand_ins/llama_server.py")
    words = set(
        re.findall(r"\w+", "".join((ROLES.parent / "rackwright" / each).read_text() for each in sources))
    )
    text = json.dumps([rule_groups(), *map(dashboard, NAMES)])
    for name in set(re.findall(r"(?:rackwright_(?!gateway)|llamacpp:)(\w+)", text)):
        assert words & {name, name.partition("_")[2], name.removesuffix("_total")}, name


@pytest.mark.parametrize("name", NAMES)
def test_panels_fit_the_grid_and_do_not_overlap(name):
    cells = [
        cell
        for at in (panel["gridPos"] for panel in dashboard(name)["panels"])
        for cell in itertools.product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) < 24


def test_grafanas_stand_in_takes_our_provisioning_and_refuses_a_broken_one(tmp_path):
    for name, text in grafana_files(3400, 9490, 15).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("/etc/rackwright/grafana", str(tmp_path)))
    assert len(load_dashboards(tmp_path / "provisioning")) == len(NAMES)
    (tmp_path / "provisioning/datasources/rackwright.yaml").unlink()
    with pytest.raises(ValueError, match="datasource was not found"):
        load_dashboards(tmp_path / "provisioning")
