"""Whether the answers were right. One wrong bit fails a card."""

from collections import Counter
from collections.abc import Iterator

from qual.measurements import STEP_TITLES, Copy, GpuMeasurements, Load, Measurements, MemoryTest, PeerCopy
from qual.report import Finding, Verdict, finding
from qual.verdicts.completion import judge_problem
from qual.words import counted

RETURN_CURE = (
    "Do not use this card. Remove any overclock and run again; if it repeats, return it with this report."
)
_CHECK_THE_PATH = (
    "Reseat the card and its riser. Then check the IOMMU and ACS settings in the BIOS, and the host's memory."
)
_DISTRUST_IT = "Power-cycle the node and run again. If it repeats on this card alone, do not use the card."


def _counts_add_up(gpu: GpuMeasurements) -> list[bool]:
    """For each set of counters that was read from the card."""
    copies = [copy for path, copy in gpu.copies.items() if path != "card_to_host"]  # the host counts that
    results: list[Load | Copy | MemoryTest] = [*gpu.all_loads, *copies, *([gpu.memory] if gpu.memory else [])]
    return [each.counts_add_up for each in results]


def _reads_back_nonsense(gpu: GpuMeasurements) -> bool:
    """Then what the host read from it and checked itself is no evidence either."""
    counts = _counts_add_up(gpu)
    return bool(counts) and not any(counts)


def wrong_results(gpu: GpuMeasurements) -> list[str]:
    evidence, loads = [], [load for load in gpu.all_loads if load.counts_add_up]
    if gpu.reference and gpu.reference.values_wrong and not _reads_back_nonsense(gpu):
        checked = gpu.reference.values_checked
        evidence.append(f"{gpu.reference.values_wrong:,} of {checked:,} values checked differ from NumPy's")
    if different := sum(load.values_different for load in loads):
        products = sum(load.products_compared for load in loads)
        evidence.append(f"{different:,} values changed over {products:,} repeats of the same product")
    if not_finite := sum(load.values_not_finite for load in loads):
        evidence.append(f"{not_finite:,} values were NaN or infinite")
    return evidence


def judge_results(gpu: GpuMeasurements) -> Iterator[Finding]:
    if not all(_counts_add_up(gpu)):
        message = "its counts of the work checked differ from the work queued, so the measurement is invalid"
        yield finding(Verdict.INCOMPLETE, "counters", gpu, message, _DISTRUST_IT)
    if evidence := wrong_results(gpu):
        message = f"computes wrong results: {'; '.join(evidence)}"
        yield finding(Verdict.FAIL, "correctness", gpu, message, RETURN_CURE)
    for path, copy in gpu.copies.items():
        if copy.words_wrong and copy.counts_add_up and not _reads_back_nonsense(gpu):
            message = f"{STEP_TITLES[path]} damaged {copy.words_wrong:,} of {copy.words_checked:,} words"
            yield finding(
                Verdict.FAIL, path, gpu, message, RETURN_CURE if path == "on_card" else _CHECK_THE_PATH
            )
            break  # bad memory on the card spoils its host copies too


def judge_agreement(gpus: list[GpuMeasurements]) -> Iterator[Finding]:
    """cuBLAS gives the same bits on cards of one model, so this finds a steady error that sampling missed."""
    digests = [
        (gpu, gpu.reference.sha256)
        for gpu in gpus
        if gpu.reference and not wrong_results(gpu) and not _reads_back_nonsense(gpu)
    ]
    for gpu, digest in digests:
        votes = Counter(theirs for other, theirs in digests if other.pci_id == gpu.pci_id)
        if 2 * votes[digest] <= votes.total():
            others = counted(votes.total() - votes[digest], "other card")
            message = f"its product differs from that of {others} of its model"
            has_majority = 2 * max(votes.values()) > votes.total()
            action = (
                RETURN_CURE
                if has_majority
                else "One of them is wrong. Test each beside a card known to be good."
            )
            yield finding(Verdict.FAIL, "correctness", gpu, message, action)


def _suspect(copy: PeerCopy, bad: list[PeerCopy]) -> int:
    """The receiver if it is in more bad copies than the sender, else the sender."""
    involved = Counter(index for each in bad for index in (each.source, each.destination))
    every_copy_to_it_is_bad = sum(each.destination == copy.destination for each in bad) > 1
    if every_copy_to_it_is_bad and involved[copy.destination] > involved[copy.source]:
        return copy.destination
    return copy.source


def judge_peer_copies(seen: Measurements) -> Iterator[Finding]:
    bad = []
    for copy in seen.peer_copies:
        if copy.result and not copy.result.counts_add_up:
            message = (
                f"its count of the words from GPU {copy.source} cannot be true, so the measurement is invalid"
            )
            yield finding(Verdict.INCOMPLETE, "counters", seen.gpus[copy.destination], message, _DISTRUST_IT)
        elif copy.problem or (copy.result and copy.result.words_wrong):
            bad.append(copy)
    for copy in bad:
        gpu, path = seen.gpus[_suspect(copy, bad)], f"from GPU {copy.source} to GPU {copy.destination}"
        if copy.problem:
            yield judge_problem(
                copy.problem.model_copy(update={"cause": f"{copy.problem.cause}, {path}"}), gpu
            )
        elif copy.result:
            damage = f"{copy.result.words_wrong:,} of {copy.result.words_checked:,} words"
            yield finding(
                Verdict.FAIL, "peer_copy", gpu, f"the copy {path} damaged {damage}", _CHECK_THE_PATH
            )
