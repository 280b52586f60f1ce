"""What a sprayer's cameras see of the ground, and of each nozzle's track."""

from cropline_edge.config.sprayer import FieldCamera, Nozzle, SprayerConfig
from cropline_models.ground import GroundView, from_marks, from_mounting

CELLS_A_PLANT = 4
MAX_MODEL_SMEAR_PX = 2


def ground_view(config: SprayerConfig, camera: FieldCamera) -> GroundView:
    if camera.marks:
        to_ground = from_marks(camera.marks)
    else:
        assert camera.fov_deg and camera.height_mm and camera.x_mm is not None
        place = camera.x_mm, camera.y_mm, camera.height_mm, camera.tilt_deg
        to_ground = from_mounting(camera.size_px, camera.fov_deg, *place)
    finest_mm = min(config.targets.min_plant_mm / CELLS_A_PLANT, 5)
    return GroundView(to_ground, camera.size_px, camera.ignore_px, finest_mm)


def max_smear_mm(config: SprayerConfig, view: GroundView) -> float:
    """A model reads texture; colour alone survives a smear of half the smallest plant."""
    return (
        MAX_MODEL_SMEAR_PX * view.mm_per_px
        if config.uses_model
        else config.targets.min_plant_mm / 2
    )


def track_seen_mm(view: GroundView, nozzle: Nozzle) -> tuple[float, float] | None:
    """Return the stretch of a nozzle's track that is seen in its middle and near both its sides."""
    spans = [view.seen_mm(nozzle.y_mm + share * nozzle.width_mm) for share in (-0.4, 0, 0.4)]
    if not all(spans):
        return None
    nears_mm, fars_mm = zip(*filter(None, spans), strict=True)
    return (max(nears_mm), min(fars_mm)) if max(nears_mm) < min(fars_mm) else None
