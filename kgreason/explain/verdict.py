"""A plain judgement of whether a selector has learned anything."""

from kgreason.runs.summary import Count, Estimate, Overlap, Verdict

_COLLAPSED = 0.02
# From this much agreement beyond chance (Cohen's kappa), the selection is the prior's in all but name.
_REPEATS = 0.9
# A prior leaves most edges tied, so overlap alone misses a selector that just breaks those ties by tiny amounts.
_NEAR_PRIOR = 0.05
_NAMES = {"prior": "the direct-links rule", "selector_prior": "its own prior"}


def judge(
    selects: bool, edges: Count, overlaps: dict[str, Overlap], distance: float | None, gains: dict[str, Estimate]
) -> Verdict:
    """`overlaps` and `gains` are against the controls. The selector has to beat both priors."""
    if not selects:
        return Verdict("no_selector", False, "This model has no selector.")
    if edges.ratio is None or distance is None:
        return Verdict("no_edges", True, "No edge was retrieved for these questions, so there was nothing to select.")
    if not _COLLAPSED < edges.ratio < 1 - _COLLAPSED:
        counts = f"{edges.kept:,} of {edges.retrieved:,} edges ({edges.ratio:.1%})"
        return Verdict("collapsed", True, f"The selector has collapsed: it keeps {counts}.")
    nearest = max(overlaps, key=lambda name: overlaps[name].observed)
    overlap = overlaps[nearest]
    shared = f"{overlap.observed:.0%} of its kept edges are also kept by {_NAMES[nearest]}"
    shared += f", against {overlap.chance:.0%} by chance."
    hardest = min((name for name in _NAMES if name in gains), key=lambda name: gains[name].value, default=None)
    gain = gains[hardest] if hardest else None
    if not (gain and gain.low > 0):
        unproven = "" if gain is None else " It is not measurably more accurate."
        if overlap.observed - overlap.chance >= _REPEATS * (1 - overlap.chance):
            return Verdict("repeats_prior", True, f"The selector only repeats its prior: {shared}{unproven}")
        if distance < _NEAR_PRIOR:
            near = f"keep probabilities differ from it by {distance:.3f} on average."
            return Verdict("repeats_prior", True, f"The selector only repeats its prior: {near}{unproven}")
    if hardest is None or gain is None:
        return Verdict("differs_from_prior", False, f"{shared} Without answers, nothing shows which is better.")
    points = (
        f"{100 * gain.value:+.1f} points of accuracy (95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
    )
    against = f"{_NAMES[hardest]} at the same ratio: {points}. {shared}"
    if gain.low > 0:
        return Verdict("beats_prior", False, f"The selector does better than {against}")
    if gain.high < 0:
        return Verdict("below_prior", True, f"The selector does worse than {against}")
    return Verdict("ties_prior", True, f"The selector is not measurably better than {against}")
