"""The numbers that the kernels and their launcher must agree on."""

from viewgap.spec import rendering
from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON
from viewgap.splats.forces import HIDDEN_LOGIT, NOISE_OPACITY, NOISE_SHARPNESS
from viewgap.splats.gaussians import SH_DC

WARP = 32
PATCHES = 8
FRAME_BYTES = 224
SPLAT_FLOATS = 12
SUM_COUNT, SUM_COUNT_WITH_DEPTH = 10, 12
RED_SUM = 6
NOT_HARMONICS = -1
"""A frame's SH degree where colours are to be blended as they are."""
FIXED_ONE = 2.0**52
INDEX_BITS = 25

ARREARS_WORDS, PENDING_FLOATS = 3, 6

PROJECT_WARPS = 4
SHADE_BLOCKS = 16
SHADE_BLOCKS_PER_PROCESSOR = 12
QUADS_AT_ONCE = 4
# No group's colours fall further behind, so that none keeps a step waiting while it catches up.
MAX_LAG = 128
GROUP_WARPS = 1
UPDATE_BLOCKS = 16
# Enough warps to fill the memory bus, and few enough to leave registers for the blends.
COAST_BLOCKS_PER_PROCESSOR = 6
# The same under a view penalty, where what is out of view outlasts the blends.
PENALISED_BLOCKS_PER_PROCESSOR = 8
# Kernels run side by side on a processor only if they divide its cache alike.
SHARED_MEMORY_PERCENT = 70
FLAT_THREADS = 256
# Counters in different sectors do not wait for one another's atomics.
COUNT_STRIDE = 8
PLAN_THREADS = 1024
SORT_THREADS = 256
CHUNK = 2048
FAN_IN = 16
BLEND_WARPS = 1
BACKWARD_WARPS = 2
LOSS_WIDTH = 32
LOSS_HEIGHT = 16
LOSS_THREADS = 128


def macros(depth: bool, activated: bool) -> dict[str, int | float]:
    return {
        "WITH_DEPTH": int(depth),
        "ACTIVATED": int(activated),
        "NOT_HARMONICS": NOT_HARMONICS,
        "TILE": rendering.TILE,
        "MIN_ALPHA": rendering.MIN_ALPHA,
        "MIN_TRANSMITTANCE": rendering.MIN_TRANSMITTANCE,
        "JACOBIAN_MARGIN": rendering.JACOBIAN_MARGIN,
        "SH_DC_BASIS": SH_DC,
        "ADAM_BETA1": ADAM_BETAS[0],
        "ADAM_BETA2": ADAM_BETAS[1],
        "ADAM_REST1": 1 - ADAM_BETAS[0],
        "ADAM_REST2": 1 - ADAM_BETAS[1],
        "ADAM_EPSILON": ADAM_EPSILON,
        "NOISE_OPACITY": NOISE_OPACITY,
        "NOISE_SHARPNESS": NOISE_SHARPNESS,
        "HIDDEN_LOGIT": HIDDEN_LOGIT,
        "FRAME_BYTES": FRAME_BYTES,
        "SUM_COUNT": SUM_COUNT_WITH_DEPTH if depth else SUM_COUNT,
        "FIXED_ONE": FIXED_ONE,
        "INDEX_BITS": INDEX_BITS,
        "PROJECT_WARPS": PROJECT_WARPS,
        "SHADE_BLOCKS": SHADE_BLOCKS,
        "QUADS_AT_ONCE": QUADS_AT_ONCE,
        "GROUP_WARPS": GROUP_WARPS,
        "UPDATE_BLOCKS": UPDATE_BLOCKS,
        "COUNT_STRIDE": COUNT_STRIDE,
        "PLAN_THREADS": PLAN_THREADS,
        "SORT_THREADS": SORT_THREADS,
        "CHUNK": CHUNK,
        "FAN_IN": FAN_IN,
        "BLEND_WARPS": BLEND_WARPS,
        "BACKWARD_WARPS": BACKWARD_WARPS,
        "LOSS_WIDTH": LOSS_WIDTH,
        "LOSS_HEIGHT": LOSS_HEIGHT,
        "LOSS_THREADS": LOSS_THREADS,
    }
