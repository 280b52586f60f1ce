"""Region methods that treat the picture as a graph. scikit-image loads only when one runs."""

import math
from typing import Any

import cv2
import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.segmentation.regions import (
    INSIDE,
    MERGING_SHARE,
    OUTSIDE,
    mean_colours,
    neighbours,
    seeds,
)
from cropline_models.segmentation.subject import Subject

GRABCUT_ROUNDS = 2
SUPERPIXELS = 400
MAX_NORMALISED_CUT = 0.02


def grabcut(subject: Subject) -> Array:
    marks = seeds(subject)
    likely = subject.contrast > subject.threshold
    if not _both_sides(marks):
        return marks
    classes = np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    classes[marks == OUTSIDE] = cv2.GC_BGD
    cv2.setRNGSeed(0)  # Its colour models start from k-means.
    back, fore = np.zeros((2, 1, 65))
    cv2.grabCut(
        subject.flat, classes, (0, 0, 0, 0), back, fore, GRABCUT_ROUNDS, cv2.GC_INIT_WITH_MASK
    )
    return np.asarray(classes == cv2.GC_PR_FGD, np.uint8)


def random_walker(subject: Subject) -> Array:
    from skimage import segmentation

    marks = seeds(subject)
    if not _both_sides(marks) or marks.all():
        return marks
    return np.asarray(segmentation.random_walker(subject.flat, marks, mode="bf", channel_axis=2))


def _both_sides(marks: Array) -> bool:
    return bool((marks == INSIDE).any() and (marks == OUTSIDE).any())


def normalised_cut(subject: Subject) -> Array:
    from skimage import graph

    labels, adjacency = _superpixels(subject)
    for _, _, edge in adjacency.edges(data=True):
        # Never quite zero, or the solver would meet a graph that is already in pieces.
        edge["weight"] = (
            np.exp(-((edge["weight"] / (MERGING_SHARE * subject.threshold)) ** 2)) + 1e-6
        )
    return np.asarray(graph.cut_normalized(labels, adjacency, MAX_NORMALISED_CUT, rng=0))


def region_adjacency(subject: Subject) -> Array:
    from skimage import graph

    def join(adjacency: Any, source: int, target: int) -> None:
        a, b = adjacency.nodes[source], adjacency.nodes[target]
        b["colour"] = np.average([a["colour"], b["colour"]], 0, [a["size"], b["size"]])
        b["size"] += a["size"]

    def distance(adjacency: Any, _: int, target: int, other: int) -> dict[str, float]:
        return {"weight": math.dist(*(adjacency.nodes[n]["colour"] for n in (target, other)))}

    labels, adjacency = _superpixels(subject)
    limit = MERGING_SHARE * subject.threshold
    return np.asarray(
        graph.merge_hierarchical(labels, adjacency, limit, False, True, join, distance)
    )


def _superpixels(subject: Subject) -> tuple[Array, Any]:
    """Small regions, and their graph weighted by colour distance.

    scikit-image's `rag_mean_color` makes the same graph, but visits every pixel in Python.
    """
    from skimage import graph, segmentation

    labels = segmentation.slic(
        subject.flat,
        SUPERPIXELS,
        0.1,
        max_num_iter=5,
        convert2lab=False,
        start_label=0,
        min_size_factor=0.1,
    )
    means, sizes = mean_colours(labels, subject.flat)
    adjacency = graph.RAG()
    for label, colour in enumerate(means):
        adjacency.add_node(label, labels=[label], colour=colour, size=sizes[label])
    for a, b in neighbours(labels).tolist():
        adjacency.add_edge(a, b, weight=math.dist(means[a], means[b]))
    return labels, adjacency
