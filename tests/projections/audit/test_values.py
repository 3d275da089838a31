from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjury.projections.audit import values


@pytest.mark.parametrize(
    ("typed", "amount"),
    [
        ("1M", 1e6),
        ("1.05 M tokens", 1.05e6),
        ("256K", 256_000),
        ("256k tokens (128K output)", 256_000),
        ("1,048,576", 1_048_576),
        ("1 048 576", 1_048_576),
        ("1.048.576", 1_048_576),
        ("1_000_000", 1e6),
        ("2 million", 2e6),
        ("1e6", 1e6),
        ("~85 tok/s", 85),
        ("85t/s", 85),
        ("approx. 85", 85),
        ("**85**", 85),
        ("120-150 tokens/s", 135),
        ("128–256K", 192_000),
        ("200+", 200),
        ("９６", 96),
        *((typed, None) for typed in ("", "n/a", "—", "NaN", "inf", "-5", "1e999", "1.2.3")),
        ("see the GPT-5 card", None),
        ("2026-01-15", None),
    ],
)
def test_amounts(typed, amount):
    assert values.read_amount(typed) == (amount and pytest.approx(amount))


@pytest.mark.parametrize(
    ("typed", "points"),
    [
        ("96.4%", 96.4),
        ("96,4 %", 96.4),
        ("36.4 ± 0.5", 36.4),
        ("36.4 (54.0 with tools)", 36.4),
        ("27/30", 90),
        ("8 out of 10", 80),
        ("0", 0),
        ("964", None),
        ("3/0", None),
    ],
)
def test_percentages(typed, points):
    assert values.read_amount(typed, percent=True) == points


@pytest.mark.parametrize(
    ("typed", "denominator", "price", "basis"),
    [
        ("$0.14/M", None, 0.14, None),
        ("0,14", "per 1M input tokens", 0.14, "input"),
        ("0,140 USD", "Input", 0.14, "input"),
        ("$.14 per million tokens", "prompt", 0.14, "input"),
        ("$0.14/1M tokens", "input (cache miss)", 0.14, "input"),
        ("$0.14/MTok", "non-cached input", 0.14, "input"),
        ("$0.14 per 1,000,000 tokens", None, 0.14, None),
        ("$0.00014/1K", None, 0.14, None),
        ("$0.00014 per 1,000 tokens", None, 0.14, None),
        ("0.00014", "USD per 1k input tokens", 0.14, "input"),
        ("1.4e-7", "per input token", 0.14, "input"),
        ("14¢", None, 0.14, None),
        ("$0.28 output, $0.14 input", None, 0.14, "input"),
        ("Input: $0.14/M; output: $0.28/M", None, 0.14, "input"),
        ("$0.14/M input ($0.028 cached)", None, 0.14, "input"),
        ("$0.14/$0.28", "input/output", 0.14, "input"),
        ("free", None, 0, None),
        ("$0.28/M output", None, 0.28, "output"),
        ("0.028", "cache_hit", 0.028, "cache_hit"),
        ("0.028", "Cached input", 0.028, "cache_hit"),
        ("0.2", "blended 3:1", 0.2, "blended"),
        ("0.42", "input + output", 0.42, "blended"),
        ("0", "self-hosted", 0, "self_host"),
        ("¥1/M", "input", 1, "other_currency"),
        ("ask sales", None, None, None),
    ],
)
def test_prices(typed, denominator, price, basis):
    assert values.read_price(typed, denominator, "input") == (price, basis)


@pytest.mark.parametrize(
    ("typed", "points"),
    [
        ("100", 100),
        ("Open weights (MIT)", 100),
        ("Apache-2.0", 100),
        ("open weights, non-commercial", 50),
        ("API-only", 0),
        ("not open source", 0),
        ("no open weights", 0),
        ("Proprietary", 0),
        ("OpenRouter", None),
        ("n/a", None),
    ],
)
def test_openness(typed, points):
    assert values.read_openness(typed) == points


@pytest.mark.parametrize(
    ("typed", "day"),
    [
        ("2026-03-05", "2026-03-05"),
        ("2026-03-05T10:00:00Z", "2026-03-05"),
        ("20260305", "2026-03-05"),
        ("2026/3/5", "2026-03-05"),
        ("5th March 2026", "2026-03-05"),
        ("Mar 5, 2026", "2026-03-05"),
        ("25.03.2026", "2026-03-25"),
        ("03/05/2026", "2026-05-03"),
        ("Feb 2026", "2026-02-28"),
        ("2026-02", "2026-02-28"),
        ("Q1 2026", "2026-03-31"),
        ("2025", "2025-12-31"),
        *((typed, None) for typed in ("", "recent", "2026-13-45", "2026-00-00")),
    ],
)
def test_a_date_is_the_latest_day_that_it_can_mean(typed, day):
    assert values.read_date(typed) == (day and date.fromisoformat(day))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("0123456789.,-/$%~ekM ()٣²q") | st.text())
def test_no_text_gives_an_error_or_an_impossible_value(typed):
    assert 0 <= (values.read_amount(typed, percent=True) or 0) <= 100
    assert 0 <= (values.read_openness(typed) or 0) <= 100
    assert 0 <= (values.read_price(typed, typed, "input")[0] or 0) < float("inf")
    assert isinstance(values.read_date(typed), date | None)


@pytest.mark.parametrize(
    ("typed", "unit", "anchor", "amount"),
    [
        ("256", "K tokens", 2e6, 256_000),
        ("1.5", "tokens (millions)", 2e6, 1.5e6),
        ("2", "Mtok", 2e6, 2e6),
        ("256K", "K tokens", 2e6, 256_000),
        ("256000", "K tokens", 2e6, 256_000),
        ("4096", "max tokens", 2e6, 4096),
        ("128.000", "tokens", 2e6, 128_000),
        ("1.048M", None, 2e6, 1_048_000),
        ("128.125", "tokens/s", 200, 128.125),
        ("300", "ms", 200, 300),
        ("85", "tokens/s at 10 k input", 200, 85),
    ],
)
def test_a_multiple_may_stand_in_the_unit(typed, unit, anchor, amount):
    assert values.read_quantity(typed, unit, anchor) == pytest.approx(amount)


@pytest.mark.parametrize(
    ("typed", "denominator", "points"),
    [
        ("0.96", None, None),
        ("0,96", "accuracy", None),
        ("0.96", "fraction correct", 96),
        ("0.96", "0-1", 96),
        ("0.96%", None, 0.96),
        ("0.96", "percent", 0.96),
        ("1/200", None, 0.5),
        ("96", None, 96),
        ("0", None, 0),
    ],
)
def test_a_bare_fraction_is_not_taken_for_a_tiny_percentage(typed, denominator, points):
    assert values.read_percentage(typed, denominator) == points
