"""What Python can reach on Slicer's and CTK's widgets. The JSON file is moc's output for their headers."""

import functools
import json
from dataclasses import dataclass, field

from support import WIDGET_API

CLASSES = json.loads(WIDGET_API.read_text())["classes"]


@dataclass
class Members:
    properties: dict = field(default_factory=dict)
    signals: list = field(default_factory=list)
    methods: set = field(default_factory=set)
    enums: set = field(default_factory=set)


@functools.cache
def members(className):
    """Those of a class and its bases, down to the first class of Qt's own."""
    found = Members()
    while entry := CLASSES.get(className):
        found.properties = entry["properties"] | found.properties
        found.signals += [signal["signature"] for signal in entry["signals"]]
        found.methods |= {method["name"] for method in entry["slots"] + entry["invokables"]}
        found.enums |= {name for names in entry["enums"].values() for name in names}
        className = entry["base"]
    return found
