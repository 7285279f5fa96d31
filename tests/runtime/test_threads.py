import pytest
from hypothesis import given
from hypothesis import strategies as st

from webui_anon.runtime.threads import ordered_map, prefetched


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


@given(st.lists(st.integers(), max_size=8), st.integers(0, 8))
def test_prefetching_keeps_the_order_and_passes_an_error_on_in_its_place(values, sound):
    def source():
        yield from values[:sound]
        raise KeyError

    assert list(prefetched(values)) == values
    taken = []
    with pytest.raises(KeyError):
        taken.extend(prefetched(source()))
    assert taken == values[:sound]
