"""A crop is what a group of stations sorts. Its stations share labels and models."""

from collections import Counter

import sqlalchemy as sa

from cropline_cloud_sync.protocol.messages import Profile
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.stations import NotFound, read_stations
from cropline_models.errors import InputError


def read_crops(db: sa.Connection) -> list[Row]:
    return list(db.execute(t.crops.select().order_by(t.crops.c.simulated, t.crops.c.name)))


def crop_named(db: sa.Connection, name: str | None, simulated: bool | None = None) -> Row:
    """The name may be left out where there is one crop. Real crops go before simulated ones."""
    known = [crop for crop in read_crops(db) if simulated in (None, crop.simulated)]
    named = [crop for crop in known if name in (None, crop.name)]
    matching = [crop for crop in named if crop.simulated == named[0].simulated]
    if len(matching) == 1:
        return matching[0]
    if not known:
        raise NotFound("no station has reported a crop yet. Start one that has this broker.")
    raise NotFound(f"name one of these crops: {', '.join(sorted({c.name for c in known}))}.")


def running_profile(db: sa.Connection, crop_id: int) -> Profile:
    """That of a station with the model that most of the crop's stations run."""
    stations = read_stations(db, t.stations.c.crop_id == crop_id)
    stations = [each for each in stations if each.online] or stations
    profiles = [each.profile for each in stations if each.profile]
    if not profiles:
        raise InputError("no station sorts this crop now, so there is no model to improve on.")
    uses = Counter(profile.model for profile in profiles)
    return max(profiles, key=lambda profile: uses[profile.model])
