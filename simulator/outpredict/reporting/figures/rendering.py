"""Render charts as images: in this process, or in a child that imports Matplotlib in advance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from outpredict.execution.workers.child import ParentConnection
from outpredict.execution.workers.process import ChildProcess, ProcessExited
lazy from outpredict.reporting.figures.chart import Chart, ImageRequest, Panel, Series
lazy from outpredict.reporting.figures.drawing import draw_chart, encode_figure

IMPORT_COST = 4
"""About how many images the child draws while this process imports Matplotlib."""

type Renderer = Callable[[Sequence[ImageRequest]], list[list[bytes]]]


def render_images(requests: Sequence[ImageRequest]) -> list[list[bytes]]:
    """Return, for each of `requests`, the contents of an image file in each of its formats."""
    drawings = ((draw_chart(chart, is_narrow), formats) for chart, is_narrow, formats in requests)
    return [[encode_figure(figure, format) for format in formats] for figure, formats in drawings]


@contextmanager
def start_render_process() -> Iterator[Renderer]:
    """Start a child process, and yield a `render_images` that gives it the first of the requests.

    This process draws the others meanwhile, and all of them if the child has exited.
    """

    def render_in_parallel(requests: Sequence[ImageRequest]) -> list[list[bytes]]:
        child_count = (len(requests) + IMPORT_COST) // 2
        child.send_message(child_requests := requests[:child_count])
        images = render_images(requests[child_count:])
        with suppress(ProcessExited):  # it may have been killed during a long run
            return [*child.receive_message(), *images]
        return render_images(child_requests) + images

    with closing(ChildProcess(__name__)) as child:
        yield render_in_parallel


def serve_requests(parent: ParentConnection) -> None:
    """Load Matplotlib and its fonts by drawing a chart, and then render for `parent`."""
    render_images([ImageRequest(Chart("", "A", "", [Panel("A", [Series.from_constant(1)])]))])
    while True:
        parent.send_message(render_images(parent.receive_message()))
