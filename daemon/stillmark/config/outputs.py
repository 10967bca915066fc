"""Sections of the settings that are declared beside the output that they set up, in `service/sinks`."""

from abc import abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from pydantic_core import CoreSchema, core_schema

from stillmark.config.base import Section


class OutputSection(Section):
    @abstractmethod
    def sink(self) -> Any:
        """The `Sink` that these settings describe. Bad settings raise InputError."""


@dataclass(frozen=True)
class DeclaredIn:
    """Names an `OutputSection`, as `module:Class`. It is imported only by a site that uses it."""

    name: str

    @property
    def model(self) -> type[OutputSection]:
        return resolve_name(self.name)

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        def validate(keys: object, info: core_schema.ValidationInfo) -> OutputSection:
            return self.model.model_validate(keys, context=info.context)

        return core_schema.nullable_schema(core_schema.with_info_plain_validator_function(validate))
