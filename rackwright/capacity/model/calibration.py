"""Each node's replica, calibrated to what the site itself has measured."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from qual.errors import InputError
from qual.report import Report
from qual.reports.files import read_report
from qual.words import printable
from rackwright.bench.storage import read_result
from rackwright.capacity.model.build import Setup, replica_of, setup_for
from rackwright.capacity.model.deployment import Serving
from rackwright.capacity.model.observations import observations
from rackwright.capacity.model.replica import Basis, Replica
from rackwright.capacity.model.site_basis import with_basis
from rackwright.capacity.model.site_draws import stretched, with_draws
from rackwright.capacity.model.site_qualification import not_qualified, qualified, unusable_because
from rackwright.capacity.model.site_times import with_times
from rackwright.capacity.model.timeline import Observed
from rackwright.capacity.model.timing import Times
from rackwright.site.model import Site
from rackwright.words import listing

_UNSEEN = Basis(
    "Cards in bench",
    "assumed",
    "A run has no readings of the cards. They are taken to be real, of this kind, and at their ceiling.",
)


def replicas_for(
    site: Site, serving: Serving | None = None, reports: Path | None = None, bench: Sequence[Path] = ()
) -> dict[str, Replica]:
    """`reports` holds NODE/report.json. `bench` names stored runs, which outrank qualification."""
    setups = {}
    for name, node in site.nodes.items():
        try:
            setups[name] = setup_for(node, serving or Serving())
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if reports is None:
        replicas = {name: replica_of(setup) for name, setup in setups.items()}
    else:
        found = _read_reports(reports, list(setups))
        replicas = {name: _with_report(setup, found.get(name)) for name, setup in setups.items()}
    return _with_bench(site, replicas, bench) if bench else replicas


def _read_reports(folder: Path, names: Sequence[str]) -> dict[str, Report]:
    paths = {name: folder / name / "report.json" for name in names}
    try:
        found = {name: read_report(path) for name, path in paths.items() if path.exists()}
    except InputError as error:
        raise InputError(printable(str(error))) from None
    except OSError as error:
        raise InputError(printable(f"{folder}: {error.strerror}. Give a folder that you can read.")) from None
    if not found:
        raise InputError(
            f"{printable(str(folder))}: it has no NODE/report.json for any of {listing(names, most=3)}. "
            "Give the reports folder that site.yml wrote."
        )
    return found


def _with_report(setup: Setup, report: Report | None) -> Replica:
    if report is None:
        return not_qualified(setup, "the node has none")
    why = unusable_because(report, setup)
    return not_qualified(setup, why) if why else qualified(setup, report)


def _with_bench(site: Site, replicas: Mapping[str, Replica], paths: Sequence[Path]) -> dict[str, Replica]:
    """Nodes with the same model on the same cards pool their runs, and share the result."""
    runs: dict[str, list[tuple[str, Observed]]] = defaultdict(list)
    models: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        points = read_result(path).points
        try:
            seen = [each for point in points for each in observations(point, site, replicas)]
            _check(seen)
        except InputError as error:
            raise InputError(printable(f"{path}: {error}")) from None
        for name, observed in seen:
            runs[replicas[name].name].append((name, observed))
            models[replicas[name].name].add(printable(points[0].model))
    calibrated = dict(replicas)
    for kind, seen in runs.items():
        if len(models[kind]) > 1:
            raise InputError(f"the runs are of {listing(sorted(models[kind]))}. Give those of one model.")
        before = replicas[seen[0][0]]
        statement = f"The model that was benched, {min(models[kind])}, is taken to be the one simulated."
        after = with_basis(benched(before, [each for _, each in seen]), Basis("Bench", "assumed", statement))
        for name in (name for name, each in replicas.items() if each.name == kind):
            calibrated[name] = _changed_alike(replicas[name], before, after)
    return calibrated


def _check(seen: Sequence[tuple[str, Observed]]) -> None:
    if not seen:
        raise InputError("no request in it was served by a node of this inventory. Give a run of this site.")
    if not any(len(each.timeline) for _, each in seen):
        raise InputError(
            "no request in it succeeded with the server's counts of input, cached and output tokens. "
            "Run it again; vLLM counts cached tokens with --enable-prompt-tokens-details."
        )


def benched(replica: Replica, runs: Sequence[Observed]) -> Replica:
    # The draw shows whether the limit was slowing the cards, and so what their times are without it.
    fitted = with_times(with_draws(replica, with_times(replica, runs), runs), runs)
    return fitted if all(run.draws for run in runs) else with_basis(fitted, _UNSEEN)


def _changed_alike(replica: Replica, before: Replica, after: Replica) -> Replica:
    """What the runs left alone stays the node's own."""
    numbers = {name: getattr(after, name) for name in (*Times._fields, "idle_watts")}
    changes = {name: value for name, value in numbers.items() if value != getattr(before, name)}
    for name in ("prefill", "decode"):
        if (watts := getattr(after, name).free_watts) != getattr(before, name).free_watts:
            changes[name] = stretched(getattr(replica, name), watts)
    return with_basis(
        replace(replica, **changes), *(each for each in after.basis if each not in before.basis)
    )
