"""`deglare.process` beside the recipe."""

from functools import partial
from statistics import mean

from benchmarks.frames import Frames
from benchmarks.recipe import recipe
from benchmarks.results import Row, Tables
from benchmarks.timing import in_turns, mean_milliseconds
from deglare import process
from deglare.gpu.device import Device
from deglare.pipelines.options import OUTPUTS, PRESETS


def measure(device: Device, frames: Frames) -> Tables:
    run = partial(process, device=device)
    by_set: list[Row] = []
    for name, images in frames.sets():
        peer, three, filled = in_turns([recipe, run, partial(run, outputs=["filled"])], images)
        row: Row = {
            "Frames": name,
            "Recipe, ms": peer,
            "Three outputs, ms": three,
            "× recipe": three / peer,
            "`filled`, ms": filled,
            "`filled` × recipe": filled / peer,
            "ns a pixel": three * 1e6 / mean(image.size / 3 for image in images),
        }
        by_set.append(row)

    by_output: list[Row] = []
    for size in ("384x288", "1080p"):
        name, images = frames.typical(size)
        for preset in PRESETS:
            row = {"Frames": name, "Preset": preset}
            for output in OUTPUTS:
                alone = partial(run, preset=preset, outputs=[output])
                row[f"`{output}`"] = mean_milliseconds(alone, images)
            by_output.append(
                row | {"Three": mean_milliseconds(partial(run, preset=preset), images)}
            )
    return {"process": by_set, "outputs": by_output}
