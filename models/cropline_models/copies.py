"""Keeping the copies in a labelled folder on one side of every split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cropline_models.dataset import Item, as_text
from cropline_models.duplicates import Fingerprint, duplicate_groups, fingerprint, join
from cropline_models.errors import InputError
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress, quiet

_MIN_SIDE_PX = 512  # Reduced decoding rounds the size up, which shifts a smaller picture too far.
_MAX_VERSIONS = 5
_MAX_NAMED = 20


@dataclass(frozen=True)
class Copies:
    items: list[Item]
    """Those that share no picture with the test part."""
    groups: list[int]
    """A number for each of those items. Items that share a picture have the same."""
    notes: list[str]


def find_copies(
    items: Sequence[Item], test_part: Sequence[Item] = (), progress: Progress = quiet
) -> Copies:
    """Open every picture, and refuse the items' unreadable ones all at once."""
    everything = [*items, *test_part]
    views = [(index, path) for index, item in enumerate(everything) for path in item.views]
    results = map_pictures(_fingerprint, [path for _, path in views], "Finding copies", progress)
    readable, fingerprints, problems = [], [], []
    for (index, path), result in zip(views, results, strict=True):
        if not isinstance(result, str):
            readable.append((index, path))
            fingerprints.append(result)
        elif index < len(items):
            problems.append(result)
    if problems:
        more = [f"{len(problems) - _MAX_NAMED} more can't be read."] * (len(problems) > _MAX_NAMED)
        raise InputError("\n".join(problems[:_MAX_NAMED] + more))

    links, leaked = [], {}
    shared: list[tuple[Path, Path]] = []
    disputed: list[tuple[Path, Path]] = []
    firsts = _first_copies(fingerprints, [everything[index].label for index, _ in readable])
    lasts = dict(zip(firsts, readable, strict=True))
    for first, (index, path) in zip(firsts, readable, strict=True):
        (owner, original), (last_owner, last) = readable[first], lasts[first]
        if index < len(items) <= last_owner:
            leaked[index] = (path, last)
        elif index < len(items) and index != owner:
            links.append((owner, index))
            pairs = shared if items[owner].label == items[index].label else disputed
            pairs.append((original, path))
    groups = join(len(items), links)
    kept = [index for index in range(len(items)) if index not in leaked]
    notes = [
        f"{what}: {len(pairs)}, such as {as_text(pairs[0][0])} and {as_text(pairs[0][1])}."
        for what, pairs in [
            ("Items left out because the test part has a copy", list(leaked.values())),
            ("Copies, held out with their originals", shared),
            ("Copies filed under another class, to be removed or moved", disputed),
        ]
        if pairs
    ]
    return Copies([items[index] for index in kept], [groups[index] for index in kept], notes)


def _first_copies(fingerprints: Sequence[Fingerprint], labels: Sequence[str]) -> list[int]:
    """Where most of a class seems to be one picture in many versions, its items are just plain."""
    firsts = duplicate_groups(fingerprints)
    distinct = set(zip(firsts, labels, fingerprints, strict=True))
    by_class = Counter(label for _, label, _ in distinct)
    plain = {
        first
        for (first, label), count in Counter(each[:2] for each in distinct).items()
        if count > max(_MAX_VERSIONS, by_class[label] / 2)
    }
    exact: dict[Fingerprint, int] = {}
    return [
        exact.setdefault(fingerprints[index], index) if first in plain else first
        for index, first in enumerate(firsts)
    ]


def _fingerprint(path: Path) -> Fingerprint | str:
    """Or the reason why there is none."""
    try:
        return fingerprint(read_picture(path, _MIN_SIDE_PX))
    except InputError as error:
        return str(error)
