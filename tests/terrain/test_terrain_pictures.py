from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.report.figures.terrain import course_figure, save_gif, strip_figure
from coevo.report.files import render
from coevo.terrain.builtin import BIKE, WALKER_HARDCORE
from coevo.terrain.frames import frame
from coevo.terrain.scoring import record
from coevo.terrain.step import ground_of


@pytest.fixture(scope="module")
def recording():
    return record(replace(BIKE, steps=40), Population((14, 2), [[0] * 28 + [1, 0]]))


@pytest.mark.parametrize("task", [BIKE, WALKER_HARDCORE])
def test_a_frame_shows_sky_ground_body_and_rays(batch_of, task):
    image = frame(batch_of(task).scene(0), 400, 200)
    assert (image.shape, image.dtype) == ((200, 400, 3), np.uint8)
    red, green, blue = image.astype(int).transpose(2, 0, 1)
    assert (blue[0] > green[0]).all()
    assert (green[-1] > blue[-1]).all()
    assert (blue - red > 100).sum() > 200
    assert (red - green > 50)[:, 150:].sum() > 50


def test_rays_end_on_the_ground(recording):
    scene = recording.scenes[-1]
    x, y = scene.hits[:8].T
    assert y == pytest.approx(np.interp(x, *scene.ground.T), abs=1e-4)


def test_a_gif_plays_in_real_time(recording, tmp_path):
    save_gif(recording, tmp_path / "new" / "ride.gif", 200)
    with Image.open(tmp_path / "new" / "ride.gif") as gif:
        assert (gif.size, gif.n_frames * gif.info["duration"]) == ((200, 100), 800)
    with pytest.raises(InvalidArgument, match=r"\.gif"):
        save_gif(recording, tmp_path / "ride.png")


def test_a_strip_spans_the_episode_and_keeps_a_name_as_text(recording):
    figure = strip_figure(replace(BIKE, name="$\\frac$"), recording, 4)
    assert [axes.get_title() for axes in figure.axes] == ["0.0 s", "0.3 s", "0.5 s", "0.8 s", ""]
    assert render(figure).startswith(b"\x89PNG")


def test_a_course_is_drawn_from_its_seed():
    line = course_figure(WALKER_HARDCORE, 4).axes[0].lines[0]
    assert np.array_equal(line.get_xydata(), ground_of(WALKER_HARDCORE, 4))
