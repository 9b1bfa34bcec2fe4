"""The weights that a node's replicas need: fetching the new ones, and deleting the old."""

from collections.abc import Callable, Collection

from rackwright.serving.replicas.files import NodeFiles
from rackwright.serving.replicas.orders import Order, Wanted, weights_store
from rackwright.serving.replicas.records import Spec
from rackwright.serving.weights.fetch import fetch_weights, stored_folder
from rackwright.serving.weights.hub import Hub
from rackwright.serving.weights.store import prune

Tell = Callable[[str], None]


class Stock:
    def __init__(self, order: Order, files: NodeFiles, say: Tell, note_change: Tell) -> None:
        self._order, self._files, self._say, self._note_change = order, files, say, note_change
        self._store = weights_store(order.folder)

    def spec(self, wanted: Wanted) -> Spec:
        """Weights that are not fetched yet stand as the store itself."""
        weights = stored_folder(wanted.model, self._store) or self._store
        cache = self._order.folder / "cache" / wanted.launch.engine
        return Spec(launch=wanted.launch, weights=weights, cache=cache)

    def fetch(self, wanted: Collection[Wanted]) -> list[Spec]:
        specs = list(map(self.spec, wanted))
        if not (due := {spec.slot for spec in specs if spec.weights == self._store}):
            return specs
        # What runs in these slots is about to be the previous, so a disk for two copies is enough.
        self.prune(also_keep=specs, without_previous=due)
        return list(map(self._fetched, wanted))

    def prune(self, also_keep: Collection[Spec] = (), without_previous: Collection[int] = ()) -> None:
        ledger = self._files.ledger()
        keep = [weights for slot, weights in ledger.previous_weights.items() if slot not in without_previous]
        keep += [spec.weights for spec in (*(each.spec for each in ledger.proven.values()), *also_keep)]
        for folder in prune(self._store, keep):
            self._note_change(f"delete {folder}")

    def _fetched(self, wanted: Wanted) -> Spec:
        if (spec := self.spec(wanted)).weights != self._store:
            return spec
        self._say(f"fetching the weights of {wanted.launch.name}")
        hub = Hub(self._order.hub_endpoint, self._order.hub_token)
        weights = fetch_weights(wanted.model, self._store, hub, self._say)
        self._note_change(f"fetch the weights of {wanted.launch.name}")
        return spec.model_copy(update={"weights": weights})
