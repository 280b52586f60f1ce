"""The two reasons to refuse a picture."""

from cropline_models.errors import InputError
from cropline_models.limits import MAX_PIXELS


def too_large() -> InputError:
    return InputError(
        f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Save it smaller."
    )


def unreadable() -> InputError:
    return InputError(
        "is empty, cut short or not a picture that can be read. "
        "Save it again as JPEG or PNG, or remove it."
    )
