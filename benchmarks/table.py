"""The table that a run prints."""

from collections.abc import Iterable
from dataclasses import dataclass

SANDBOX, SIMULATED, KUBELETS = "sandbox", "sandbox, simulated nodes", "real kubelets"


@dataclass(frozen=True)
class Target:
    bound: float
    at_least: bool = False
    absolute: bool = False
    """It bounds Trialyard's own figure, not the ratio."""


@dataclass(frozen=True)
class Row:
    case: str
    cluster: str
    unit: str
    ours: float
    baseline: float | None = None
    baseline_name: str = ""
    target: Target | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.baseline if self.baseline else None

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        figure = self.ours if self.target.absolute else self.ratio
        if figure is None:
            return False
        return figure >= self.target.bound if self.target.at_least else figure <= self.target.bound

    def cells(self) -> list[str]:
        target = ""
        if self.target:
            unit = f" {self.unit}" if self.target.absolute else ""
            target = f"{'≥' if self.target.at_least else '≤'} {self.target.bound:g}{unit}"
        return [
            self.case,
            self.cluster,
            f"{number(self.ours)} {self.unit}" + (f" ({self.note})" if self.note else ""),
            "" if self.baseline is None else f"{number(self.baseline)} {self.unit}, {self.baseline_name}",
            "" if self.ratio is None else number(self.ratio),
            target,
            {None: "", True: "yes", False: "**no**"}[self.met],
        ]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def as_markdown(rows: Iterable[Row]) -> str:
    header = ["case", "cluster", "Trialyard", "baseline", "ratio", "target", "met"]
    lines = [header, ["---"] * len(header), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
