"""Whatever one job's fields hold, the whole queue can still be read and sent."""

from hypothesis import example, given
from hypothesis import strategies as st

from rackwright.slurm import listing, programs
from rackwright.slurm.grant import Grant
from rackwright.slurm.queue import Queue
from tests.arrival.spoiling import spoilt
from tests.fuzzing import fuzz
from tests.slurm.test_desk import NODE, WAITING

SEPARATOR = "x0123456789abcdef"
BUSY = WAITING | {
    "MinMemory": "4.50G",
    "ReqNodes": "a",
    "Deadline": "1800000000",
    "tres-per-node": "gres:gpu:rtx4090:3",
    "admin_comment": Grant(cards={"a": (0, 1)}, at_seconds=5, setback="no").model_dump_json(),
}


@st.composite
def rows(draw, *sound):
    row = draw(st.sampled_from(sound))
    return row | {
        key: draw(spoilt(row[key])) for key in draw(st.lists(st.sampled_from(list(row)), max_size=3))
    }


@fuzz(100)
@given(rows(WAITING, BUSY, BUSY | {"State": "RUNNING"}), rows(NODE | {"NodeList": "a"}))
@example(
    BUSY | {"MinMemory": "1.2.3", "NumCPUs": "9" * 5000, "SubmitTime": "9" * 400}, NODE | {"NodeList": "a"}
)
def test_the_queue(job, node):
    text = "".join(
        "".join(row[field] + SEPARATOR for field in listing.JOB_FIELDS) + "\n" for row in (job, WAITING)
    )
    read = list(programs.rows_in(text, listing.JOB_FIELDS, SEPARATOR))
    assert read[1:] == [WAITING]
    queue = listing.queue_of(read, [node], 200, lambda names: names.split(",") if names else [])
    sent = Queue.model_validate_json(queue.model_dump_json())
    assert [each.gpus >= 0 and each.name.isprintable() for each in sent.jobs] == [True, True]
    assert sent.jobs[1].state == "waiting"
