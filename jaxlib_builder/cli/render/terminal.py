"""The live progress display: a bar for the current step, and a line for each finished one."""

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Column
from rich.text import Text

from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.cli.render.progress import Display, format_count
from jaxlib_builder.events import StepAdvanced


class TerminalDisplay(Display):
    def __init__(self, output: Output, verbose: bool) -> None:
        super().__init__(output, verbose)
        console = output.messages
        self._is_unicode = console.encoding.startswith("utf")
        rest_of_line = Column(ratio=1, no_wrap=True, overflow="crop")
        self._bar = Progress(
            SpinnerColumn("dots" if self._is_unicode else "line"),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=16),
            TextColumn("{task.fields[detail]}", "dim", markup=False, table_column=rest_of_line),
            console=console,
            expand=True,
            transient=True,
            redirect_stdout=False,
        )

    def start(self, title: str) -> None:
        self._task = self._bar.add_task(title, total=None, detail="")
        self._bar.start()

    def advance(self, progress: StepAdvanced) -> None:
        detail = f"{format_count(progress)} {progress.activity}"
        # A full bar would stop the spinner for good, and the step is not over until it says so.
        completed = min(progress.done, progress.total * 0.999)
        self._bar.update(
            self._task, completed=completed, total=progress.total or None, detail=detail
        )

    def finish(self, title: str, seconds: float) -> None:
        self._bar.remove_task(self._task)
        self._bar.stop()
        mark = "✓" if self._is_unicode else "+"
        self._output.messages.print(
            Text.assemble((mark, "green"), f" {title} ", (f"{seconds:.1f} s", "dim"))
        )

    def close(self) -> None:
        self._bar.stop()
