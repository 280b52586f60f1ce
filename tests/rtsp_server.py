"""GStreamer's RTSP server on loopback, for the system's Python. It prints its port.

Each picture is a bar code of the time at which it was made, in monotonic milliseconds.
"""

import time

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

BITS, BAR_PX, HEIGHT_PX, FPS = 40, 8, 48, 20
PIPELINE = (
    "( appsrc name=sensor is-live=true format=time do-timestamp=true caps=video/x-raw,format=GRAY8,"
    f"width={BITS * BAR_PX},height={HEIGHT_PX},framerate={FPS}/1 ! videoconvert "
    "! video/x-raw,format=I420 ! jpegenc ! rtpjpegpay name=pay0 )"
)


def expose(sensor):
    now_ms = time.monotonic_ns() // 1_000_000
    row = b"".join(bytes([255 * (now_ms >> bit & 1)]) * BAR_PX for bit in range(BITS))
    sensor.emit("push-buffer", Gst.Buffer.new_wrapped(row * HEIGHT_PX))
    return True


def start_sensor(_factory, media):
    GLib.timeout_add(1000 // FPS, expose, media.get_element().get_by_name("sensor"))


Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(PIPELINE)
factory.connect("media-configure", start_sensor)
permissions, token = GstRtspServer.RTSPPermissions(), GstRtspServer.RTSPToken()
for right in "access", "construct":
    permissions.add_permission_for_role("viewer", f"media.factory.{right}", True)
factory.set_permissions(permissions)
token.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("me", "hunter2/#"), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.set_auth(auth)
server.get_mount_points().add_factory("/fruit", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
