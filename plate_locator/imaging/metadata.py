"""The little of a file's metadata that may be written again. Each item is chosen by name."""

import re
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

_MAIN_TAGS = (Base.Make, Base.Model, Base.DateTime)
_PHOTO_TAGS = (
    *(Base.DateTimeOriginal, Base.DateTimeDigitized),
    *(Base.OffsetTime, Base.OffsetTimeOriginal, Base.OffsetTimeDigitized),
    *(Base.SubsecTime, Base.SubsecTimeOriginal, Base.SubsecTimeDigitized),
    *(Base.FocalLength, Base.FocalLengthIn35mmFilm),
)
_PANORAMA_FIELD = re.compile(rb"""GPano:(\w{1,40})(?:=["']|>)([\w.:+-]{1,40})["'<]""")
_PANORAMA = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" %s/>'
    b"</rdf:RDF></x:xmpmeta>"
)
_MAX_PANORAMA_FIELDS = 50
_PNG_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")


@dataclass(frozen=True)
class Location:
    """Geolocation metadata: position, time, the lens, and a panorama's geometry."""

    exif: bytes = b""
    xmp: bytes = b""


def extract_location(image: Image.Image) -> Location:
    """Built anew, since thumbnails hide in EXIF's second directory, in maker notes and in XMP."""
    exif = b""
    with suppress(Exception):  # damaged EXIF does not spoil the image
        exif = _copy_allowed_tags(image.getexif())
    xmp = image.info.get("xmp")
    fields = dict(_PANORAMA_FIELD.findall(xmp)[:_MAX_PANORAMA_FIELDS]) if type(xmp) is bytes else {}
    attributes = b" ".join(b'GPano:%s="%s"' % field for field in fields.items())
    return Location(exif, _PANORAMA % attributes if fields else b"")


def _copy_allowed_tags(source: Image.Exif) -> bytes:
    exif = Image.Exif()
    exif.update({tag: source[tag] for tag in _MAIN_TAGS if tag in source})
    image = source.get_ifd(IFD.Exif)
    if chosen := {tag: image[tag] for tag in _PHOTO_TAGS if tag in image}:
        exif[IFD.Exif] = chosen
    if position := source.get_ifd(IFD.GPSInfo):
        exif[IFD.GPSInfo] = dict(position)
    return exif.tobytes() if exif else b""


def extract_png_colour_chunks(data: bytes) -> PngInfo:
    """The PNG chunks that describe colour without an ICC profile."""
    chunks, start = PngInfo(), 8
    while (name := data[start + 4 : start + 8]) not in (b"IDAT", b""):
        end = start + 8 + int.from_bytes(data[start : start + 4])
        if name in _PNG_COLOUR_CHUNKS:
            chunks.add(name, data[start + 8 : end])
        start = end + 4
    return chunks
