"""Merges single-output LUTs that can share an index into tables of one byte an entry."""

import graphlib
from dataclasses import dataclass

from seqct.mitigations.lut.yosys import Circuit, Lut, Wire

_OUTPUTS = 8


@dataclass
class Merged:
    inputs: set[Wire]
    luts: list[Lut]

    def entries(self, order: list[Wire]) -> list[int]:
        """The table, when bit n of its index is `order[n]`."""

        def output(lut: Lut, index: int) -> int:
            row = sum((index >> order.index(wire) & 1) << n for n, wire in enumerate(lut.inputs))
            return lut.truth >> row & 1

        return [
            sum(output(lut, index) << n for n, lut in enumerate(self.luts))
            for index in range(1 << len(order))
        ]


def merge(circuit: Circuit, inputs: int) -> list[Merged]:
    """In an order of evaluation. Only LUTs of one level are merged, so no cycle can form."""
    drivers = {lut.output: lut for lut in circuit.luts}
    levels = graphlib.TopologicalSorter({lut.output: lut.inputs for lut in circuit.luts})
    levels.prepare()
    # Neighbouring bits of the result come out together if they sit together in one table.
    position = {wire: n for n, wire in reversed(list(enumerate(circuit.outputs)))}
    merged: list[Merged] = []
    while ready := levels.get_ready():
        groups: list[Merged] = []
        luts = (drivers[wire] for wire in ready if wire in drivers)
        for lut in sorted(luts, key=lambda lut: position.get(lut.output, len(circuit.outputs))):
            fitting = [
                group
                for group in groups
                if len(group.luts) < _OUTPUTS and len(group.inputs.union(lut.inputs)) <= inputs
            ]
            if not fitting:
                groups.append(Merged(set(), []))
            best = min(fitting or groups[-1:], key=lambda g: len(set(lut.inputs) - g.inputs))
            best.inputs.update(lut.inputs)
            best.luts.append(lut)
        merged += groups
        levels.done(*ready)
    return merged
