"""Every figure that measuring gives. Configs and recipes check their names against this."""

from typing import NamedTuple

MAX_FIELD_BY_DISTANCE = 4  # No lens that is fit for measuring sees wider.


class Figure(NamedTuple):
    unit: str  # Empty for a count, a ratio or a share. Shares run from 0 to 1.
    meaning: str
    decimals: int = 4


FIGURES = {
    "diameter_mm": Figure("mm", "Of the circle with the outline's area", 2),
    "max_diameter_mm": Figure("mm", "The greatest distance across the outline, D", 2),
    "length_mm": Figure("mm", "At right angles to the width, L", 2),
    "width_mm": Figure("mm", "The narrowest gap that the outline passes, W", 2),
    "area_mm2": Figure("mm²", "Inside the outline, A", 2),
    "perimeter_mm": Figure("mm", "Round the outline, P", 2),
    "volume_ml": Figure("ml", "Of the ellipsoid that fits the outlines. Not for flat items", 2),
    "circularity": Figure("", "4πA / P²"),
    "rectangularity": Figure("", "LW / A"),
    "aspect_ratio": Figure("", "W / L"),
    "smooth_factor": Figure("", "The area left by a 5 by 5 filter, over that left by a 2 by 2"),
    "perimeter_to_diameter": Figure("", "P / D"),
    "perimeter_to_length_width": Figure("", "P / (L + W)"),
    "narrow_factor": Figure("", "D / L"),
    "convexity": Figure("", "A over the area of the convex hull"),
    "perimeter_convexity": Figure("", "P over the perimeter of the convex hull"),
    "eccentricity": Figure("", "Of the ellipse with the same moments: 0 for a circle"),
    "irregularity": Figure("", "The inscribed circle's diameter over the circumscribed one's"),
    "mean_red": Figure("", "sRGB, 0 to 255", 1),
    "mean_green": Figure("", "sRGB, 0 to 255", 1),
    "mean_blue": Figure("", "sRGB, 0 to 255", 1),
    "lightness": Figure("", "CIELAB L* of the mean colour", 2),
    "a_star": Figure("", "CIELAB a*: green below 0, red above", 2),
    "b_star": Figure("", "CIELAB b*: blue below 0, yellow above", 2),
    "hue_deg": Figure("°", "CIELAB hue, from -90 to 270: red is near 35, yellow 90, green 130", 1),
    "red_share": Figure("", "Of the sound skin, with a hue under 50°"),
    "green_share": Figure("", "Of the sound skin, with a hue from 105° to 200°"),
    "citrus_colour_index": Figure("", "1000a / (Lb) in Hunter Lab: green below 0, orange above", 2),
    "colour_deviation": Figure("", "Standard deviation of the grey levels", 2),
    "colour_skewness": Figure("", "Their skewness", 3),
    "colour_kurtosis": Figure("", "Their kurtosis: 3 for a normal distribution", 3),
    "colour_entropy": Figure("bits", "Their entropy", 3),
    "spot_count": Figure("", "Blemishes, each counted once", 0),
    "spot_area_mm2": Figure("mm²", "Their area on the surface", 2),
    "largest_spot_mm2": Figure("mm²", "That of the largest", 2),
    "halo_area_mm2": Figure("mm²", "Discoloured skin around them", 2),
    "diseased_share": Figure("", "The spots' share of the surface that was seen"),
    "surface_seen": Figure("", "The share of the whole surface that was seen"),
}


def rounded(figures: dict[str, float]) -> dict[str, float]:
    """In the table's order, and with no more digits than mean something."""
    return {
        name: round(float(figures[name]), figure.decimals or None)
        for name, figure in FIGURES.items()
        if name in figures
    }
