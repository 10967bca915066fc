"""The plan of the site, on the page and in the report."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from stillmark.config.base import Section

IMAGE_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}


class PlanSettings(Section):
    image_file: Path | None = None
    """A PNG, JPEG or WebP picture to draw the plan over, north up."""
    extent: tuple[float, float, float, float] | None = None
    """Its west, south, east and north edges, in the site's grid."""
    crs: str = ""
    """That grid's name in the GeoJSON, such as `EPSG:2056`."""

    @model_validator(mode="after")
    def _check_image(self) -> Self:
        if self.image_file and self.image_file.suffix.lower() not in IMAGE_TYPES:
            raise ValueError("image_file must be a .png, .jpg or .webp file")
        west, south, east, north = self.extent or (0, 0, 0, 0)
        if self.image_file and not (west < east and south < north):
            raise ValueError(
                "image_file needs extent = [west, south, east, north], with east and north the greater"
            )
        return self
