"""The methods by name, ours and those installed. Each is imported only when it is asked for."""

from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from inspect import isabstract
from pkgutil import resolve_name
from typing import Any

from pydantic import JsonValue

from viewgap.methods.base import Method
from viewgap.methods.plugin import Plugin
from viewgap.spec.errors import ViewgapError
from viewgap.spec.overrides import flattened, overridden
from viewgap.spec.settings import MethodSettings

GROUP = "viewgap.methods"
GAUSSIAN = "viewgap.methods.gaussian.method:GaussianMethod"
METHODS = {
    "3dgs": GAUSSIAN,
    "mip-splatting": GAUSSIAN,
    "3dgs-mcmc": GAUSSIAN,
    "ngp": "viewgap.methods.ngp.method:NgpMethod",
    "copy": "viewgap.methods.copy:Copy",
}


def make_method(settings: MethodSettings) -> Method | Plugin:
    name, plus, _ = settings.name.partition("+")
    kind = _kind(name)
    if plus and METHODS.get(name) != GAUSSIAN:
        takers = ", ".join(key for key, place in METHODS.items() if place == GAUSSIAN)
        raise ViewgapError(
            f"--method {settings.name}: {name} takes no regularisers. Only {takers} do."
        )
    build: Callable[[MethodSettings], Method] = kind
    return _configured(kind, settings) if issubclass(kind, Plugin) else build(settings)


def setting_names(name: str) -> set[str]:
    """What `--set` can change in a method, with "steps" and "stop_at" if it has them."""
    method = make_method(MethodSettings(name=name))
    return set(flattened(method.model_dump()) if isinstance(method, Plugin) else method.settings)


def package_of(name: str) -> str | None:
    """The name and version of the package that provides a method. None for our own."""
    package = None if name in METHODS else _entry_point(name).dist
    return None if package is None else f"{package.name} {package.version}"


def _kind(name: str) -> Any:
    return resolve_name(METHODS[name]) if name in METHODS else _load(_entry_point(name))


def _entry_point(name: str) -> EntryPoint:
    installed = entry_points(group=GROUP)
    found = list(installed.select(name=name))
    if not found:
        names = ", ".join([*METHODS, *sorted(installed.names - METHODS.keys())])
        raise ViewgapError(f"There is no method {name!r}. Choose one of: {names}.")
    if len(found) > 1:
        places = " and ".join(entry.value for entry in found)
        raise ViewgapError(f"The method {name!r} is both {places}. Uninstall or rename one.")
    return found[0]


def _load(entry: EntryPoint) -> type[Plugin]:
    where = f"The method {entry.name!r} ({entry.value})"
    try:
        kind = entry.load()
    except (ImportError, AttributeError) as error:
        raise ViewgapError(
            f"{where} cannot be imported: {error}. Install its package again, with all it needs."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Plugin)) or isabstract(kind):
        raise ViewgapError(f"{where} must be a subclass of viewgap.plugin.Plugin that has `fit`.")
    if lacking := [name for name, field in kind.model_fields.items() if field.is_required()]:
        raise ViewgapError(f"{where} has no default for its setting {lacking[0]!r}. Give it one.")
    return kind


def _configured(kind: type[Plugin], settings: MethodSettings) -> Plugin:
    schedule: dict[str, JsonValue] = settings.model_dump(
        include={"steps", "stop_at"}, exclude_none=True
    )
    if unknown := [key for key in schedule if key not in kind.model_fields]:
        flag = "--" + unknown[0].replace("_", "-")
        raise ViewgapError(f"{flag} means nothing to the method {settings.name}. Leave it out.")
    return overridden(kind(), schedule | settings.overrides)
