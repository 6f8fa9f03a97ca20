"""Geometry: boxes in columns that never overlap, curves that go round them, and room for relation names."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from kgreason.explain.figure import EDGE_FONT_SIZE, NODE_FONT_SIZE, DrawnNode, Point
from kgreason.explain.ranking import Link, Place

CONTEXT: Place = (-1, "Q")
LINE_HEIGHT = 14
_FIRST_X, _PITCH, _TEXT_WIDTH, _PADDING = 110, 174, 92, 7
_TOP, _BOTTOM, _GAP, _MIN_HEIGHT = 34, 12, 18, 210
_MAX_LINES, _MAX_ROWS = 3, 16
_BENDS = (0.06, 0.12, 0.18, 0.24, 0.3, 0.38, 0.46, 0.55, 0.7, 0.9)
_ROUNDNESS = np.array([0, *(sign * step for step in _BENDS for sign in (1, -1))])
# Only the first edges are steered round boxes. In a fuller picture nothing would be gained.
_STEERED = 80
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    column_x: list[float]
    nodes: dict[Place, DrawnNode]

    @property
    def boxes(self) -> Floats:
        """`[N, 4]` x, y, half the width and half the height."""
        return np.array([(n.x, n.y, n.width / 2, n.height / 2) for n in self.nodes.values()])


def text_width(text: str, size: float) -> float:
    """A slight overestimate for Helvetica and its substitutes."""
    return size * sum(map(_advance, text))


def wrap(text: str, width: float, size: float, most_lines: int) -> list[str]:
    """Lines of at most `width`, broken between words where possible, with an ellipsis for what does not fit."""
    lines, rest = list[str](), " ".join(text.split())
    while rest and len(lines) < most_lines:
        fits = max(1, int(np.searchsorted(np.cumsum([_advance(c) for c in rest[:400]]), width / size, "right")))
        if fits < len(rest) and len(lines) == most_lines - 1:
            return [*lines, rest[: max(1, fits - 2)].rstrip() + "…"]
        if fits < len(rest) and " " in rest[: fits + 1]:
            fits = rest.rindex(" ", 0, fits + 1)
        lines.append(rest[:fits])
        rest = rest[fits:].lstrip()
    return lines or [""]


def lay_out(places: Sequence[Place], links: Sequence[Link], last_column: int) -> Layout:
    """Node 0 is the Q node, and the others follow the order of `places`."""
    boxes = {place: _box(place) for place in places}
    size = {place: box.height for place, box in boxes.items()}
    strips, column_x = list[list[Place]](), []
    for column in range(last_column + 1):
        members = [place for place in places if place[0] == column]
        count = max(1, ceil(len(members) / _MAX_ROWS))
        column_x.append(_FIRST_X + _PITCH * (len(strips) + (count - 1) / 2))
        strips += [members[offset::count] for offset in range(count)]
    neighbours: dict[Place, list[Place]] = defaultdict(list)
    for head, tail, _ in links:
        neighbours[head].append(tail)
        neighbours[tail].append(head)
    # An edge that skips a column gets a lane in it, as if it were a thin node.
    skipping = {(min(link[:2]), max(link[:2])) for link in links[:_STEERED] if abs(link.head[0] - link.tail[0]) == 2}
    for number, ends in enumerate(sorted(skipping) if len(strips) == 3 else []):
        strips[1].append(lane := (-2, str(number)))
        size[lane], neighbours[lane] = -_GAP // 3, list(ends)
    inner = max(_MIN_HEIGHT, *(sum(size[place] + _GAP for place in strip) for strip in strips))
    y = _heights(strips, size, neighbours, inner)

    asked = [y[place] for place in places if place[0] == 0]
    nodes = {CONTEXT: DrawnNode(0, "Q", "Q", 18, round(_TOP + fmean(asked or [inner / 2]), 1), 26, 26)}
    x = {place: _FIRST_X + _PITCH * number for number, strip in enumerate(strips) for place in strip}
    for number, (place, box) in enumerate(boxes.items(), 1):
        nodes[place] = replace(box, id=number, x=x[place], y=round(_TOP + y[place], 1))
    return Layout(_FIRST_X + _PITCH * (len(strips) - 1) + 62, _TOP + inner + _BOTTOM, column_x, nodes)


def extend(layout: Layout, links: Sequence[Link]) -> Layout:
    """Give the ends of `links` that have no box one, in a gap of their column or below it. Nothing else moves."""
    for link in links:
        for place, other in ((link.head, link.tail), (link.tail, link.head)):
            if place not in layout.nodes:
                box, x, boxes = _box(place), layout.column_x[place[0]], layout.boxes
                _, centre, _, half = boxes[np.abs(boxes[:, 0] - x) < boxes[:, 2] + box.width / 2 + 2].T
                wanted, reach = layout.nodes.get(other, layout.nodes[CONTEXT]).y, half + box.height / 2 + _GAP
                tried = np.concatenate([[wanted], centre + reach, centre - reach])
                free = tried[(np.abs(tried[:, None] - centre) > reach - 1).all(1) & (tried > _TOP + box.height / 2)]
                y = round(float(min(free, key=lambda y: abs(y - wanted), default=_TOP + box.height)), 1)
                nodes = layout.nodes | {place: replace(box, id=len(layout.nodes), x=x, y=y)}
                layout = replace(layout, nodes=nodes, height=max(layout.height, y + box.height / 2 + _BOTTOM))
    return layout


def _box(place: Place) -> DrawnNode:
    lines = wrap(place[1], _TEXT_WIDTH, NODE_FONT_SIZE, _MAX_LINES)
    width = max(text_width(line, NODE_FONT_SIZE) for line in lines) + 2 * _PADDING
    return DrawnNode(0, place[1], "\n".join(lines), 0, 0, round(width, 1), LINE_HEIGHT * len(lines) + 10)


def _heights(
    strips: list[list[Place]], size: dict[Place, float], neighbours: dict[Place, list[Place]], inner: float
) -> dict[Place, float]:
    """A few barycentre sweeps. The outer columns spread evenly, and the inner ones sit near their neighbours."""
    y = {place: inner * (row + 0.5) / len(strip) for strip in strips for row, place in enumerate(strip)}
    for strip in [strips[0], strips[-1], *strips[1:-1]] * 3:
        wanted = {place: fmean([y[other] for other in neighbours[place]] or [y[place]]) for place in strip}
        strip.sort(key=wanted.__getitem__)
        if strip is strips[0] or strip is strips[-1]:
            wanted = {place: inner * (row + 0.5) / len(strip) for row, place in enumerate(strip)}
        y.update(zip(strip, _apart([wanted[p] for p in strip], [size[p] + _GAP for p in strip], inner), strict=True))
    return y


def _apart(wanted: list[float], sizes: list[float], room: float) -> list[float]:
    """The centres nearest to those wanted at which nothing overlaps: isotonic regression of the free space above."""
    packed = np.cumsum(sizes) - np.array(sizes) / 2
    pools: list[list[float]] = []
    for free in (np.array(wanted) - packed).tolist():
        pools.append([free])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    return (packed + np.clip([fmean(pool) for pool in pools for _ in pool], 0, room - sum(sizes))).tolist()


def curves(layout: Layout, links: Sequence[Link]) -> list[tuple[float, Point]]:
    """Each link's roundness and control point: the straightest curve that misses the boxes and its parallel links."""
    if not links:
        return []
    ids = np.array([(layout.nodes[link.head].id, layout.nodes[link.tail].id) for link in links])
    boxes = layout.boxes
    start, end = boxes[ids[:, 0], None, :2], boxes[ids[:, 1], None, :2]
    via = _via(start, end, _ROUNDNESS)  # [links, candidates, 2]
    cost = np.tile(np.abs(_ROUNDNESS), (len(links), 1))
    cost[boxes[ids[:, 0], 0] == boxes[ids[:, 1], 0], 0] = 0.25
    near = slice(_STEERED)
    t = np.linspace(0.1, 0.9, 23, dtype=np.float32)[:, None]
    x, y = np.moveaxis(on_curve(start[near, None], via[near, :, None], end[near, None], t).astype(np.float32), 3, 0)
    left, top, half_width, half_height = boxes.astype(np.float32).T
    inside = (np.abs(x[..., None] - left) < half_width + 3) & (np.abs(y[..., None] - top) < half_height + 3)
    foreign = (np.arange(len(boxes)) != ids[near, :, None]).all(1)
    outside = (x < 2) | (x > layout.width - 2) | (y < _TOP - 8) | (y > layout.height - 2)
    cost[near] += 0.4 * (inside & foreign[:, None, None]).sum((2, 3)) + outside.sum(2)

    taken: dict[tuple[int, int], list[float]] = defaultdict(list)
    chosen = []
    for row, ((head, tail), preference) in enumerate(zip(ids.tolist(), cost.argsort(1, stable=True), strict=True)):
        # Clockwise from one end is anticlockwise from the other.
        used, sign = taken[min(head, tail), max(head, tail)], 1 if head < tail else -1
        free = (float(_ROUNDNESS[k]) for k in preference if all(abs(sign * _ROUNDNESS[k] - u) > 0.15 for u in used))
        roundness = next(free, 0.05 + 0.9 * (len(used) * 0.618 % 1))
        used.append(sign * roundness)
        chosen.append((row, roundness))
    points = _via(start[:, 0], end[:, 0], np.array([roundness for _, roundness in chosen])).round(1).tolist()
    return [(roundness, (points[row][0], points[row][1])) for row, roundness in chosen]


def label_points(layout: Layout, labelled: Sequence[tuple[Link, Point]]) -> list[Point | None]:
    """A free place on or beside each curve for its relation's name. Earlier ones choose first."""
    occupied, points = layout.boxes + np.array([0, 0, 2, 2]), list[Point | None]()
    along = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74])[:, None]
    for link, via in labelled:
        head, tail = layout.nodes[link.head], layout.nodes[link.tail]
        half = np.array([text_width(link.triple.relation, EDGE_FONT_SIZE) / 2 + 2, EDGE_FONT_SIZE / 2 + 2])
        on = on_curve(np.array([head.x, head.y]), np.array(via), np.array([tail.x, tail.y]), along)
        shifts = [(0, 0), (0, -9), (0, 9), (half[0], 0), (-half[0], 0), (0, -20), (0, 20)]
        tried = (on + np.array(shifts)[:, None]).reshape(-1, 2).round(1)
        clash = (np.abs(tried[:, None] - occupied[:, :2]) < occupied[:, 2:] + half).all(2).any(1)
        fits = (tried > half + np.array([0, _TOP - 12])).all(1) & (tried < [layout.width, layout.height] - half).all(1)
        free = tried[fits & ~clash]
        points.append((float(free[0, 0]), float(free[0, 1])) if len(free) else None)
        if len(free):
            occupied = np.vstack([occupied, [*free[0], *half]])
    return points


def on_curve(start: Floats, via: Floats, end: Floats, t: NDArray) -> Floats:
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * via + t**2 * end


def _via(start: Floats, end: Floats, roundness: Floats) -> Floats:
    """The control point that vis-network gives a curved edge."""
    dx, dy = np.moveaxis(end - start, -1, 0)
    angle, reach = np.arctan2(dy, dx) - roundness * np.pi / 2, np.hypot(dx, dy) * (1 + np.abs(roundness)) / 2
    return start + np.stack([reach * np.cos(angle), reach * np.sin(angle)], axis=-1)


@cache
def _advance(character: str) -> float:
    if character in " ijlftrI.,:;'!|()-":
        return 0.34
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.02 if character.isascii() else 1.25
    return 0.57 if character.isascii() and not character.isupper() else 0.78
