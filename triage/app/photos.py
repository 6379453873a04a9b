"""Photos for the model. They are not redacted, so they are kept beside the journal, which holds their hashes."""

import hashlib
import io
from pathlib import Path

from triage.core.errors import UsageError
from triage.core.extras import require_extra
from triage.core.files import private_folder, write_whole
from triage.core.values import value_class

MAX_BYTES = 50_000_000
_MOST_PIXELS = 120_000_000
_LONG_EDGE = 2000  # enough to read a console, and within what the API takes


@value_class
class Photos:
    folder: Path

    def keep(self, original: bytes) -> str:
        """Stores it scaled, upright and without any metadata. Returns its hash."""
        require_extra("photo", "PIL")
        from PIL import Image, ImageOps, UnidentifiedImageError

        try:
            with Image.open(io.BytesIO(original), formats=("JPEG", "PNG", "WEBP", "GIF")) as image:
                if len(original) > MAX_BYTES or image.width * image.height > _MOST_PIXELS:
                    raise ValueError("it is over the limit of 50 MB or 120 megapixels")
                image.thumbnail((_LONG_EDGE, _LONG_EDGE))
                upright = ImageOps.exif_transpose(image).convert("RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            why = "it is not JPEG, PNG, WebP or GIF" if isinstance(error, UnidentifiedImageError) else error
            raise UsageError(f"The photo cannot be used: {why}. Save it as an ordinary JPEG.") from error
        Image.frombytes("RGB", upright.size, upright.tobytes()).save(bare := io.BytesIO(), "JPEG", quality=85)
        name = hashlib.sha256(bare.getvalue()).hexdigest()
        write_whole(private_folder(self.folder) / f"{name}.jpg", bare.getvalue())
        return name

    def get(self, name: str) -> bytes | None:
        path = self.folder / f"{name}.jpg"
        return path.read_bytes() if path.exists() else None
