"""Give each method one colour for a whole study."""

from collections import Counter
from collections.abc import Mapping, Sequence

from chomp.plots import palette
from chomp.studies.design import MethodLabel

# The built-in methods look the same in every study, where the others leave them room.
_USUAL = {
    "refit": palette.VERMILION,
    "chomp": palette.BLUE,
    "chomp, order 1": palette.SKY,
    "chomp, order 2": palette.BLUE,
    "chomp, order 3": palette.PURPLE,
    "chomp, order 4": palette.GREEN,
    "published, order 1": palette.OLIVE,
    "published, order 2": palette.WINE,
    "published, order 4": palette.INDIGO,
    "group_lasso": palette.ORANGE,
    "oracle": palette.GREY,
    "fcss": palette.BLUE,
}


def method_colours(
    sweeps: Mapping[str, Sequence[MethodLabel]], chosen: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """Return each sweep's colours by label. ``chosen`` holds the user's, by label or by name.

    Methods that meet in a sweep differ in colour for as long as the palette lasts.
    """
    methods = [method for sweep in sweeps.values() for method in sweep]
    colours = {m.identity: chosen[m.name] for m in methods if m.name in chosen}
    colours |= {m.identity: chosen[m.label] for m in methods if m.label in chosen}
    groups = [{method.identity for method in sweep} for sweep in sweeps.values()]
    for method in sorted(methods, key=lambda method: method.identity not in _USUAL):
        if method.identity in colours:
            continue
        met = set().union(*(group for group in groups if method.identity in group))
        nearby = Counter(_as_in_palette(colours[other]) for other in met if other in colours)
        anywhere = Counter(colours.values())
        usual = colours.get(method.family) or _USUAL.get(method.family)
        candidates = [*([usual] if usual else []), *palette.PALETTE]
        colours[method.identity] = min(
            candidates, key=lambda c: (nearby[_as_in_palette(c)], c != usual, anywhere[c])
        )
    return {name: {m.label: colours[m.identity] for m in sweep} for name, sweep in sweeps.items()}


def _as_in_palette(colour: str) -> str:
    """Let a user's ``black`` keep the palette's black from being given out again."""
    if colour in palette.PALETTE:
        return colour
    from matplotlib.colors import to_hex

    return to_hex(colour).upper()
