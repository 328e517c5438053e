"""The methods by name. Each is imported only when it is asked for."""

from pkgutil import resolve_name

from viewgap.methods.base import Method
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import MethodSettings

METHODS = {
    "3dgs": "viewgap.methods.gaussian.method:GaussianMethod",
}


def make_method(settings: MethodSettings) -> Method:
    if settings.name not in METHODS:
        raise ViewgapError(
            f"There is no method {settings.name!r}. Choose one of: {', '.join(METHODS)}."
        )
    method: Method = resolve_name(METHODS[settings.name])(settings)
    return method
