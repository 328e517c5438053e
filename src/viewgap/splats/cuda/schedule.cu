// Stage 0: make the batch's next frame the current one.
#include "common.cuh"

extern "C" __global__ void begin_step(Control* control, const Frame* frames) {
    if (control->halted) return;
    const u32* next = reinterpret_cast<const u32*>(frames + control->begun);
    __syncwarp();
    for (int i = lane(); i < FRAME_BYTES / 4; i += WARP)
        reinterpret_cast<u32*>(&control->frame)[i] = next[i];
    if (lane() == 0) control->begun++, control->pairs = 0;
}
