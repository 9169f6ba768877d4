import numpy as np
import polars as pl
import pytest

FILLER = [
    f"{a}{b}"
    for a in ("ka", "lo", "mi", "nu", "pe", "ro")
    for b in ("ban", "dor", "fil", "gus", "hep", "jat")
]


@pytest.fixture(scope="session")
def survey():
    """Made-up answers. The treated say "discount" more often, by `effect`, and all say "weather" alike."""

    def make(units=240, effect=0.5, seed=0, arms=("control", "treated")):
        rng = np.random.default_rng(seed)
        arm = np.arange(units) % len(arms)
        says = rng.random(units) < 0.1 + effect * (arm == 1)
        texts = [
            " ".join(
                [
                    *rng.choice(FILLER, 6),
                    *["discount"] * 3 * int(said),
                    *["weather"] * int(rng.random() < 0.3),
                ]
            )
            for said in says
        ]
        party = np.array(["left", "right"])[np.arange(units) // len(arms) % 2]
        return pl.DataFrame(
            {
                "id": np.arange(units),
                "arm": np.array(arms)[arm],
                "party": party,
                "answer": texts,
                "says": says,
            }
        )

    return make
