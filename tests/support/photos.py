"""Small images of many sizes, and what Pillow makes of them."""

import io
from pathlib import Path

import numpy as np
from harness import draws
from PIL import Image, ImageOps

CLASSES = ("blue", "green", "red")

PHOTOS = """\
data:
  train: photos
  label: label
  image: {size: 8}
model: [conv2d: {filters: 4, kernel_size: 3}, global_average_pooling2d, dense: {units: 3}]
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.05}}
metrics: [accuracy]
batch_size: 10
lanes: 4
epochs: 2
"""


def noise(height, width, channels=3, seed=0):
    """Sharp edges everywhere, which show any difference in a filter."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def encoded(picture, kind="PNG", **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def write_classes(folder, count, endings=("png",)):
    """Each image is mostly of its class's colour. Returns their paths and labels, in order."""
    draw, rows = draws(count), []
    for index, name in enumerate(CLASSES):
        Path(folder, name).mkdir(parents=True)
        for number in range(count // len(CLASSES)):
            shape = (6 + next(draw) % 20, 6 + next(draw) % 20, 3)
            pixels = np.fromiter(draw, np.int64, np.prod(shape)).reshape(shape) % 100
            pixels[..., 2 - index] += 150
            path = f"{folder}/{name}/{number}.{endings[number % len(endings)]}"
            Image.fromarray(pixels.astype(np.uint8)).save(path)
            rows.append((path, name))
    return rows


def by_pillow(file, size, mode="RGB", resample=Image.Resampling.BILINEAR, fraction=1):
    """The pixels of torchvision's Resize and CenterCrop, for a size of (height, width)."""
    with Image.open(file) as stored:
        picture = ImageOps.exif_transpose(stored).convert(mode)
    rows, columns = size
    height, width = int(rows / fraction), int(columns / fraction)
    if picture.width * height <= picture.height * width:
        height = int(width * picture.height / picture.width)
    else:
        width = int(height * picture.width / picture.height)
    top, left = round((height - rows) / 2), round((width - columns) / 2)
    resized = np.atleast_3d(picture.resize((width, height), resample))
    return resized[top : top + rows, left : left + columns]
