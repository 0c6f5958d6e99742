"""Takes the README's picture: real runs on three workers, one of which is killed.

PYTHONPATH=tests/support python tests/dashboard/screenshot.py ../shared/jobs docs/dashboard.png
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
from browser import Dashboard, launch_chromium
from daemons import Cluster
from harness import sets, wait_for
from PIL import Image
from playwright.sync_api import expect

EPOCHS = 60
SCREEN = {"viewport": {"width": 1360, "height": 836}, "device_scale_factor": 2}


def submit_housing(cluster, jobs, name, *widths):
    hidden = "".join(f"dense: {{units: {width}, activation: relu}}, " for width in widths)
    settings = sets(
        name=f"housing-{name}",
        model=f"[{hidden}dense: {{units: 1}}]",
        optimizer="{adam: {learning_rate: 0.001}}",
        epochs=EPOCHS,
        workers=3,
        early_stopping__patience=EPOCHS,
        checkpoint__every_epochs=15,
    )
    return cluster.submit(jobs / "housing.yaml", *settings)


def take_picture(cluster, dashboard, jobs):
    cluster.add_workers(3)
    earlier = [
        cluster.finish(submit_housing(cluster, jobs, "small", 16))["run"],
        cluster.finish(submit_housing(cluster, jobs, "medium", 32, 16))["run"],
    ]
    run = submit_housing(cluster, jobs, "wide", 256, 128)
    cluster.submit(jobs / "adult.yaml")
    cluster.submit(jobs / "digits.yaml")
    page = dashboard.open(f"#run={run}&compare={','.join(earlier)}&scale=log")

    def reach(epoch):
        wait_for(lambda: int(dashboard.figure("epochs").text_content().split()[0]) >= epoch)

    reach(20)
    cluster.workers["w2"].kill()
    expect(page.locator(".events > .incident")).to_be_visible()
    reach(46)
    return page.screenshot()


def with_palette(image):
    """In its 256 commonest colours, for a small file. Pillow's own palettes tint the greys."""
    pixels = np.asarray(image.convert("RGBA")).view(np.uint32).ravel()
    packed, which, counts = np.unique(pixels, return_inverse=True, return_counts=True)
    colours = packed.view(np.uint8).reshape(-1, 4)[:, :3].astype(np.int32)
    palette = colours[np.argsort(-counts)[:256]]
    nearest = ((colours[:, None] - palette) ** 2).sum(axis=2).argmin(axis=1).astype(np.uint8)
    result = Image.frombytes("P", image.size, nearest[which].tobytes())
    result.putpalette(palette.astype(np.uint8).tobytes())
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path, help="the folder with housing, adult and digits.yaml")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    flags = ("--dashboard", "127.0.0.1:0")
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder) / "cluster", quiet=True, flags=flags) as cluster,
        launch_chromium() as chromium,
        Dashboard(chromium, cluster, **SCREEN) as dashboard,
    ):
        picture = take_picture(cluster, dashboard, arguments.jobs.resolve())
    with_palette(Image.open(io.BytesIO(picture))).save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
