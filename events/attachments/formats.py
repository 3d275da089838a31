"""Telling what a file is from its content, and whether every provider can take it."""

import hashlib
import io
import logging
import warnings

from peerjury.events.attachments.types import PDF, Attachment
from peerjury.events.errors import BadInput

MAX_BYTES = 10_000_000
MAX_PIXELS_A_SIDE = 8000
MAX_PAGES = 100

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
IMAGE_TYPES = tuple(f"image/{name.lower()}" for name in _IMAGE_FORMATS)


class Unusable(BadInput):
    """Why something cannot be attached. The message completes "The attachment ..."."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Unusable(
            f"has {size / 1e6:.1f} MB, over the limit of {MAX_BYTES / 1e6:g} MB. Make it smaller."
        )


def describe(data: bytes) -> Attachment:
    """Raise `Unusable` for any other type, a damaged file, or one past a limit."""
    check_size(len(data))
    found = _pdf(data) if data.startswith(b"%PDF-") else _image(data)
    return found.model_copy(update={"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)})


def _image(data: bytes) -> Attachment:
    from PIL import Image, UnidentifiedImageError

    too_large = Unusable(f"is over {MAX_PIXELS_A_SIDE:,} pixels wide or high. Scale it down.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS) as image,
        ):
            image.verify()
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise Unusable("is not a PNG, JPEG, GIF, WebP or PDF file. Convert it to one.") from None
    except (OSError, SyntaxError, ValueError, IndexError) as error:
        raise Unusable(f"is a damaged image ({error}). Copy it again.") from None
    if max(image.size) > MAX_PIXELS_A_SIDE:
        raise too_large
    # Cameras write JPEG files with a second frame, which Pillow calls MPO.
    name = "JPEG" if image.format == "MPO" else str(image.format)
    return Attachment(media_type=f"image/{name.lower()}", width=image.width, height=image.height)


def _pdf(data: bytes) -> Attachment:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # It reports each flaw that it repairs.
    try:
        pages = len(PdfReader(io.BytesIO(data)).pages)
    except Exception as error:  # A malformed file can raise nearly anything.
        raise Unusable(
            f"is a damaged PDF, or has a password ({error!s:.80}). Save it again without one."
        ) from None
    if not 0 < pages <= MAX_PAGES:
        raise Unusable(f"has {pages:,} pages. Give a PDF of 1 to {MAX_PAGES} pages.")
    return Attachment(media_type=PDF, pages=pages)
