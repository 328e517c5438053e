"""What a score depends on besides its split and seed. Unlike conditions are never compared.

Conditions go by the names that `--mix` takes. Their values are text, ready to be shown.
"""

import json
from collections.abc import Collection, Iterable

from viewgap.results.records import PhotoRecord, Result

Conditions = dict[str, str]

PHOTOS = ("photos", "images", "max_size", "lens", "background", "pixels")
"""The first stands for them all. `pixels` is a checksum of both arms' held-out photos."""
NETWORKS = ("lpips", "depth", "musiq")
"""A result that was scored without one is like any that was scored with it."""
SCORING = ("profile", *NETWORKS, *PHOTOS)
"""Two methods are compared only if they agree on these."""
OF_METHOD = ("sh_degree", "conventions", "points", "origin")
"""These and its settings tell one variant of a method from another."""
PER_SCENE = frozenset(
    {"images", "pixels", "folder", "cap_max", "settings.images", "resolution", "data_factor"}
)
"""Benchmarks set these scene by scene, so a mean over scenes lets them differ."""


def conditions_of(result: Result, mixed: Collection[str] = ()) -> Conditions:
    """All but those that the user lets differ. `likeness` adds `pixels` and `folder`."""
    photos, lpips, settings = result.photos, result.lpips, result.method.settings
    values: dict[str, object] = {
        "profile": result.profile,
        "lpips": lpips and f"{lpips.net} {lpips.input_range} {lpips.weights_sha256[:8]}",
        "depth": result.depth and result.depth.weights_sha256[:8],
        "musiq": result.musiq and result.musiq.weights_sha256[:8],
    }
    if "photos" not in mixed:
        values |= {"photos": "unknown"} if photos is None else _of_photos(photos)
    of_method = {
        "sh_degree": result.sh_degree,
        "conventions": result.conventions and result.conventions.model_dump(exclude_defaults=True),
        "points": result.points and result.points.policy,
        "origin": result.origin,
    }
    # Steps come first, since a recipe's other settings follow from them.
    for key in sorted(settings, key=lambda key: (key != "steps", key)):
        if key != "seed" and "settings" not in mixed:
            values[f"settings.{key}" if key in SCORING + OF_METHOD else key] = settings[key]
    return {
        key: value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        for key, value in (values | of_method).items()
        if value is not None and key not in mixed
    }


def _of_photos(photos: PhotoRecord) -> dict[str, object]:
    return {
        "images": photos.folder,
        "max_size": photos.max_size,
        "lens": photos.lens,
        "background": photos.background,
    }


def difference(interp: Conditions, extrap: Conditions) -> str | None:
    """The first thing that keeps two arms apart."""
    for key in sorted(interp | extrap, key=lambda key: key not in ("origin", "profile")):
        a, b = interp.get(key), extrap.get(key)
        if a != b and (key not in NETWORKS or (a and b)):
            return f"{key} ({a or 'not set'} for interp, {b or 'not set'} for extrap)"
    return None


def mixable(results: Iterable[Result]) -> list[str]:
    return sorted(
        {
            *SCORING,
            *OF_METHOD,
            "settings",
            "folder",
            *(key for r in results for key in conditions_of(r)),
        }
    )
