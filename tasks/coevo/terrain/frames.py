"""A scene as an RGB image, with no display."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from coevo.core.errors import check_count
from coevo.terrain.scene import Scene

_SKY, _EARTH, _GRASS, _INK, _RAY = "#e9f1fb", "#b9d39a", "#4d7c35", "#22262b", "#d92b2b"
_FILLS = {
    "bike": ("#2563c9", "#f4f4f4", "#f4f4f4"),
    "walker": ("#2563c9", *["#9db8e6"] * 2, *["#e08214"] * 2),
}
_VIEW = 16.0  # Metres across.
_FINE = 3  # Pillow draws hard edges, so a frame is drawn this much larger and then shrunk.


def frame(scene: Scene, width: int = 600, height: int = 300) -> NDArray[np.uint8]:
    """An array of shape (height, width, 3). The view follows the body, and shows its rays."""
    check_count("a frame's width", width, 16, 2048)
    check_count("a frame's height", height, 16, 2048)
    image = Image.new("RGB", (width * _FINE, height * _FINE), _SKY)
    pen, scale = ImageDraw.Draw(image), image.width / _VIEW
    anchor = np.multiply(image.size, (0.25, 0.4 if scene.body == "walker" else 0.55))

    def pixels(points: ArrayLike) -> list[float]:
        return list((np.subtract(points, scene.poses[0, :2]) * (scale, -scale) + anchor).ravel())

    def line(points: ArrayLike, colour: str, metres: float) -> None:
        pen.line(pixels(points), colour, max(1, round(metres * scale)), "curve")

    x, y = scene.poses[0, :2].tolist()
    across, up = scene.ground.T
    first, stop = np.searchsorted(across, [x - _VIEW, x + _VIEW])
    ground, floor = scene.ground[max(first - 1, 0) : stop + 1], y - image.height / scale
    pen.polygon(pixels([*ground, (ground[-1, 0], floor), (ground[0, 0], floor)]), _EARTH)
    line(ground, _GRASS, 0.06)
    # Marks that stay with the ground show the speed where it is flat.
    for mark in range(max(0, int(x - _VIEW)) // 2 * 2, int(min(x + _VIEW, across[-1])), 2):
        level = np.interp(mark, across, up)
        line([(mark, level), (mark, level - 0.25)], _GRASS, 0.04)
    pole = np.array([scene.finish, np.interp(scene.finish, across, up)])
    pen.polygon(pixels(np.add(pole, [(0, 2), (0.8, 1.7), (0, 1.4)])), _RAY)
    line(np.add(pole, [(0, 0), (0, 2)]), _INK, 0.05)
    for hit in scene.hits:
        line([scene.eye, hit], _RAY, 0.02)
    line(np.array([scene.poses[0, :2], scene.eye]), _INK, 0.04)
    outlines = scene.outlines()
    for index in (*range(1, len(outlines)), 0):
        outline, centre = outlines[index], scene.poses[index, :2]
        wheel = scene.body == "bike" and index > 0
        pen.polygon(pixels(outline), _FILLS[scene.body][index])
        line(np.vstack([outline, outline[:2]]), _INK, 0.07 if wheel else 0.03)
        if wheel:
            line([outline[0], outline[len(outline) // 2]], _INK, 0.025)
            line([centre, scene.poses[0, :2]], _INK, 0.08)
    return np.array(image.reduce(_FINE))
