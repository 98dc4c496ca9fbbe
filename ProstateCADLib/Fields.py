"""The rows of a form. Each keeps its value in the scene, and its widget only shows it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from prostatecad.settings import Option
from ProstateCADLib.Parameters import Parameters


class Field:
    widget: Any
    signal = ""  # of the widget, when the user has changed it

    def __init__(self, parameters: Parameters, spec: Option, label: str) -> None:
        self.parameters, self.spec, self.name = parameters, spec, spec.name
        self.label = qt.QLabel(label)
        self.visible = True  # a hidden field counts as left at its default
        self._showing = False

    def connect(self) -> None:
        self.widget.connect(self.signal, self._onEdited)

    def disconnect(self) -> None:
        self.widget.disconnect(self.signal, self._onEdited)

    @property
    def value(self) -> Any:
        """Not yet checked, so possibly text where a number is needed."""
        return self.parameters.get(self.name, None if self.spec.required else self.spec.default)

    def set(self, value: Any) -> None:
        self.parameters.set(self.name, value)

    def refresh(self) -> None:
        self._showing = True
        try:
            self.show()
        finally:
            self._showing = False

    def _onEdited(self) -> None:
        if not self._showing and not slicer.mrmlScene.IsBatchProcessing():  # a scene that loads moves the widgets
            self.set(self.entered())

    def preselect(self) -> None:
        """Choose for the user where the scene makes it obvious."""

    def entered(self) -> Any:
        raise NotImplementedError

    def show(self) -> None:
        raise NotImplementedError


class CheckField(Field):
    signal = "toggled(bool)"

    def __init__(self, parameters: Parameters, spec: Option, label: str) -> None:
        super().__init__(parameters, spec, label)
        self.widget = qt.QCheckBox()

    def entered(self) -> bool:
        return self.widget.checked

    def show(self) -> None:
        self.widget.checked = bool(self.value)


class ChoiceField(Field):
    signal = "activated(int)"

    def __init__(self, parameters: Parameters, spec: Option, label: str, texts: dict[Any, str] | None = None) -> None:
        super().__init__(parameters, spec, label)
        self._choices = [None] * (spec.default is None) + list(spec.choices or ())
        texts = {None: "Automatic", **(texts or {})}
        self.widget = qt.QComboBox()
        self.widget.addItems([texts.get(choice, sentence(str(choice))) for choice in self._choices])

    def entered(self) -> Any:
        return self._choices[self.widget.currentIndex]

    def show(self) -> None:
        self.widget.currentIndex = self._choices.index(self.value) if self.value in self._choices else -1


class TextField(Field):
    """Text, a number or a list. Left empty, it shows in grey what is used instead."""

    signal = "textChanged(QString)"

    def __init__(self, parameters: Parameters, spec: Option, label: str) -> None:
        super().__init__(parameters, spec, label)
        self.widget = qt.QLineEdit()
        self.hint(None if spec.required else spec.default)

    def hint(self, value: Any) -> None:
        """Show what was detected."""
        self.widget.placeholderText = self._text(value) or "automatic" * (self.spec.kind in (int, float))

    def _text(self, value: Any) -> str:
        items = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return ", ".join(f"{item:.12g}" if isinstance(item, float) else str(item) for item in items)

    def entered(self) -> Any:
        text = self.widget.text.strip()
        if not text or self.spec.count is None:
            return self._item(text) if text else None
        if self.spec.kind is str:
            return [item.strip() for item in text.split(",") if item.strip()]
        # Beside spaces, "3,5" may be one number with a decimal comma, so it is refused rather than split.
        items = re.split(r",?[\s;]+" if re.search(r"[\s;]", text) else ",", text.rstrip(",;"))
        return list(map(self._item, items))

    def _item(self, text: str) -> Any:
        try:
            return text if self.spec.kind is str else float(text)
        except ValueError:
            return text

    def show(self) -> None:
        if self.entered() != (stored := self.parameters.get(self.name)):
            self.widget.text = self._text(stored)


class SliderField(Field):
    signal = "valueChanged(double)"

    def __init__(self, parameters: Parameters, spec: Option, label: str, decimals: int = 2) -> None:
        super().__init__(parameters, spec, label)
        assert spec.limits, f"{spec.name} needs limits to be a slider."
        self.widget = ctk.ctkSliderWidget()
        self.widget.decimals = decimals
        self.widget.singleStep = 10.0**-decimals
        self.widget.minimum, self.widget.maximum = spec.limits

    def entered(self) -> float:
        return round(self.widget.value, self.widget.decimals)

    def show(self) -> None:
        self.widget.value = self.value


class PathField(Field):
    signal = "currentPathChanged(QString)"

    def __init__(
        self, parameters: Parameters, spec: Option, label: str, folder: bool = False, patterns: Sequence[str] = ()
    ) -> None:
        super().__init__(parameters, spec, label)
        self.widget = ctk.ctkPathLineEdit()
        self.widget.showHistoryButton = False
        self.widget.filters = ctk.ctkPathLineEdit.Dirs if folder else ctk.ctkPathLineEdit.Files
        self.widget.nameFilters = list(patterns)

    @property
    def value(self) -> Path | None:
        text = self.parameters.get(self.name)
        return Path(text.strip().strip('"')).expanduser() if text else None  # Windows copies paths in quotes

    def entered(self) -> str | None:
        return self.widget.currentPath if self.widget.currentPath.strip() else None

    def show(self) -> None:
        if self.entered() != (stored := self.parameters.get(self.name)):
            self.widget.currentPath = stored or ""


FieldType = Callable[..., Field]


def fieldTypeFor(spec: Option) -> FieldType:
    if spec.choices and spec.count is None:
        return ChoiceField
    return CheckField if spec.kind is bool else PathField if spec.kind is Path else TextField


def sentence(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]
