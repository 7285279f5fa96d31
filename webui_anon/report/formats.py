"""How figures read, in pages and in the terminal alike."""

from collections.abc import Sequence

NOT_MEASURED = "not measured"


def percent(share: float | None, decimals: int = 1) -> str:
    return NOT_MEASURED if share is None else f"{share:.{decimals}%}"


def number(value: float | None) -> str:
    if value is None:
        return NOT_MEASURED
    return (
        f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) >= 1e-3 or not value else f"{value:.5f}"
    )


def figure(value: float | None, is_share: bool = False) -> str:
    return percent(value) if is_share else number(value)


def span(ends: Sequence[float] | None, is_share: bool = False) -> str:
    return f"{figure(ends[0], is_share)} to {figure(ends[1], is_share)}" if ends else ""


def frames(runs: Sequence[Sequence[int]], most: int = 8) -> str:
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:most]]
    return ", ".join(shown) + (f" and {len(runs) - most} more" if len(runs) > most else "")
