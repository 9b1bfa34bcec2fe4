"""How often `verify-wiring` is right, wrong and undecided. The racks are simulated.

Half the supplies that it checks are miswired.
Run: python benchmarks/verify_wiring.py [SUPPLIES_PER_SCENE]
"""

import statistics
import sys
from collections import Counter

from tests.power.miswired import SCENES, outcome


def main() -> int:
    count, wrong = int(sys.argv[1]) if len(sys.argv) > 1 else 60, 0
    print(f"{'Simulated, ten nodes on three phases':42} right  undecided  wrong (target 0)  median time")
    for scene, conditions in SCENES.items():
        outcomes, seconds = zip(*(outcome(seed, conditions) for seed in range(count)), strict=True)
        tally = Counter(outcomes)
        wrong += tally["wrong"]
        print(
            f"{scene:42} {tally['right']:5} {tally['undecided']:10} {tally['wrong']:17} "
            f"{statistics.median(seconds):10.0f} s",
            flush=True,
        )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
