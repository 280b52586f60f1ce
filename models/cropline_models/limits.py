"""How large a user's files may be. docs/limits.md states each."""

MB = 1_000_000

MAX_PIXELS = 80_000_000
MAX_PICTURE_BYTES = 8 * MAX_PIXELS  # Four channels of 16 bits.
MAX_MODEL_BYTES = 500 * MB
MAX_COCO_BYTES = 200 * MB
MAX_CSV_BYTES = 10 * MB
MAX_TEXT_BYTES = 1 * MB
MAX_CLASSES = 2000
