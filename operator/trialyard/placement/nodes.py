"""The cluster's nodes, each at a fixed position in the ledger's arrays."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar, cast

import numpy as np

from trialyard.api.config import Pool
from trialyard.placement.gpus import PARTS, Offers
from trialyard.placement.node_amounts import Ints, Mask, zeros
from trialyard.placement.node_rules import HOSTNAME, Node, NodeRules, Requirement, Terms, selects

T = TypeVar("T", bound=Hashable)

_MOST_COLUMNS = 256


class Column(Generic[T]):
    """One fact about every node, as small integers. Code 0 is the blank, which empty positions have too."""

    def __init__(self, fact: Callable[[Node], T], blank: T, nodes: Sequence[Node | None]) -> None:
        self.values = [blank]
        self.codes = zeros(len(nodes))
        self._fact = fact
        self._code_of = {blank: 0}
        for position, node in enumerate(nodes):
            self.update(position, node)

    def update(self, position: int, node: Node | None) -> None:
        value = self.values[0] if node is None else self._fact(node)
        code = self._code_of.setdefault(value, len(self.values))
        if code == len(self.values):
            self.values.append(value)
        self.codes[position] = code

    def where(self, value: T) -> Mask:
        return np.equal(self.codes, self._code_of.get(value, -1))

    def among(self, values: Sequence[T]) -> Mask:
        chosen = np.zeros(len(self.values), np.bool_)
        chosen[[self._code_of[each] for each in values if each in self._code_of]] = True
        return chosen[self.codes]


class NodeTable:
    def __init__(self) -> None:
        # Changes with any node, and with the pools.
        self.version = 0
        self.at: list[Node | None] = []
        self.position: dict[str, int] = {}
        self._names: list[str] = []
        self._vacant: list[int] = []
        self._columns: dict[Hashable, Column[Any]] = {}
        self._pools: Sequence[Pool] = ()
        self._remembered: tuple[int, dict[Hashable, Ints]] = (0, {})

    @property
    def size(self) -> int:
        return len(self.at)

    def name(self, position: int) -> str:
        return self._names[position]

    def node(self, position: int) -> Node:
        node = self.at[position]
        assert node is not None
        return node

    def set_pools(self, pools: Sequence[Pool]) -> None:
        self._pools = pools
        self._columns.pop("pool", None)
        self.version += 1

    def reserve(self, name: str) -> int:
        """A pod can be seen before its node is, and can outlast it."""
        if name not in self.position:
            if not self._vacant:
                added = 16 + self.size // 8
                self._vacant = list(reversed(range(self.size, self.size + added)))
                self.at += [None] * added
                self._names += [""] * added
                self._columns.clear()
                self.version += 1
            self.position[name] = self._vacant.pop()
            self._names[self.position[name]] = name
        return self.position[name]

    def vacate(self, position: int) -> None:
        del self.position[self._names[position]]
        self._vacant.append(position)

    def put(self, position: int, node: Node | None) -> None:
        self.at[position] = node
        self.version += 1
        # Where nodes come and go, a column of their names would otherwise grow without end.
        self._columns = {
            key: each for key, each in self._columns.items() if len(each.values) <= 2 * self.size
        }
        for column in self._columns.values():
            column.update(position, node)

    def pools(self) -> Column[str]:
        return self._column("pool", self._pool_of, "")

    def in_service(self) -> Mask:
        return self._column("in service", lambda node: node.in_service, False).where(True)

    def exclusions(self, rules: NodeRules) -> Column[str]:
        return self._column(rules, rules.bar, "")

    def gpus(self) -> Column[Offers]:
        none: Offers = ()
        return self._column("gpus", lambda node: node.gpus, none)

    def gpu_slices(self, pool: str) -> Offers:
        kinds = self.gpus()
        present = np.unique(kinds.codes[self.pools().where(pool)])
        return tuple(
            sorted({offer for code in present for offer in kinds.values[code] if offer.sliced} - {PARTS})
        )

    def domains(self, key: str) -> Column[str | None]:
        def domain(node: Node) -> str | None:
            return node.labels.get(key, f"node {node.name}" if key == HOSTNAME else None)

        return self._column(("domain", key), domain, None)

    def label(self, key: str) -> Column[str | None]:
        return self._column(("label", key), lambda node: node.labels.get(key), None)

    def having(self, key: Hashable, fact: Callable[[Node], bool]) -> Mask:
        return self._column(key, fact, False).where(True)

    def matching(self, terms: Terms) -> Mask:
        matching = np.zeros(self.size, np.bool_)
        for term in filter(None, terms):
            matching |= np.logical_and.reduce([self._meeting(each) for each in term])
        return matching

    def remembered(self, key: Hashable, make: Callable[[], Ints]) -> Ints:
        """Until a node changes."""
        if self._remembered[0] != self.version or len(self._remembered[1]) > _MOST_COLUMNS:
            self._remembered = self.version, {}
        if (known := self._remembered[1].get(key)) is None:
            known = self._remembered[1][key] = make()
        return known

    def _meeting(self, requirement: Requirement) -> Mask:
        column = self.label(requirement.key)
        if requirement.is_field:
            column = self._column("name", lambda node: node.name, None)
        if requirement.operator == "In":
            return column.among(requirement.values)
        return column.among([value for value in column.values if requirement.holds(value)])

    def pool_of(self, node: Node) -> Pool | None:
        return next((pool for pool in self._pools if selects(pool.node_selector.items(), node)), None)

    def _pool_of(self, node: Node) -> str:
        return pool.name if (pool := self.pool_of(node)) else ""

    def _column(self, key: Hashable, fact: Callable[[Node], T], blank: T) -> Column[T]:
        column = self._columns.pop(key, None) or Column(fact, blank, self.at)
        # The most recently used come last.
        self._columns[key] = column
        if len(self._columns) > _MOST_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return cast(Column[T], column)
