"""The table of methods."""

from collections.abc import Callable
from typing import NamedTuple

from cropline_models.measure.pixels import Array
from cropline_models.segmentation import edges, graphs, hierarchy, pixel_classes, regions
from cropline_models.segmentation.catalogue import BACKGROUND, WATERSHED
from cropline_models.segmentation.outputs import EDGES, LEVELS, MASK, REGIONS, Output
from cropline_models.segmentation.subject import Subject

FINE_PX, COARSE_PX = 640, 320


class Method(NamedTuple):
    run: Callable[[Subject], Array]
    output: Output
    side_px: int = FINE_PX  # A larger picture is reduced to this first.

    def find(self, subject: Subject) -> Array:
        return self.output.item(self.run(subject), subject)


METHODS = {
    BACKGROUND: Method(pixel_classes.background, MASK),
    "otsu": Method(pixel_classes.otsu, MASK),
    "kapur": Method(pixel_classes.kapur, MASK),
    "adaptive": Method(pixel_classes.adaptive, MASK),
    "colour-index": Method(pixel_classes.colour_index, MASK),
    "k-means": Method(pixel_classes.k_means, REGIONS),
    "fuzzy-c-means": Method(pixel_classes.fuzzy_c_means, REGIONS),
    "sobel": Method(edges.sobel, EDGES),
    "canny": Method(edges.canny, EDGES),
    "fuzzy-edges": Method(edges.fuzzy_edges, EDGES),
    WATERSHED: Method(regions.watershed, REGIONS),
    "region-growing": Method(regions.region_growing, REGIONS),
    "split-and-merge": Method(regions.split_and_merge, REGIONS, COARSE_PX),
    "grabcut": Method(graphs.grabcut, REGIONS, COARSE_PX),
    "random-walker": Method(graphs.random_walker, REGIONS, COARSE_PX),
    "normalised-cut": Method(graphs.normalised_cut, REGIONS, COARSE_PX),
    "region-adjacency": Method(graphs.region_adjacency, REGIONS, COARSE_PX),
    "divide-and-link": Method(hierarchy.divide_and_link, LEVELS, COARSE_PX),
    "fuzzy-boundary": Method(hierarchy.fuzzy_boundary, EDGES, COARSE_PX),
}
