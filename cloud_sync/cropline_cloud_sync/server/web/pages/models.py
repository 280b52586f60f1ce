"""Each crop's labels and models: retrain, approve, follow the rollout, roll back."""

import sqlalchemy as sa

from cropline_cloud_sync.server import reports, rollout
from cropline_cloud_sync.server.learning.requests import UNDER_WAY, request_retraining
from cropline_cloud_sync.server.reports import Json
from cropline_cloud_sync.server.web.pages.frame import Panel, Site, frame

MODELS_SHOWN = 10
ACTIONS = {
    "retrain": request_retraining,
    "approve": rollout.approve,
    "roll-back": rollout.roll_back,
}


def models_page(site: Site) -> None:
    async def act(what: Json) -> None:
        await site.attempt(lambda db: ACTIONS[what["do"]](db, int(what["id"])))
        if found := await site.attempt(_read):
            panel.show(found)

    with frame(site, "models"):
        panel = Panel("models")
        panel.on_act(act)
        site.keep_fresh(_read, panel.show)


def _read(db: sa.Connection) -> Json:
    crops, models = reports.crops(db), reports.models(db)
    for model in models:
        model["approvable"] = model["state"] in rollout.APPROVABLE
        model["rolling"] = model["state"] in rollout.ROLLING
    for crop in crops:
        own = [model for model in models if model["crop_id"] == crop["id"]]
        crop["models"] = [m for n, m in enumerate(own) if n < MODELS_SHOWN or m["rolling"]]
        crop["busy"] = any(model["state"] in UNDER_WAY for model in own)
        crop["labels"] = sorted(crop["labels"].items())
    return {"crops": crops}
