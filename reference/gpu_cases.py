"""The settings that Eddy and its peers share in the GPU benchmark."""

from typing import NamedTuple

PROMPT = "a fox"  # as in `eddy bench`
LORA_RANK = 16
RUN_COUNT = 5  # timed images after the warm-up
STEP_COUNT = 20  # timed steps, where a step is timed by itself


class Case(NamedTuple):
    label: str
    size: int
    steps: int
    guidance_scale: float
    dtype: str  # of the stored weights, and of the peers' arithmetic
    lora_layer_substring: str  # selects the layers that Eddy adapts
    times_webgpu: bool
    peer_guidance_offset: float = 0  # diffusers' guidance_scale minus Eddy's w


CASES = {
    "sd1": Case("SD 1.5", 512, 20, 7, "float16", "attentions.", times_webgpu=True),
    "sdxl": Case("SDXL", 1024, 20, 7, "float16", "attentions.", times_webgpu=True),
    "klein": Case("FLUX.2 klein 4B", 1024, 4, 1, "bfloat16", "blocks.", times_webgpu=False),
    "zimage": Case("Z-Image", 1024, 8, 1, "bfloat16", "layers.", times_webgpu=False, peer_guidance_offset=-1),
    "krea2": Case("Krea 2", 1024, 8, 1, "bfloat16", "transformer_blocks.", times_webgpu=False, peer_guidance_offset=-1),
}
