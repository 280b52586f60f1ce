"""A camera's picture, for aiming and focusing it."""

import cv2

from cropline_cloud_sync.protocol.jpeg import small_jpeg
from cropline_cloud_sync.protocol.messages import Preview
from cropline_models.pictures import Bgr

LONGEST_PX, QUALITY = 640, 75


def preview(camera: str, bgr: Bgr) -> Preview:
    """Sharpness is the Laplacian's deviation in the middle of the full frame. Focus peaks it."""
    rows, columns = bgr.shape[:2]
    middle = bgr[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    edges = cv2.Laplacian(cv2.cvtColor(middle, cv2.COLOR_BGR2GRAY), cv2.CV_16S)
    sharpness = round(float(cv2.meanStdDev(edges)[1].item()), 1)
    return Preview(camera=camera, sharpness=sharpness, jpeg=small_jpeg(bgr, LONGEST_PX, QUALITY))
