"""Draw the confusion matrix of one run, and the ROC, learning and calibration curves of all. Needs matplotlib."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from filterd.evaluation.measures import measure, reliability, roc
from filterd.evaluation.stream import Run

FORMATS = FigureCanvasBase.get_supported_filetypes()
PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")


def draw(runs: dict[str, Run], title: str, path: Path) -> None:
    figure = Figure(figsize=(11, 9), layout="constrained")
    figure.suptitle(title, parse_math=False)
    confusion, ranking, learning, calibration = figure.subplots(2, 2).flat
    _confusion(confusion, *next(iter(runs.items())))
    for name, run in runs.items():
        _ranking(ranking, name, run)
        _learning(learning, run)
        _calibration(calibration, run)
    calibration.plot([0, 1], [0, 1], ":", color="grey")
    ranking.legend(loc="lower right")
    for axes in (ranking, learning, calibration):
        axes.yaxis.set_major_formatter(PERCENT)
        axes.grid(alpha=0.3)
    figure.savefig(path)


def _confusion(axes: Axes, name: str, run: Run) -> None:
    found = measure(run)
    counts = np.array([[found.ham_passed, found.ham_flagged], [found.spam_missed, found.spam_caught]])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row, column]:,}\n{share:.2%}"
        axes.text(column, row, text, ha="center", va="center", size=14, color="white" if share > 0.5 else "black")
    axes.set_xticks([0, 1], ["passed", "flagged"])
    axes.set_yticks([0, 1], ["ham", "spam"])
    axes.set(title=f"Confusion matrix: {name}", xlabel="verdict", ylabel="label")


def _ranking(axes: Axes, name: str, run: Run) -> None:
    axes.plot(*roc(run), label=name)
    axes.set_xscale("symlog", linthresh=0.001, linscale=0.5)  # all that matters happens under 1%
    axes.xaxis.set_major_formatter(PERCENT)
    axes.set(title="ROC curve", xlabel="ham flagged", ylabel="spam caught", xlim=(0, 1), ylim=(0, 1.01))


def _learning(axes: Axes, run: Run) -> None:
    """The share of wrong verdicts in each twentieth of the run."""
    parts = np.array_split(run.flagged != run.is_spam, min(20, len(run.is_spam)))
    axes.plot(np.cumsum([len(part) for part in parts]), [part.mean() for part in parts], marker=".")
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    axes.set(
        title="Learning curve", xlabel="messages scored", ylabel="wrong verdicts since the last point", ylim=(0, 1)
    )


def _calibration(axes: Axes, run: Run) -> None:
    predicted, observed, sizes = reliability(run)
    axes.scatter(predicted, observed, 10 * sizes**0.5, alpha=0.6)
    axes.xaxis.set_major_formatter(PERCENT)
    axes.set(title="Calibration (a larger dot is more mail)", xlabel="probability given", ylabel="share that was spam")
