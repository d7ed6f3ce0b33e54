"""The harnesses, on their seeds and on a few fixed mutations of them. This needs no atheris."""

from random import Random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_harness_holds_on_and_near_its_seeds(name):
    harness, seeds, words = TARGETS[name]
    random = Random(name)
    for data in seeds:
        harness(data)
        for _ in range(20):
            at = random.randrange(len(data))
            harness(
                data[:at] + random.choice([*words, random.randbytes(1)]) + data[at + random.randrange(3) :]
            )
