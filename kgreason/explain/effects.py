"""What single edges do to the answer. Gradients only choose what to try; every reported number is a real pass."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgreason.explain.edits import Triple
from kgreason.explain.explanation import Explanation, Flip, Toggle
from kgreason.explain.scene import Floats, Gates, Scene, softmax

# The shortlist: drops that hurt the predicted choice, drops that move any choice, and restorations that do.
_SUPPORTING, _MOVING, _RESTORING = 12, 4, 4
_MAX_FLIP = 12
_TRIED_PER_STEP = 16


def estimates(scene: Scene, gates: Gates, logits: Floats, slopes: Floats) -> Floats:
    """`[distinct triples, C]` the derivative of each probability by a triple's gates, over those set in `gates`."""
    by_logit = np.zeros((len(scene.places), len(logits)))
    by_logit[scene.distinct, scene.choice_of] = slopes * gates
    probabilities = softmax(logits)
    return probabilities * (by_logit - (by_logit @ probabilities)[:, None])


def shortlist(scene: Scene, gates: Gates, logits: Floats, slopes: Floats) -> list[tuple[Triple, bool]]:
    """About 20 toggles worth measuring, each a triple and whether it is restored."""
    kept, closed = (estimates(scene, mask, logits, slopes) for mask in (gates, ~gates))
    support = kept[:, logits.argmax()]
    # A direct link often saturates the model, so its gradient is small although dropping it matters.
    direct = gates & scene.graphs.direct.cpu().numpy() & (scene.choice_of == logits.argmax())
    supporting = _largest(scene, support, direct, _SUPPORTING // 2)
    supporting += _largest(scene, support, scene.setting(gates, supporting, False), _SUPPORTING - len(supporting))
    moving = _largest(scene, np.abs(kept).max(1), scene.setting(gates, supporting, False), _MOVING)
    restoring = _largest(scene, np.abs(closed).max(1), ~gates, _RESTORING)
    return [(triple, False) for triple in supporting + moving] + [(triple, True) for triple in restoring]


def measure(scene: Scene, gates: Gates, logits: Floats, toggles: Sequence[tuple[Triple, bool]]) -> list[Toggle]:
    results = scene.variants(gates, logits, [scene.setting(gates, [triple], value) for triple, value in toggles])
    return [Toggle(*toggle, tuple(row)) for toggle, row in zip(toggles, results.tolist(), strict=True)]


def with_effects(scene: Scene, explanation: Explanation, triples: Iterable[Triple]) -> Explanation:
    """Adds the effects of the shortlist, of the top chain, and of `triples`."""
    gates, toggles = scene.gates(explanation.edits), list(explanation.toggles or ())
    wanted = [(found, not gates[place]) for found in map(scene.find, triples) for place in scene.places[found]]
    if explanation.toggles is None and len(gates):
        logits, slopes = scene.slopes(gates)
        chains = explanation.choices[explanation.prediction].chains[:1]
        wanted += shortlist(scene, gates, logits, slopes) + [(t, False) for chain in chains for t in chain.triples]
    else:
        logits = scene.logits(gates)
    known = {(toggle.triple, toggle.restores) for toggle in toggles}
    toggles += measure(scene, gates, logits, [toggle for toggle in dict.fromkeys(wanted) if toggle not in known])
    edges, ptr = [list(choice.edges) for choice in explanation.choices], scene.subgraphs.triple_ptr
    for toggle in toggles:
        for place in scene.places[toggle.triple]:
            if gates[place] != toggle.restores:
                choice = int(scene.choice_of[place])
                row = place - ptr[choice]
                edges[choice][row] = replace(edges[choice][row], effect=toggle.effect(explanation, choice))
    choices = tuple(replace(c, edges=tuple(own)) for c, own in zip(explanation.choices, edges, strict=True))
    return replace(explanation, choices=choices, toggles=tuple(toggles))


def smallest_change(scene: Scene, explanation: Explanation) -> Flip:
    """Greedy towards each rival choice, then pruned until no edge can be spared. Small, but not provably least."""
    gates, prediction = scene.gates(explanation.edits), explanation.prediction
    logits, best = scene.logits(gates), list[Triple]()
    for rival in np.argsort(-logits)[1:].tolist():
        limit = len(best) - 1 if best else _MAX_FLIP
        best = _pruned(scene, gates, logits, prediction, _towards(scene, gates, prediction, rival, limit)) or best
    # The verdict comes from a fresh pass over the whole question, as an explanation with these edits would make.
    after = softmax(scene.logits(scene.setting(gates, best, False)))
    old, new = (explanation.choices[index].text for index in (prediction, int(after.argmax())))
    if after.argmax() == prediction:
        bare = int(np.argmax([choice.probability_no_edges for choice in explanation.choices]))
        rest = "changes it" if bare != prediction else "does not change it either"
        message = f"No set of at most {_MAX_FLIP} edges was found whose removal changes the answer. "
        message += f"Removing every edge {rest}."
        return Flip((), prediction, tuple(explanation.probabilities), explanation.edits, message)
    message = f"Removing {len(best)} edge{'s' * (len(best) > 1)} changes the answer from “{old}” to “{new}”."
    return Flip(tuple(best), int(after.argmax()), tuple(after.tolist()), explanation.edits.dropping(*best), message)


def _towards(scene: Scene, gates: Gates, prediction: int, rival: int, limit: int) -> list[Triple]:
    """At most `limit` triples whose removal changes the answer, or none."""
    dropped: list[Triple] = []
    sign = (scene.choice_of == prediction).astype(float) - (scene.choice_of == rival)
    while len(dropped) < limit and (usable := gates & (sign != 0)).any():
        logits, slopes = scene.slopes(gates)
        tried = _largest(scene, np.bincount(scene.distinct, sign * slopes * gates), usable, _TRIED_PER_STEP)
        results = scene.variants(gates, logits, [scene.setting(gates, [triple], False) for triple in tried])
        flips = results.argmax(1) != prediction
        pick = int(np.lexsort((results[:, prediction] / results[:, rival].clip(1e-300), ~flips))[0])
        dropped.append(tried[pick])
        if flips[pick]:
            return dropped
        gates = scene.setting(gates, [tried[pick]], False)
    return []


def _pruned(scene: Scene, gates: Gates, logits: Floats, prediction: int, triples: list[Triple]) -> list[Triple]:
    while len(triples) > 1:
        smaller = [[triple for triple in triples if triple != spared] for spared in triples]
        results = scene.variants(gates, logits, [scene.setting(gates, rest, False) for rest in smaller])
        flipping = np.flatnonzero(results.argmax(1) != prediction)
        if not len(flipping):
            break
        triples = smaller[flipping[0]]
    return triples


def _largest(scene: Scene, scores: NDArray, allowed: Gates, count: int) -> list[Triple]:
    """The best-scored distinct triples, among those with a position in `allowed`."""
    rows, triples = np.unique(scene.distinct[allowed]), list(scene.places)
    return [triples[row] for row in rows[np.argsort(-scores[rows], kind="stable")[:count]]]
