"""Whether the cards work together. A sum passes through all of them, so no one card is blamed."""

from collections.abc import Iterator

from qual.measurements import Measurements, Problem
from qual.measurements.all_reduce import AllReduce, AllReduceResult
from qual.report import Finding, Verdict, finding, numbered
from qual.words import binary_size

_NODE_FAULTS = ("error", "lost", "hang")
_WORD_BYTES = 8

_CARDS_FIRST = "Serve no model across these cards. Clear any finding on a single card first."
_TRY_WITHOUT_PEER_ACCESS = (
    "Reboot, and run again with NCCL_P2P_DISABLE=1. If that passes, direct transfers between cards are at "
    "fault: set it for your model server too, or turn off the IOMMU and ACS in the BIOS "
    "(in a virtual machine, leave them on and ask the host's owner)."
)
_LOOK_BEYOND_PEER_ACCESS = (
    "Peer access was already off, so the path through the host is at fault: check the risers and the "
    "host's memory, and try NCCL_CUMEM_HOST_ENABLE=0. Start a container with --shm-size=1g "
    "--ulimit memlock=-1."
)
_GET_THE_LOG = "For NCCL's own account, add NCCL_DEBUG=INFO NCCL_DEBUG_FILE=nccl.log."


def _variables(test: AllReduce) -> str:
    return " ".join(f"{name}={value}" for name, value in test.variables.items())


def _about(test: AllReduce, verdict: Verdict, outcome: str, action: str) -> Finding:
    settings = f", with {_variables(test)}," if test.variables else ""
    message = f"the NCCL all-reduce over {numbered(test.gpus)}{settings} {outcome}"
    return finding(verdict, "all_reduce", None, message, action)


def _fault(test: AllReduce, outcome: str) -> Finding:
    variables = test.variables
    through_host = variables.get("NCCL_P2P_DISABLE") == "1" or variables.get("NCCL_P2P_LEVEL") in ("0", "LOC")
    cure = _LOOK_BEYOND_PEER_ACCESS if through_host else _TRY_WITHOUT_PEER_ACCESS
    return _about(test, Verdict.FAIL, outcome, f"{_CARDS_FIRST} {cure} {_GET_THE_LOG}")


def _judge_problem(test: AllReduce, problem: Problem) -> Finding:
    if problem.kind in _NODE_FAULTS:  # the problem's own cure, which is for one card, does not fit
        return _fault(test, f"{'hung' if problem.kind == 'hang' else 'failed'}: {problem.cause}")
    return _about(test, Verdict.INCOMPLETE, f"could not be done: {problem.cause}", problem.cure)


def _wrong_sums(result: AllReduceResult) -> list[str]:
    return [
        f"{sum(each.words_wrong_by_rank):,} of {each.words_checked:,} words "
        f"in messages of {binary_size(each.size_bytes)}"
        for each in result.messages
        if any(each.words_wrong_by_rank)
    ]


def _checked_in_full(test: AllReduce, result: AllReduceResult) -> bool:
    return bool(result.messages) and all(
        0 < each.words_checked * _WORD_BYTES == each.size_bytes * each.count * len(test.gpus)
        for each in result.messages
    )


def judge(seen: Measurements) -> Iterator[Finding]:
    test = seen.all_reduce
    if test is None:
        if seen.settings.nccl and len(seen.enabled_gpus) > 1 and not seen.unfinished_step:
            message = "the NCCL all-reduce did not run: it needs two cards that got through the other checks"
            action = "Clear the other findings, and run again."
            yield finding(Verdict.INCOMPLETE, "all_reduce", None, message, action)
    elif test.problem:
        yield _judge_problem(test, test.problem)
    elif test.result and (evidence := _wrong_sums(test.result)):
        yield _fault(test, f"gave wrong sums: {'; '.join(evidence)}")
    elif not (test.result and _checked_in_full(test, test.result)) and not seen.unfinished_step:
        yield _about(test, Verdict.INCOMPLETE, "was not verified in full", "Run again.")


def _good_result(test: AllReduce | None) -> AllReduceResult | None:
    if test and test.result and _checked_in_full(test, test.result) and not _wrong_sums(test.result):
        return test.result
    return None


def notes(seen: Measurements) -> Iterator[str]:
    test = seen.all_reduce
    if test and (result := _good_result(test)):
        sizes = [binary_size(each.size_bytes) for each in result.messages]
        rate = result.bus_gb_per_second
        yield (
            f"NCCL {result.nccl_version} summed messages of {', '.join(sizes)} correctly over "
            f"{numbered(test.gpus)}" + (f", with a bus bandwidth of {rate:.1f} GB/s." if rate else ".")
        )
        if test.variables:
            yield f"The all-reduce ran with {_variables(test)}. Give your model server the same settings."


def not_judged(seen: Measurements) -> Iterator[str]:
    test, enabled = seen.all_reduce, len(seen.enabled_gpus)
    if test:
        if left_out := [gpu.index for gpu in seen.enabled_gpus if gpu.index not in test.gpus]:
            yield f"{numbered(left_out)}: the NCCL all-reduce, which leaves out a card in trouble."
        if _good_result(test):
            yield "The all-reduce's bandwidth, which depends on the board's layout. Its sums are verified."
    elif seen.settings.nccl and enabled == 1:
        yield "The NCCL all-reduce, which was asked for and needs two cards."
    elif not seen.settings.nccl and enabled > 1:
        yield "Whether the cards work together under NCCL, as a tensor-parallel model needs: add --nccl."
