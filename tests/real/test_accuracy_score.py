"""The accuracy benchmark's scoring can fail."""

import math

from bench.accuracy.score import delays

TRUTHS = [(10.0, "working"), (12.0, "idle"), (20.0, "working"), (22.0, "idle")]


def test_early_and_late_claims():
    claims = [(0.0, "idle"), (9.5, "working"), (14.0, "idle"), (20.5, "working"), (22.0, "idle")]
    assert delays(claims, TRUTHS) == [0, 2, 0.5, 0]


def test_a_stuck_state_is_never_shown():
    claims = [(0.0, "idle"), (10.0, "working"), (22.0, "idle")]
    assert delays(claims, TRUTHS) == [0, math.inf, math.inf, 0]


def test_an_old_claim_does_not_stand_for_a_new_transition():
    assert delays([(0.0, "idle")], TRUTHS[:1]) == [math.inf]
    assert delays([(0.0, "working"), (1.0, "idle")], TRUTHS[:1]) == [math.inf]
