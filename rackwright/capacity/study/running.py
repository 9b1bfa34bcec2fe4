"""A study's edges: its processes, its progress and its files."""

from contextlib import suppress
from pathlib import Path

from qual.files import writing_to
from qual.progress import progress
from rackwright.capacity.study.course import study
from rackwright.capacity.study.page import page
from rackwright.capacity.study.pool import runner
from rackwright.capacity.study.question import Question
from rackwright.capacity.study.report import Report
from rackwright.cores import usable_cores
from rackwright.files import write_atomically


def run_study(question: Question, processes: int | None) -> Report | None:
    """After Ctrl-C, what was known by then."""
    latest = None
    with (
        suppress(KeyboardInterrupt),
        runner(question.workload, processes or usable_cores()) as run_all,
        progress("Simulating") as show,
    ):
        for report in study(question, run_all, lambda title, share: show(f"Simulating {title}: {share:.0%}")):
            latest = report
    return latest


def save(report: Report, folder: Path) -> Path:
    """Returns the page's path."""
    with writing_to(folder):
        write_atomically(folder / "capacity.json", report.model_dump_json(indent=1) + "\n")
        write_atomically(folder / "capacity.html", page(report))
    return folder / "capacity.html"
