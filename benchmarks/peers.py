"""EM beside scikit-learn's, and the fill beside scikit-image's, on the same inputs."""

import warnings
from functools import partial

import cv2
import numpy as np
from skimage.restoration import inpaint_biharmonic
from sklearn.mixture import GaussianMixture

from benchmarks.frames import Frames, Image
from benchmarks.results import Row, Tables
from benchmarks.timing import mean_milliseconds
from deglare import process
from deglare.gpu.device import Device
from deglare.pipelines.frame import Frame
from deglare.pipelines.mixture import BIN_VARIANCE, COMPONENTS
from deglare.pipelines.paper import labels
from deglare.pipelines.paper.candidates import find_candidates


def measure(device: Device, frames: Frames) -> Tables:
    rows: list[Row] = []
    for size in ("384x288", "1080p"):
        name, images = frames.typical(size)
        for job, times in (("EM", _em), ("Filling given holes", _fill)):
            peer, own = times(device, images)
            figures = {"Peer, ms": peer, "deglare, ms": own, "Times as fast": peer / own}
            rows.append({"Job": job, "Frames": name} | figures)
    return {"peers": rows}


def _em(device: Device, images: list[Image]) -> tuple[float, float]:
    """From the same start. scikit-learn is handed its features, and stops by its default rule."""
    cases, features = [], []
    for image in images:
        frame = Frame.upload(device, image)
        candidates = find_candidates(frame)
        points = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)[device.download(candidates)[0], 1:] / 255
        if len(points) >= COMPONENTS:
            cases.append((frame, candidates))
            features.append(points)
    peer = GaussianMixture(
        COMPONENTS,
        max_iter=labels.MOST_ITERATIONS,
        reg_covar=BIN_VARIANCE,
        weights_init=np.full(COMPONENTS, 1 / COMPONENTS),
        means_init=np.linspace(labels.WHITE, labels.DIM_TISSUE, COMPONENTS),
        precisions_init=np.tile(np.eye(2) / labels.SPREAD**2, (COMPONENTS, 1, 1)),
    )
    own = mean_milliseconds(lambda case: device.download(labels.fit_candidates(*case)), cases)
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        return mean_milliseconds(peer.fit, features), own


def _fill(device: Device, images: list[Image]) -> tuple[float, float]:
    """The holes are each frame's own glare, grown by two pixels."""
    masks = (process(image, outputs=["mask"], device=device).mask for image in images)
    grown = (cv2.dilate(mask.astype(np.uint8), np.ones((5, 5))) > 0 for mask in masks)
    cases = [(image, holes) for image, holes in zip(images, grown, strict=True) if holes.any()]
    fill = partial(process, outputs=["filled"], device=device)
    return (
        mean_milliseconds(lambda case: inpaint_biharmonic(*case, channel_axis=-1), cases),
        mean_milliseconds(lambda case: fill(case[0], mask=case[1]), cases),
    )
