import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skymarshal.airline import spelling
from skymarshal.errors import BadInput


@pytest.mark.parametrize(
    "text",
    [
        *("2008-05-20", "2008/5/20", "20080520", "20.05.2008", "20/05/2008", "5/20/2008", "5/20/08", "20-05-2008"),
        *("20 May 2008", "May 20, 2008", "20-MAY-08", "20MAY08", "Tuesday, 20th May 2008", "5/20/2008 12:00:00 AM"),
        "2008-05-20T00:00:00",
    ],
)
def test_a_date_in_any_spelling(text):
    assert spelling.parse_date(text) == dt.date(2008, 5, 20)


def test_a_date_with_two_readings_needs_to_be_told():
    with pytest.raises(BadInput, match="day or the month first"):
        spelling.parse_date("06/04/2008")
    assert spelling.parse_date("06/04/2008", lambda: True) == dt.date(2008, 4, 6)
    assert spelling.parse_date("06/04/2008", lambda: False) == dt.date(2008, 6, 4)
    assert spelling.parse_date("04.06.2008") == dt.date(2008, 6, 4)


@pytest.mark.parametrize("text", ["2008-02-30", "39588", "20 Foo 2008", "9999-12-31", "0001-01-01", "13/13/2008", ""])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(BadInput):
        spelling.parse_date(text)


@pytest.mark.parametrize(
    "text",
    [
        *("2008-05-20T12:00-04:00", "2008-05-20 16:00:00Z", "2008-05-20t16:00:00.000z", "20.05.2008 18:00 +0200"),
        *("May 20, 2008 at 12:00 PM", "2008-05-20 16:00 UTC", "2008-05-19T24:00-16:00"),
    ],
)
def test_a_moment_in_any_spelling(text):
    moment = spelling.in_utc(spelling.parse_moment(text), "America/New_York")
    assert moment == dt.datetime(2008, 5, 20, 16, tzinfo=dt.UTC)


@pytest.mark.parametrize("text", ["2026-03-29 02:30", "2026-10-25 02:30"])
def test_a_local_time_that_the_clocks_skip_or_repeat_is_refused(text):
    with pytest.raises(BadInput, match="add the offset"):
        spelling.in_utc(spelling.parse_moment(text), "Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1234.5", 1234.5),
        ("1234,5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("€ 1 234,5", 1234.5),
        ("-0,461", -0.461),
    ],
)
def test_a_number_in_any_spelling(text, number):
    assert spelling.parse_number(text) == number


def test_a_number_with_two_readings_needs_to_be_told():
    with pytest.raises(BadInput, match="fraction or thousands"):
        spelling.parse_number("1.234")
    assert [spelling.parse_number("1.234", lambda mark=mark: mark) for mark in ".,"] == [1.234, 1234]


def test_flight_numbers():
    written = ["fl 0291", "FL-291", "9e291", "U2 0012", "baw12a", "0291"]
    assert list(map(spelling.flight_number, written)) == ["FL291", "FL291", "9E291", "U212", "BAW12A", "291"]
    assert spelling.flight_number("X-D-AEMA") == "X-D-AEMA"  # as the planner names a flight that it adds


@given(st.text("0123456789-+/.,: TZamyeinf\u0663\u00b2", max_size=30))
def test_any_text_is_read_or_refused(text):
    for parse in ("parse_date", "parse_moment", "parse_clock", "parse_number", "parse_count", "parse_yes"):
        try:
            assert getattr(spelling, parse)(text) is not None
        except BadInput as refusal:
            assert str(refusal).startswith("'")  # noqa: PT017
