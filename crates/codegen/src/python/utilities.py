"""What the generated classes and functions have in common."""

from __future__ import annotations

import collections.abc
import copy
import dataclasses
import importlib
import json
import pathlib
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import pulumi

_PACKAGE: dict[str, Any] = json.loads(pathlib.Path(__file__).with_name("_package.json").read_text())
_Class = TypeVar("_Class", bound=type)
_UNSET: Any = object()


def field(key: str, *, default: Any = _UNSET) -> Any:
    return pulumi.property(key) if default is _UNSET else pulumi.property(key, default=default)


if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(kw_only_default=True, field_specifiers=(field,))
    def input_type(cls: _Class) -> _Class: ...

    @dataclass_transform(kw_only_default=True, field_specifiers=(field,))
    def output_type(cls: _Class) -> _Class: ...

else:
    input_type, output_type = pulumi.input_type, pulumi.output_type


def importer(package: str, modules: list[str]) -> Callable[[str], Any]:
    """A large package would take seconds to import whole."""

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return load


def _package_reference() -> dict[str, Any]:
    if not _PACKAGE["parameterization"]:
        return {}
    plugin, version, parameter = _PACKAGE["parameterization"]
    url = _PACKAGE["downloadUrl"] or ""
    registering = pulumi.runtime.register_package(
        plugin, version, url, _PACKAGE["name"], _PACKAGE["version"], parameter
    )
    return {"package_ref": registering}


@dataclasses.dataclass
class ResourceType:
    token: str
    arguments: type
    outputs: list[str]
    secret_inputs: list[str]
    secret_outputs: list[str]
    replace_on_changes: list[str]
    former_types: list[str]

    def declare(self, resource: pulumi.Resource, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        rest, opts = list(args), kwargs.pop("opts", None)
        if isinstance(kwargs.get("args"), self.arguments):
            rest.insert(0, kwargs.pop("args"))
        inputs = copy.copy(rest.pop(0)) if rest and isinstance(rest[0], self.arguments) else None
        opts = rest.pop(0) if rest and opts is None else opts
        if rest or (inputs is not None and kwargs) or not isinstance(opts, pulumi.ResourceOptions | None):
            raise TypeError(f"give {name} either {self.arguments.__name__} or keyword arguments, and ResourceOptions")
        if inputs is None and opts and (opts.id is not None or opts.urn is not None):
            inputs = object.__new__(self.arguments)
        elif inputs is None:
            inputs = self.arguments(**{key: value for key, value in kwargs.items() if value is not None})
        self._register(resource, name, inputs, opts)

    def get(self, cls: type, name: str, id: pulumi.Input[str], opts: pulumi.ResourceOptions | None) -> Any:
        return cls(name, opts=pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(id=id)))

    def _register(self, resource: pulumi.Resource, name: str, inputs: Any, opts: pulumi.ResourceOptions | None) -> None:
        values = vars(inputs)
        values.update(
            {key: pulumi.Output.secret(values[key]) for key in self.secret_inputs if values.get(key) is not None}
        )
        # The SDK makes an output for each key.
        values.update({key: None for key in self.outputs if key not in values})
        usual = pulumi.ResourceOptions(
            version=_PACKAGE["version"] or None,
            plugin_download_url=_PACKAGE["downloadUrl"],
            additional_secret_outputs=self.secret_outputs or None,
            replace_on_changes=self.replace_on_changes or None,
            aliases=[pulumi.Alias(type_=former) for former in self.former_types] or None,
        )
        opts, package = pulumi.ResourceOptions.merge(usual, opts), _package_reference()
        if isinstance(resource, pulumi.ProviderResource):
            pulumi.ProviderResource.__init__(resource, _PACKAGE["name"], name, inputs, opts, **package)
        elif isinstance(resource, pulumi.CustomResource):
            pulumi.CustomResource.__init__(resource, self.token, name, inputs, opts, **package)
        elif isinstance(resource, pulumi.ComponentResource):
            pulumi.ComponentResource.__init__(resource, self.token, name, inputs, opts, remote=True, **package)


def _as_declared(hint: Any, value: Any) -> Any:
    """Turns a dict into the class that it stands for, since the SDK renames the keys of no function's argument."""
    if isinstance(value, pulumi.Output):
        return value.apply(lambda known: _as_declared(hint, known))
    for member in typing.get_args(hint) if typing.get_origin(hint) is typing.Union else [hint]:
        origin = typing.get_origin(member)
        if isinstance(value, dict) and origin is None and getattr(member, "__module__", "").endswith("._inputs"):
            return member(**value)
        if isinstance(value, dict) and origin is collections.abc.Mapping:
            return {key: _as_declared(typing.get_args(member)[1], item) for key, item in value.items()}
        if isinstance(value, list | tuple) and origin is collections.abc.Sequence:
            return [_as_declared(typing.get_args(member)[0], item) for item in value]
    return value


def _call(how: Any, token: str, arguments: type, given: dict[str, Any], result: type | None, opts: Any) -> Any:
    hints = typing.get_type_hints(arguments, localns={"Output": pulumi.Output, "T": type(None)})
    typed = arguments(**{key: _as_declared(hints[key], value) for key, value in given.items() if value is not None})
    opts = copy.copy(opts or pulumi.InvokeOptions())
    opts.version = opts.version or _PACKAGE["version"] or None
    opts.plugin_download_url = opts.plugin_download_url or _PACKAGE["downloadUrl"]
    return how(token, pulumi._types.input_type_to_dict(typed), opts, result, **_package_reference())


def invoke(token: str, arguments: type, given: dict[str, Any], result: type | None, opts: Any) -> Any:
    """Without a class for its result, a function gives one value."""
    how = pulumi.runtime.invoke if result else pulumi.runtime.invoke_single
    return _call(how, token, arguments, given, result, opts).value


def invoke_output(token: str, arguments: type, given: dict[str, Any], result: type | None, opts: Any) -> Any:
    how = pulumi.runtime.invoke_output if result else pulumi.runtime.invoke_output_single
    return _call(how, token, arguments, given, result, opts)


class _References(pulumi.runtime.ResourceModule):
    """Turns a reference among a component's outputs back into a resource."""

    def version(self) -> None:
        return None

    def construct(self, name: str, typ: str, urn: str) -> pulumi.Resource:
        module, class_name = _PACKAGE["classes"][typ]
        cls = getattr(importlib.import_module(f"{__package__}{module}"), class_name)
        return typing.cast(pulumi.Resource, cls(name, opts=pulumi.ResourceOptions(urn=urn)))


for _package, _module in {tuple(token.split(":")[:2]) for token in _PACKAGE["classes"] if ":providers:" not in token}:
    pulumi.runtime.register_resource_module(_package, _module, _References())
