"""Sound input with a little damage, which gets deeper into a parser than noise does."""

import copy
import math
from random import Random

from hypothesis import strategies as st

ODD_NUMBERS = [0, 1, -1, 2, 0.5, 360, 65536, 2**31, 2**63, 10**400, 1e-320, 1e-9, 1e308, -1e308]
ODD_TEXTS = ["", " ", "\0", "é", "a/#", "../a", "~nobody-here", "x" * 300, "=1", "end", "pass"]
ODD_TIMES = ["0001-01-01T00:00:00", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"]
ODD_SHAPES = [None, True, math.nan, math.inf, [], {}, [1], [[]], ["a"], {"a": 1}, {"": {}}]
ODD_VALUES = [*ODD_NUMBERS, *ODD_TEXTS, *ODD_TIMES, *ODD_SHAPES]

# Left to choose the places itself, hypothesis would seldom leave the first few.
_chances = st.integers(0, 2**32).map(Random)


def damaged(sound, pieces):
    """The bytes, with a few stretches replaced by noise or by one of the pieces."""

    def damage(chance):
        content = sound
        for _ in range(chance.choice([1, 1, 2, 3])):
            at = chance.randint(0, len(content))
            new = chance.choice([b"", chance.randbytes(1), *chance.choices(pieces, k=2)])
            gone = chance.choice([0, 0, 1, len(new), len(new), 20, len(content)])
            content = content[:at] + new + content[at + gone :]
        return content

    return _chances.map(damage)


def altered(sound):
    """The dicts and lists, with a value or two removed or replaced by odd ones."""

    def alter(chance):
        root = copy.deepcopy(sound)
        for _ in range(chance.choice([1, 1, 2])):
            holder, key = chance.choice(list(_places(root)) or [({0: 0}, 0)])
            alike = ODD_TEXTS + ODD_TIMES if isinstance(holder[key], str) else ODD_NUMBERS
            if chance.random() < 0.15:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(chance.choice(chance.choice([alike, ODD_VALUES])))
        return root

    return _chances.map(alter)


def _places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 8)):
            yield node, key
            yield from _places(node[key])
