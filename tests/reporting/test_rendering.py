"""Drawing figures in a child process."""

from dataclasses import replace

import numpy as np
import psutil
import pytest

from outpredict.reporting.figures.chart import Chart, ImageRequest, Panel, Series
from outpredict.reporting.figures.rendering import render_images, start_render_process

CHART = Chart("name", "Title", "", [Panel("Panel", [Series("λ", [1, 2], np.array([3.0, 5.0]))])])
REQUESTS = [
    ImageRequest(replace(CHART, title=t), narrow) for t in "ABC" for narrow in (False, True)
]


@pytest.mark.parametrize("is_killed", [False, True])
def test_render_process_returns_the_images_of_this_process_and_ends(is_killed):
    earlier_children = set(psutil.Process().children())
    with start_render_process() as render:
        (child,) = set(psutil.Process().children()) - earlier_children
        if is_killed:
            child.kill()
        assert render(REQUESTS) == render_images(REQUESTS)
    assert not child.is_running()
