import pytest
from hypothesis import given
from hypothesis import strategies as st

from webui_anon.runtime.threads import ordered_map


@given(st.lists(st.lists(st.integers(), max_size=6), max_size=12), st.integers(1, 5))
def test_nested_maps_keep_their_order_and_never_deadlock(rows, ahead):
    assert list(ordered_map(lambda row: list(ordered_map(abs, row, ahead)), rows, ahead)) == [
        [abs(value) for value in row] for row in rows
    ]


def test_only_a_few_items_are_taken_ahead_and_errors_come_through():
    items = iter(range(-2, 1000))
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda value: 1 / value, items, 3))
    assert next(items) < 5
