"""Sound input with a little damage, which gets deeper into a parser than noise does."""

import copy
import math

from hypothesis import strategies as st

ODD_NUMBERS = [0, 1, -1, 2, 0.5, 360, 65536, 2**31, 2**63, 10**400, 1e-320, 1e-9, 1e308, -1e308]
ODD_TEXTS = ["", " ", "\0", "é", "a/#", "../a", "~nobody-here", "x" * 300, "=1", "end", "pass"]
ODD_TIMES = ["0001-01-01T00:00:00", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"]
odd_values = st.recursive(
    st.sampled_from([*ODD_NUMBERS, math.nan, math.inf, *ODD_TEXTS, *ODD_TIMES, True, None])
    | st.integers(-10, 3000)
    | st.floats(0, 3000),
    lambda each: st.lists(each, max_size=4) | st.dictionaries(st.sampled_from(ODD_TEXTS), each),
    max_leaves=4,
)


@st.composite
def damaged(draw, sound, pieces=()):
    """The bytes, with a few stretches replaced by noise or by one of the pieces."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(sound)))
        new = draw(st.binary(max_size=4) | st.sampled_from([b"", *pieces]))
        gone = draw(st.sampled_from([0, 1, len(new), len(new), 20, len(sound)]))
        sound = sound[:at] + new + sound[at + gone :]
    return sound


@st.composite
def altered(draw, sound):
    """The dicts and lists, with a few values removed or replaced by odd ones."""
    root = copy.deepcopy(sound)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(root)):
            holder, key = draw(st.sampled_from(places))
            if draw(st.integers(0, 4)) == 4:
                del holder[key]
            elif type(holder[key]) in (int, float) and draw(st.booleans()):
                holder[key] = draw(st.sampled_from(ODD_NUMBERS))
            else:
                holder[key] = draw(odd_values)
    return root


def _places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 8)):
            yield node, key
            yield from _places(node[key])
