"""Slurm as the scheduler sees it. The program on the control host and `schedule run` both speak these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from rackwright.power.messages import GpuNumber, Text

# sbatch puts a job into the first, which starts nothing. The scheduler moves it into the second.
WAITING_PARTITION, RUNNING_PARTITION = "queue", "planned"

Cards = dict[str, tuple[GpuNumber, ...]]  # by node


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class QueuedJob(Record):
    """Times are in seconds since the epoch, on the control host's clock."""

    id: str  # as scontrol takes it; an array's task is "12_3"
    name: Text
    user: Text
    # waiting: ours to start. blocked: see `reason`. starting: handed to Slurm, and not yet running.
    state: Literal["waiting", "blocked", "starting", "running"]
    gpus: int
    node_count: int | None = None  # if the user fixed it
    nodes: tuple[str, ...] | None = None  # those that its request allows; None: any
    limit_seconds: int | None = None
    submitted_at: float
    begin_at: float | None = None
    retry_at: float | None = None  # after Slurm did not start it
    deadline_at: float | None = None
    started_at: float | None = None
    comment: Text = ""
    cards: Cards = {}  # from `starting` on
    reason: Text = ""


class QueueNode(Record):
    gpus: int
    bar: Text | None = None  # why it takes no job


class Queue(Record):
    now: float
    jobs: tuple[QueuedJob, ...]
    nodes: dict[str, QueueNode]


class Start(Record):
    job: Annotated[str, Field(pattern=r"^[0-9]{1,10}(_[0-9]{1,10})?$")]
    cards: Annotated[Cards, Field(min_length=1)]
