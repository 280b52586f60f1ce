"""A small ray tracer, for fruit of known size and colour cards. It shares no code with cropline.

The world has z up. Colours are sRGB, and light adds up in linear units.
"""

from dataclasses import dataclass

import cv2
import numpy as np

CLASSIC = np.array([
    (115, 82, 68), (194, 150, 130), (98, 122, 157), (87, 108, 67),
    (133, 128, 177), (103, 189, 170), (214, 126, 44), (80, 91, 166),
    (193, 90, 99), (94, 60, 108), (157, 188, 64), (224, 163, 46),
    (56, 61, 150), (70, 148, 73), (175, 54, 60), (231, 199, 31),
    (187, 86, 149), (8, 133, 161), (243, 243, 242), (200, 200, 200),
    (160, 160, 160), (122, 122, 121), (85, 85, 85), (52, 52, 52),
]).reshape(4, 6, 3)  # fmt: skip
BROWN, SEPAL_GREEN = (85, 55, 30), (60, 100, 40)


def linear(srgb):
    share = np.asarray(srgb, np.float32) / 255
    return np.where(share > 0.04045, ((share + 0.055) / 1.055) ** 2.4, share / 12.92)


def developed(light, seed=0, blur_px=0.6):
    """What a camera makes of linear RGB: slightly soft, slightly noisy, and BGR."""
    light = cv2.GaussianBlur(np.asarray(light, np.float32), (0, 0), blur_px).clip(0, 1)
    levels = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light) * 255
    noise = 1.5 * np.random.default_rng(seed).standard_normal(levels.shape, np.float32)
    return (levels + noise).round().clip(0, 255).astype(np.uint8)[..., ::-1].copy()


def unit(vector):
    vector = np.asarray(vector, np.float32)
    return vector / np.sqrt((vector * vector).sum(axis=-1, keepdims=True))


def towards(longitude_deg, latitude_deg=0):
    longitude, latitude = np.radians([longitude_deg, latitude_deg])
    return unit([np.cos(longitude), np.sin(longitude), np.tan(latitude)])


def spin(axis, angle_deg):
    return cv2.Rodrigues(unit(axis).astype(float) * np.radians(angle_deg))[0].astype(np.float32)


@dataclass
class Fruit:
    diameter_mm: float
    skin: tuple = (235, 150, 30)
    blemishes: tuple = ()  # Each is a direction and an area in mm².
    stem: object = None  # Its direction. A star-shaped calyx lies opposite.
    calyx: tuple = BROWN
    stretch: tuple = (1, 1, 1)

    def colours(self, directions):
        radius_mm = self.diameter_mm / 2
        colours = np.tile(linear(self.skin), (len(directions), 1))
        for middle, area_mm2 in self.blemishes:
            inside = directions @ middle > 1 - area_mm2 / (2 * np.pi * radius_mm**2)
            colours[inside] = linear(BROWN)
        if self.stem is not None:
            first = unit(np.cross(self.stem, (0.3, 0.5, 0.8)))
            bearing = np.arctan2(directions @ first, directions @ np.cross(self.stem, first))
            off = np.arccos(np.clip(directions @ self.stem, -1, 1))
            colours[off < 0.14] = linear(BROWN)
            colours[np.pi - off < 0.17 + 0.06 * np.cos(5 * bearing)] = linear(self.calyx)
        return colours


@dataclass
class Camera:
    """It looks at `target`, where a pixel is `mm_per_px`."""

    place: tuple
    target: tuple = (0, 0, 0)
    up: tuple = (0, 0, 1)
    mm_per_px: float = 0.4
    size_px: tuple = (400, 320)
    rays_a_pixel: int = 2  # Each way.

    def rays(self):
        line = np.subtract(self.target, self.place).astype(np.float32)
        right = unit(np.cross(line, self.up))
        down = unit(np.cross(line, right))
        n = self.rays_a_pixel
        x, y = (
            ((np.arange(side * n, dtype=np.float32) + 0.5) / n - side / 2) * self.mm_per_px
            for side in self.size_px
        )
        return unit(line + x[None, :, None] * right + y[:, None, None] * down)


def photograph(
    fruit, camera, *, middle=(0, 0, 0), turn=None, backdrop=(40, 80, 150), seed=0, floor=False
):
    """`turn` rotates the fruit. With `floor`, it casts a shadow on the plane z = 0."""
    rays = camera.rays()
    shape, rays = rays.shape, rays.reshape(-1, 3)
    turn = np.eye(3, dtype=np.float32) if turn is None else turn
    place, middle = np.float32(camera.place), np.float32(middle)
    radius_mm = fruit.diameter_mm / 2
    to_ball = turn / np.float32(fruit.stretch) / radius_mm
    lamp = unit(
        unit(place - middle)
        + 0.35 * unit(camera.up)
        + 0.2 * unit(np.cross(camera.up, place - middle))
    )
    light = np.tile(linear(backdrop), (len(rays), 1))
    if floor:
        ground = place - rays * (place[2] / rays[:, 2:]) - middle
        aside_mm = np.linalg.norm(ground - np.outer(ground @ lamp, lamp), axis=1)
        light *= np.interp(aside_mm, (0.9 * radius_mm, 1.15 * radius_mm), (0.45, 1))[:, None]

    start, ways = (place - middle) @ to_ball, rays @ to_ball
    a, b = (ways * ways).sum(axis=1), ways @ start
    room = b * b - a * (start @ start - 1)
    hit = room > 0
    depth = np.full(len(rays), np.inf, np.float32)
    depth[hit] = (-b[hit] - np.sqrt(room[hit])) / a[hit]
    on_ball = unit(start + depth[hit, None] * ways[hit])
    normals = unit(on_ball @ to_ball.T)
    glare = 0.25 * np.maximum((normals * unit(lamp - rays[hit])).sum(axis=1), 0) ** 120
    shade = 0.35 + 0.6 * np.maximum(normals @ lamp, 0)
    light[hit] = fruit.colours(on_ball) * shade[:, None] + glare[:, None]

    if fruit.stem is not None:  # A rod 3 mm thick and 15 mm long.
        axis, offset = turn @ fruit.stem, place - middle
        square = unit(np.cross(rays, axis))
        slope = rays @ axis
        along_mm = (offset @ axis - slope * (rays @ offset)) / (1.0001 - slope**2)
        reach = along_mm * slope - rays @ offset
        on_stem = (np.abs(square @ offset) < 1.5) & (reach < depth)
        light[on_stem & (along_mm > 0) & (along_mm < radius_mm + 15)] = 0.6 * linear(BROWN)
    return developed(
        cv2.resize(light.reshape(shape), camera.size_px, interpolation=cv2.INTER_AREA), seed
    )


def on_a_stand(fruit, views, distance_mm=300, axis=(0, 0, 1), **options):
    """Turn it through one turn before a camera at +x."""
    camera = Camera((distance_mm, 0, 0), **options.pop("camera", {}))
    return [
        photograph(fruit, camera, turn=spin(axis, 360 * n / views), seed=n, **options)
        for n in range(views)
    ]


def colour_card(middle_px=(320, 240), pitch_px=50, turn_deg=0, backdrop=(150, 150, 150)):
    """Linear RGB of a 640 by 480 picture, to be lit and `developed`."""
    card = np.full((420, 620, 3), linear((30, 30, 30)), np.float32)
    for row, column in np.ndindex(4, 6):
        top, left = 20 + 100 * row, 20 + 100 * column
        card[top : top + 80, left : left + 80] = linear(CLASSIC[row, column])
    warp = np.vstack([cv2.getRotationMatrix2D((310, 210), turn_deg, pitch_px / 100), (0, 0, 1)])
    warp[:2, 2] += np.subtract(middle_px, (310, 210))
    warp[2, :2] = 1e-4, -5e-5  # A card is never quite square to the camera.
    return cv2.warpPerspective(card, warp, (640, 480), borderValue=linear(backdrop).tolist())
