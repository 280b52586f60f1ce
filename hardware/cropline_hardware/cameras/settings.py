"""What a live camera's driver is told. Importing this loads no driver."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

MULTIPLEXER_PORTS = 4
SWITCH_S = 1.0  # An allowance for opening, starting and closing one camera.
SETTLE_WITHIN_FRAMES = 10  # A sensor takes a few frames to adopt its settings.


@dataclass(frozen=True)
class Imaging:
    """Nothing here is automatic: None asks for the driver's fixed default."""

    size_px: tuple[int, int]
    fps: float
    exposure_us: int
    gain: float | None = None
    focus: float | None = None


@dataclass(frozen=True, repr=False)
class RtspAddress:
    """Prints without its credentials; only `url` has them."""

    url: str

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in ("rtsp", "rtsps") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or "@" in parts.path + parts.query + parts.fragment:
            raise ValueError(
                "write it as rtsp://[USER:PASSWORD@]HOST[:PORT]/PATH. "
                "In a password, write / as %2F, ? as %3F, # as %23 and @ as %40."
            )

    def __repr__(self) -> str:
        # Some cameras take their password in the path or the query.
        bare = re.sub(r"//.*@", "//", self.url)
        return re.sub(r"(?i)((?:pass|pw|token|key|auth|secret)\w*=)[^&]*", r"\1***", bare)


def multiplexed_interval_s(fps: float) -> float:
    """The time between two of one camera's turns, on a full board."""
    return MULTIPLEXER_PORTS * (SWITCH_S + SETTLE_WITHIN_FRAMES / fps)
