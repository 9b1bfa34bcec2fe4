"""Text for a workload's turns: as many tokens as recorded, sharing prefixes as recorded and no further."""

from collections import Counter
from hashlib import blake2b
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rackwright.bench.workloads.model import Session, Turn, Workload

# With a space before it, each is four characters, and one token in the vocabularies that
# docs/reference/workloads.md lists. There are 256, so that a byte picks one.
_WORDS = """
ace act add age ago aid aim air all and ant any app arc are arm art ash ask ate bag bar bat bay bed bet
bid big bin bit bow box boy bud bug bus but buy cab can cap car cat cow cub cup cut dad day den did dig
dim dip dog dot dry due dug ear eat egg end era eye fan far fed fee few fig fin fit fix fly fog for fun
fur gap gas gel gem get got guy gym had ham has hat hay hen her hid him hip his hit hop hot how hub hug
ice ink inn its jam jar jaw jet job jog joy jug key kid kit lab lap law lay led leg let lid lie lip lit
log lot low man map mat may men met mid mix mom mud nap net new nod nor not now nut oak odd off oil old
one orb ore our out owe own pad pal pan pat pay peg pen per pet pie pig pin pit pod pop pot pub pup put
rag ram ran rap rat raw ray red rib rid rig rim rip rod row rub rug run sap sat saw say sea see set she
shy sip sir sit six ski sky son sum sun tab tag tan tap tar tax tea ten the tie tin tip toe ton too top
toy try tub tug two use van vet via was wax way web wet who why win won yes yet you zip
"""
_WORD_CODES = np.frombuffer("".join(f" {word}" for word in _WORDS.split()).encode(), np.uint32)
_POOL_WORDS = 2**20
_LABEL_WORDS = 8
_MOST_REQUESTS_IN_CONVERSATION = 64


class Prompts:
    """A block's text is a label that no other block has, then a stretch of a pool of random words.

    Both follow from the block's number, so nothing is stored, and a first turn is as quick as any other.
    """

    def __init__(self, workload: Workload, salt: str) -> None:
        """With a new salt, no prompt begins as any earlier one did."""
        self._salt = salt
        self._block_tokens = workload.block_tokens
        self._blocks_span_sessions = workload.blocks_span_sessions
        self._common_blocks = _system_prompt_blocks(workload)
        self._random = np.random.default_rng(self._hash("pool"))
        pool = _WORD_CODES[self._random.integers(256, size=_POOL_WORDS + self._block_tokens, dtype=np.uint8)]
        self._stretches = sliding_window_view(pool, self._block_tokens)

    def messages(self, session: Session, turn: Turn, replay: int = 0) -> list[dict[str, str]]:
        """`turn` may be a sub-agent's. `replay` counts this session's earlier runs, which share nothing.

        It is one message, as a chat template would add tokens for each, and trim the text at their edges.
        """
        scope = "" if self._blocks_span_sessions else session.name
        numbers = np.fromiter(turn.blocks, np.int64, len(turn.blocks)).view(np.uint64)
        shared = _scrambled(numbers + np.uint64(self._hash("blocks", replay, scope)))
        unique_blocks = max(0, -(-turn.input_tokens // self._block_tokens) - len(shared))
        labels = np.concatenate([shared, self._random.integers(2**64, size=unique_blocks, dtype=np.uint64)])
        words = self._stretches[labels % _POOL_WORDS]
        label_words = _WORD_CODES[labels.view(np.uint8)].reshape(-1, _LABEL_WORDS)
        words[:, :_LABEL_WORDS] = label_words[:, : self._block_tokens]
        return [{"role": "user", "content": str(words.ravel()[: turn.input_tokens].data, "ascii")}]

    def conversation_key(self, session: Session, replay: int = 0) -> str:
        """By which a gateway keeps a conversation on the replica that has its cache.

        A trace of single requests names no conversations: a request's first rare block stands for one.
        """
        rare_blocks = (block for block in session.turns[0].blocks if block not in self._common_blocks)
        is_single_request = self._blocks_span_sessions and len(session.turns) == 1
        identity = next(rare_blocks, session.name) if is_single_request else session.name
        return f"{self._hash('key', replay, identity):016x}"

    def _hash(self, *parts: object) -> int:
        return int.from_bytes(blake2b(repr((self._salt, *parts)).encode(), digest_size=8).digest())


def _system_prompt_blocks(workload: Workload) -> set[int]:
    """Those that more sessions begin with than one conversation would explain."""
    if not workload.blocks_span_sessions:
        return set()
    uses = Counter(chain.from_iterable(session.turns[0].blocks for session in workload.sessions))
    most = min(_MOST_REQUESTS_IN_CONVERSATION, max(2, len(workload.sessions) // 2))
    return {block for block, times in uses.items() if times > most}


def _scrambled(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's last step: one to one, and neighbours end far apart."""
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ numbers >> np.uint64(31)
