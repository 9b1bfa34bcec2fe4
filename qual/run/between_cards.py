"""The steps that need several cards in one process. They see only the cards that got this far."""

from qual import plan
from qual.hardware.nccl import path_variables
from qual.measurements import GpuMeasurements, Measurements, PeerCopy, Problem
from qual.measurements.all_reduce import AllReduce
from qual.run.crew import IMPORT_SECONDS, NVML_SECONDS, START_SECONDS, Crew, visible_devices
from qual.worker import Worker


class BetweenCards:
    def __init__(self, seen: Measurements, crew: Crew) -> None:
        """Made early, so that its worker has loaded its libraries by the burns' end."""
        self._seen, self._crew = seen, crew
        self._worker = crew.new_worker()
        self._worker.ask("load_libraries")

    @property
    def sound_cards(self) -> list[GpuMeasurements]:
        return [gpu for gpu in self._crew.cards if plan.copied_intact(gpu)]

    def copy(self) -> None:
        """After any trouble, each pair gets a worker of its own."""
        crew, shared, cards = self._crew, self._worker, self.sound_cards
        crew.wait([shared], IMPORT_SECONDS)
        if not isinstance(shared.answer, Problem):
            shared.ask("start_driver", visible_devices(cards))
            crew.wait([shared], START_SECONDS)
        for path in plan.peer_paths([gpu.index for gpu in cards]):
            pair = [self._seen.gpus[index] for index in path]
            copy = None
            if self._may_copy(*pair) and not isinstance(shared.answer, Problem):
                copy = self._copy_to_peer(shared, *pair)
            if isinstance(shared.answer, Problem) and self._may_copy(*pair):
                shared.kill()  # it sees every card, so a third one may have been its trouble
                alone = crew.new_worker(pair)
                copy = self._copy_to_peer(alone, *pair)
                alone.kill()
            # A card that was found lost or hung has its own finding, and the other is not to blame.
            if copy and self._may_copy(*pair):
                self._seen.peer_copies.append(copy)
                if copy.problem:
                    crew.drop(pair[0])
        shared.kill()

    def _may_copy(self, source: GpuMeasurements, destination: GpuMeasurements) -> bool:
        return self._crew.has(source) and not destination.problems

    def _copy_to_peer(
        self, worker: Worker, source: GpuMeasurements, destination: GpuMeasurements
    ) -> PeerCopy:
        settings = self._seen.settings
        worker.ask("copy_to_peer", source.uuid, destination.uuid, settings.buffer_bytes)
        self._crew.wait([worker], START_SECONDS + plan.copy_seconds(settings))
        copy = PeerCopy(source=source.index, destination=destination.index)
        if isinstance(worker.answer, Problem):
            copy.problem = worker.answer.at("peer_copy")
            self._crew.tell_all(NVML_SECONDS, "read_counters")  # drops a card that is lost or hangs
        else:
            copy.direct, copy.result = worker.answer
        return copy

    def all_reduce(self) -> None:
        damaging = {copy.source for copy in self._seen.peer_copies if copy.result and copy.result.words_wrong}
        cards = [gpu for gpu in self.sound_cards if gpu.index not in damaging]
        if len(cards) < 2:
            return
        self._seen.all_reduce = outcome = AllReduce(
            gpus=[gpu.index for gpu in cards], variables=path_variables()
        )
        worker = self._crew.new_worker(cards)
        worker.ask("load_libraries")
        self._crew.wait([worker], IMPORT_SECONDS)
        if not isinstance(worker.answer, Problem):
            worker.ask("all_reduce", [gpu.uuid for gpu in cards], self._seen.settings.buffer_bytes)
            self._crew.wait([worker], START_SECONDS)
        worker.kill()
        if isinstance(worker.answer, Problem):
            outcome.problem = worker.answer.at("all_reduce")
        else:
            outcome.result = worker.answer
