"""Every rule under `promtool test rules`. Each look at a scene checks all the alerts."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from rackwright.monitoring.rules import rule_groups
from tests.monitoring import card_scenes, node_scenes, site_scenes
from tests.monitoring.scenes import HEALTHY, up

SCENES = card_scenes.SCENES | node_scenes.SCENES | site_scenes.SCENES
GROUPS = rule_groups()["groups"]
EVERY_RULE = [rule for group in GROUPS for rule in group["rules"]]
RULES = {rule["alert"]: rule for rule in EVERY_RULE if "alert" in rule}
HEARTBEAT = ("Heartbeat", {}, "Monitoring works.")


def values(stretches, minutes):
    """In promtool's notation. A series that ends gets a stale mark, as after a failed scrape."""
    starts = sorted(start for start in stretches if start <= minutes)
    words = []
    for start, end in zip(starts, [*starts[1:], minutes + 1], strict=True):
        value, length = stretches[start], end - start
        if value is None:
            words += ["stale"] + ["_"] * (length - 1)
        else:
            words.append(f"{value if isinstance(value, str) else f'{value}+0'}x{length - 1}")
    return " ".join(words)


def firing_at(scene, minute):
    stopped = any(start <= minute for start in scene.changes.get(up("prometheus"), ()))
    return scene.firing[minute] + ([] if stopped else [HEARTBEAT])


def expected_alert(name, labels, summary):
    action = re.sub(
        r"\{\{ \$labels\.(\w+) \}\}", lambda at: labels[at[1]], RULES[name]["annotations"]["action"]
    )
    return {
        "exp_labels": labels | RULES[name]["labels"],
        "exp_annotations": {"summary": summary, "action": action},
    }


@functools.cache
def words_of(query):
    return set(re.findall(r"[\w:]+", query))


def reads(rule, names):
    return not words_of(rule["expr"]).isdisjoint(names)


def rules_in_play(scene):
    """An alert that reads nothing that the scene changes is as on the healthy site, so it is left out."""
    changed = {series.partition("{")[0] for series in scene.changes or HEALTHY}
    records = [rule for rule in EVERY_RULE if "record" in rule]
    for _ in records:
        changed |= {rule["record"] for rule in records if reads(rule, changed)}
    wanted = [rule for rule in RULES.values() if reads(rule, changed)]
    for _ in records:
        wanted += [
            each
            for each in records
            if each not in wanted and any(reads(rule, [each["record"]]) for rule in wanted)
        ]
    return wanted


def promtool_test(scene, names):
    series = {name: {0: HEALTHY.get(name)} | scene.changes.get(name, {}) for name in HEALTHY | scene.changes}
    return {
        "interval": "1m",
        "input_series": [
            {"series": name, "values": values(each, max(scene.firing))} for name, each in series.items()
        ],
        "alert_rule_test": [
            {
                "eval_time": f"{minute}m",
                "alertname": name,
                "exp_alerts": [expected_alert(*each) for each in firing_at(scene, minute) if each[0] == name],
            }
            for minute in scene.firing
            for name in names
        ],
    }


def dump(path, document):
    path.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))


@pytest.mark.slow
@pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)
def test_scene(scene, tmp_path, real_programs):
    rules = rules_in_play(scene)
    names = [rule["alert"] for rule in rules if "alert" in rule]
    assert {name for expected in scene.firing.values() for name, *_ in expected} <= set(names)
    groups = [group | {"rules": [rule for rule in group["rules"] if rule in rules]} for group in GROUPS]
    order, tests = [group["name"] for group in groups], [promtool_test(scene, names)]
    dump(tmp_path / "rules.yml", {"groups": groups})
    dump(tmp_path / "test.yml", {"rule_files": ["rules.yml"], "group_eval_order": order, "tests": tests})
    command, frugal = (
        ["promtool", "test", "rules", "test.yml"],
        os.environ | {"GOGC": "400", "GOMAXPROCS": "1"},
    )
    result = subprocess.run(command, cwd=tmp_path, env=frugal, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_seen_firing_and_not_firing():
    looks = [
        {name for name, *_ in firing_at(scene, minute)}
        for scene in SCENES.values()
        for minute in scene.firing
    ]
    assert set.union(*looks) == set(RULES)
    assert set.intersection(*looks) == set()


def test_the_healthy_site_puts_every_rule_in_play():
    assert len(rules_in_play(SCENES["a healthy site"])) == len(EVERY_RULE)


def test_the_manual_lists_every_alert():
    manual = (Path(__file__).parents[2] / "docs/reference/monitoring.md").read_text()
    assert [name for name in RULES if f"`{name}`" not in manual] == []
