import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hutch.agents.failures import classify, next_clock_time
from tests.agents.support import SHIPPED, card, quick

NOON = 1_798_804_800  # 2027-01-01T12:00:00Z
HOUR = 3600


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("3pm (UTC)", 3),
        ("12am (UTC)", 12),
        ("11:30 AM UTC", 23.5),
        ("12:00 PM UTC", 0),
        ("8:00 AM", 1),
        ("20:00 EST", 13),
        ("3pm (Asia/Tokyo)", None),
        ("3 days", None),
        ("25:00", None),
        ("soon", None),
    ],
)
def test_a_clock_time_is_the_next_such_moment_or_is_not_guessed(new_york, text, hours):
    assert next_clock_time(text, NOON) == (None if hours is None else NOON + hours * HOUR)


@pytest.mark.parametrize(
    ("name", "kind", "message", "code"),
    [
        ("claude", "rate_limit", "slow down", "rate_limit"),
        ("claude", None, "Please run /login", "auth"),
        ("claude", "server_error", "rate_limit", "agent_error"),
        ("codex", None, "You've hit your usage limit", "rate_limit"),
        ("opencode", "401", "no", "auth"),
        (None, None, "429", "agent_error"),
    ],
)
def test_codes(name, kind, message, code):
    assert classify(SHIPPED.get(name), message, NOON, kind).code == code


def test_the_agents_own_time_comes_before_its_words():
    message = "limit reached, resets 3pm (UTC)"
    assert classify(SHIPPED["claude"], message, NOON).retry_at == "2027-01-01T15:00:00.000Z"
    assert (
        classify(SHIPPED["claude"], message, NOON, None, NOON + HOUR).retry_at == "2027-01-01T13:00:00.000Z"
    )


@pytest.mark.parametrize(
    ("when", "retry_at"),
    [
        ("8:00 AM", "2027-01-01T13:00:00.000Z"),
        ("Jan 2nd, 2027 12:51 AM", "2027-01-02T05:51:00.000Z"),
        ("Apr 11th, 2027 3:05 PM", "2027-04-11T19:05:00.000Z"),
        ("Feb 30th, 2027 3:05 PM", None),
        ("Foo 3rd, 2027 3:05 PM", None),
    ],
)
def test_codex_names_the_date_unless_it_is_today(new_york, when, retry_at):
    message = f"You’ve hit your usage limit. Try again at {when}."
    assert classify(SHIPPED["codex"], message, NOON).retry_at == retry_at


def test_a_users_pattern_may_match_without_its_group():
    assert classify(card("retry_at = 'later( at .*)?'"), "later", NOON).retry_at is None


@quick
@given(st.text("0123456789: apm(UTC)٣", max_size=12), st.none() | st.floats())
def test_a_time_to_retry_is_plausible_or_absent(text, retry_at):
    error = classify(SHIPPED["claude"], f"resets {text}", NOON, None, retry_at)
    assert error.retry_at is None or "2026-12-31" < error.retry_at < "2028-01-03"
