"""The elements of gama-local XML, and a parser that lets nothing else through."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from stillmark.errors import InputError

_SIGHT = "to val stdev from_dh to_dh extern"
_ELEMENTS = {
    # name: (attributes, children)
    "": ("", "gama-local gama-xml"),
    "gama-local": ("version", "network"),
    "gama-xml": ("version", "network"),
    "network": ("axes-xy angles epoch", "description parameters points-observations"),
    "description": ("", ""),
    "parameters": (
        "sigma-apr conf-pr tol-abs sigma-act update-constrained-coordinates algorithm language encoding "
        "angles angular latitude ellipsoid cov-band",
        "",
    ),
    "points-observations": (
        "distance-stdev direction-stdev angle-stdev zenith-angle-stdev azimuth-stdev",
        "point obs coordinates height-differences vectors",
    ),
    "point": ("id x y z fix adj", ""),
    "obs": ("from orientation from_dh", "direction distance angle s-distance z-angle azimuth dh cov-mat"),
    "direction": (f"from {_SIGHT}", ""),
    "distance": (f"from {_SIGHT}", ""),
    "s-distance": (f"from {_SIGHT}", ""),
    "z-angle": (f"from {_SIGHT}", ""),
    "azimuth": (f"from {_SIGHT}", ""),
    "angle": ("from bs fs val stdev from_dh bs_dh fs_dh extern", ""),
    "height-differences": ("", "dh cov-mat"),
    "dh": ("from to val stdev dist extern", ""),
    "coordinates": ("extern", "point cov-mat"),
    "vectors": ("", "vec cov-mat"),
    "vec": ("from to dx dy dz from_dh to_dh extern", ""),
    "cov-mat": ("dim band", ""),
}
_ALLOWED = {name: (set(known.split()), children.split()) for name, (known, children) in _ELEMENTS.items()}
_ENTITY_IN_ATTRIBUTE = re.compile(rb"""=\s*["'][^"'<&=]*&(?!#|(?:amp|lt|gt|quot|apos);)([\w.-]+);""")
_HOLD_TEXT = ("description", "cov-mat")


@dataclass(slots=True)
class Element:
    name: str
    attributes: dict[str, str]
    """With white space tidied, and without those that are empty."""
    line: int
    children: list["Element"] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    def named(self, name: str) -> Iterator["Element"]:
        return (child for child in self.children if child.name == name)


def parse_elements(content: bytes) -> Element:
    """The root element. No DTD is fetched, and a file that declares an entity is refused."""
    # Gama writes cp-1250 and cp-1251 for what Python calls cp1250 and cp1251.
    content = re.sub(rb"""\A(<\?xml[^>]*encoding=["']cp)-""", rb"\1", content)
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = parser.specified_attributes = True
    open_elements = [Element("", {}, 0)]

    def start(qualified: str, attributes: dict[str, str]) -> None:
        name, parent = qualified.rpartition(" ")[2], open_elements[-1]
        _check(name, attributes, parent.name)
        tidy = {key: text for key, value in attributes.items() if (text := " ".join(value.split()))}
        parent.children.append(element := Element(name, tidy, parser.CurrentLineNumber))
        open_elements.append(element)

    def text(data: str) -> None:
        if open_elements[-1].name in _HOLD_TEXT:
            open_elements[-1].text.append(data)
        elif data.strip():
            raise InputError(f"<{open_elements[-1].name}> cannot hold the text {data.strip()[:40]!r}")

    def entity(name: str, *_: object) -> None:
        raise InputError(f"XML entities are not expanded: write out the entity {name!r}")

    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        raise InputError(f"this is not well-formed XML ({error}); a table's name must end in .csv") from None
    except (LookupError, ValueError) as error:
        raise InputError(f"line {parser.CurrentLineNumber}: {error}") from None
    # Where a file names a DTD, expat drops an unknown entity from an attribute without a word.
    if found := _ENTITY_IN_ATTRIBUTE.search(content):
        entity(found[1].decode(errors="replace"))
    return open_elements[0].children[0]


def _check(name: str, attributes: dict[str, str], parent: str) -> None:
    if name not in (expected := _ALLOWED[parent][1]):
        if not parent:
            raise InputError(f"the file starts with <{name}>, and a network starts with <gama-local>")
        choices = ", ".join(expected) or "no elements"
        raise InputError(f"<{name}> is not supported inside <{parent}>, which may hold {choices}")
    for key in attributes:
        # Attributes of another namespace, such as xsi:schemaLocation, are not the format's.
        if key not in _ALLOWED[name][0] and " " not in key:
            raise InputError(f"<{name}> has no attribute {key!r}")
