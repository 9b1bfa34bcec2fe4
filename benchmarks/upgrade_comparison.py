"""How often the comparison after an upgrade calls a node slower. The rates are drawn, not measured.

Run it from the checkout's root: python -m benchmarks.upgrade_comparison
"""

from tests.upgrade.drawn_reports import share_called_slower

UPGRADES = 10_000
LOSSES = (0, 0.03, 0.10, 0.15)

if __name__ == "__main__":
    print("| Cards | " + " | ".join(f"GEMM {loss:.0%} slower" for loss in LOSSES) + " |")
    print("|---" * (len(LOSSES) + 1) + "|")
    for cards in (1, 2, 4, 8):
        shares = (share_called_slower(cards, 1 - loss, UPGRADES, seed=cards) for loss in LOSSES)
        print(f"| {cards} | " + " | ".join(f"{share:.2%}" for share in shares) + " |", flush=True)
