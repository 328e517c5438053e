"""How to get from one of the capture's photos to a new pose, in a photographer's words.

Poses have no scale, so a length is a share of one that the photographer can see.
"""

import numpy as np

from viewgap.protocol.frame import Poses, level, turns_deg, unit
from viewgap.protocol.layout import Layout, subject_of
from viewgap.scene.model import Floats


def directions_to(poses: Poses, layout: Layout, row: int, centre: Floats, forward: Floats) -> str:
    """`row` is the view to start from."""
    moves = {"orbit": _circle, "outward": _turn, "path": _walk}[layout](poses, row, centre, forward)
    return f"From {poses.names[row]}, {', '.join(filter(None, moves)) or 'shoot again'}."


def _circle(poses: Poses, row: int, centre: Floats, forward: Floats) -> list[str]:
    subject, up = subject_of(poses), poses.up
    was, now = poses.centres[row] - subject, centre - subject
    percent = 100 / float(np.linalg.norm(was))
    outward = np.linalg.norm(level(now, up)) - np.linalg.norm(level(was, up))
    # Anticlockwise from above is to the right of someone who faces the subject.
    moves = [_either(turns_deg(was, now, up), "circle {}° to the right", "circle {}° to the left")]
    shifts = [
        _either(percent * ((now - was) @ up), "go up {}%", "go down {}%", 3),
        _either(percent * outward, "step back {}%", "step in {}%", 3),
    ]
    if any(shifts):
        moves.append(" and ".join(filter(None, shifts)) + " of your distance to the subject")
    aimed = unit(-now) @ forward > np.cos(np.radians(15))
    return [*moves, "aim at the subject"] if aimed else moves + _turn(poses, row, centre, forward)


def _turn(poses: Poses, row: int, centre: Floats, forward: Floats) -> list[str]:
    was, up = poses.forwards[row], poses.up
    pitches = np.degrees(np.arcsin(np.clip([was @ up, forward @ up], -1, 1)))
    return [
        _either(turns_deg(was, forward, up), "turn {}° to the left", "turn {}° to the right"),
        _either(pitches[1] - pitches[0], "tilt up {}°", "tilt down {}°"),
    ]


def _walk(poses: Poses, row: int, centre: Floats, forward: Floats) -> list[str]:
    rank, move = int(np.argmax(poses.path == row)), centre - poses.centres[row]
    for other in poses.path[max(rank - 1, 0) : rank + 2]:
        step = poses.centres[other] - poses.centres[row]
        if unit(step) @ unit(move) > 0.999:
            way = f"go {move @ step / (step @ step):.0%} of the way to {poses.names[other]}"
            return [way, *_turn(poses, row, centre, forward)]
    ahead, steps = unit(level(poses.forwards[row], poses.up)), len(poses.names) - 1
    move = move * steps / poses.travelled.max()
    shifts = [
        _either(move @ ahead, "{} forward", "{} back", 0.05, 1),
        _either(move @ np.cross(ahead, poses.up), "{} right", "{} left", 0.05, 1),
        _either(move @ poses.up, "{} up", "{} down", 0.05, 1),
    ]
    way = f"go {' and '.join(filter(None, shifts))} (1 is the usual step between photos)"
    return [way if any(shifts) else "", *_turn(poses, row, centre, forward)]


def _either(amount: float | Floats, more: str, less: str, least: float = 1, digits: int = 0) -> str:
    """Nothing for an amount too small to act on."""
    size = abs(float(amount))
    return (more if amount > 0 else less).format(f"{size:.{digits}f}") if size >= least else ""
