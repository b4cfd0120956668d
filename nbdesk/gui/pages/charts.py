"""The charts of the Insights page: score histogram, learning curve and model comparison."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import override

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from nbdesk.core.arrays import compute_probability
from nbdesk.gui.widgets import painting, theme
from nbdesk.ml.evaluation.report import EvaluationReport
from nbdesk.presentation.formatting import format_probability


class Chart(QWidget):
    """Base class for charts of an `EvaluationReport`. Chart coordinates run from 0 to 1, with y upwards."""

    report: EvaluationReport

    def __init__(self, report: EvaluationReport, accessible_name: str) -> None:
        super().__init__()
        self.report = report
        self.setAccessibleName(accessible_name)
        self.setMinimumSize(240, 220)

    def map_to_widget(self, x: float, y: float) -> QPointF:
        """Convert the chart coordinates `x` and `y` to a position in widget pixels."""
        plot_rect = QRectF(self.rect()).adjusted(48, 22, -16, -26)
        return QPointF(plot_rect.left() + x * plot_rect.width(), plot_rect.bottom() - y * plot_rect.height())

    def draw_label(self, painter: QPainter, center: QPointF, text: str, color: str | None = None) -> None:
        """Draw `text` centered on the pixel position `center`, by default in the muted color."""
        rect = QRect(int(center.x()) - 70, int(center.y()) - 10, 140, 20)
        painting.draw_text(
            painter,
            rect,
            text,
            color or theme.get_colors().muted,
            theme.get_font(0.85),
            painting.ALIGN_CENTER,
        )

    def draw_axes(
        self, painter: QPainter, x_ticks: Iterable[tuple[float, str]], y_ticks: Iterable[tuple[float, str]]
    ) -> None:
        """Draw tick labels and horizontal grid lines. A tick is a chart coordinate and its text."""
        for y, text in y_ticks:
            painter.setPen(QColor(theme.get_colors().separator))
            painter.drawLine(self.map_to_widget(0, y), self.map_to_widget(1, y))
            self.draw_label(painter, self.map_to_widget(0, y) - QPointF(26, 0), text)
        for x, text in x_ticks:
            self.draw_label(painter, self.map_to_widget(x, 0) + QPointF(0, 14), text)

    def draw_marker(self, painter: QPainter, center: QPointF, color: QColor) -> None:
        """Draw a round marker at the pixel position `center`."""
        painting.draw_rounded_rect(painter, QRectF(center.x() - 3.5, center.y() - 3.5, 7, 7), color, 3.5)

    @property
    def has_data(self) -> bool:
        """Whether `report` contains this chart's data yet."""
        return bool(self.report.comparison)

    def draw_chart(self, painter: QPainter) -> None:
        """Draw the axes and the data. It is called only if `has_data`."""
        raise NotImplementedError

    @override
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter, painting.enable_antialiasing(painter):
            if self.has_data:
                self.draw_chart(painter)
            else:
                self.draw_label(painter, QPointF(self.rect().center()), "Still testing…")


class _AccuracyScale:
    """Maps an accuracy to a y coordinate, on an axis from a round value below `accuracies` up to 100%."""

    def __init__(self, accuracies: Sequence[float]) -> None:
        max_error_rate = 1 - min(accuracies)
        self._span = next(span for span in (0.02, 0.04, 0.08, 0.2, 0.4, 0.6, 1.0) if span >= max_error_rate)

    def __call__(self, accuracy: float) -> float:
        return 1 - (1 - accuracy) / self._span

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The y axis ticks, as (fraction of the plot height, label)."""
        return [(1 - step / 2, f"{1 - self._span * step / 2:.0%}") for step in range(3)]


class ScoreChart(Chart):
    """A histogram of ham and spam scores, with the cutoffs as dashed lines."""

    has_data = True

    def draw_chart(self, painter: QPainter) -> None:
        colors, histogram = theme.get_colors(), self.report.histogram
        if histogram is None:
            return
        max_count = max(*histogram.ham, *histogram.spam, 1)

        def scale_x(score: float) -> float:
            return (score - histogram.edges[0]) / (histogram.edges[-1] - histogram.edges[0])

        # A square-root scale keeps a single error visible beside hundreds of correct predictions.
        y_ticks = [
            (math.sqrt(message_count / max_count), f"{message_count:,}")
            for message_count in sorted({0, max_count // 4, max_count})
        ]
        self.draw_axes(painter, [(0.06, "surely ham"), (0.92, "surely spam")], y_ticks)
        for (low, high), ham_count, spam_count in zip(
            pairwise(histogram.edges), histogram.ham, histogram.spam, strict=True
        ):
            for message_count, color in sorted(
                [(ham_count, colors.ham_bar), (spam_count, colors.spam_bar)], reverse=True
            ):
                if message_count:
                    bar_rect = QRectF(
                        self.map_to_widget(scale_x(low), math.sqrt(message_count / max_count)),
                        self.map_to_widget(scale_x(high), 0),
                    )
                    painting.draw_rounded_rect(painter, bar_rect.adjusted(0.5, 0, -0.5, 0), color, 1.5)
        for cutoff, label_offset in zip(self.report.cutoffs, (-14, 14), strict=True):
            painter.setPen(QPen(QColor(colors.text), 1, Qt.PenStyle.DashLine))
            painter.drawLine(self.map_to_widget(scale_x(cutoff), 0), self.map_to_widget(scale_x(cutoff), 1))
            self.draw_label(
                painter,
                self.map_to_widget(scale_x(cutoff), 1) + QPointF(label_offset, -11),
                format_probability(compute_probability(cutoff)),
            )
        self.draw_label(
            painter, self.map_to_widget(scale_x(sum(self.report.cutoffs) / 2), 0) + QPointF(0, 14), "unsure"
        )


class LearningChart(Chart):
    """The learning curve: accuracy by number of training labels."""

    def draw_chart(self, painter: QPainter) -> None:
        curve, line_color = self.report.learning_curve, QColor(theme.get_colors().text)
        scale_y = _AccuracyScale([point.accuracy for point in curve])
        x_positions = [(index + 0.5) / len(curve) for index in range(len(curve))]
        self.draw_axes(
            painter,
            [(x, f"{point.labels:,}") for x, point in zip(x_positions, curve, strict=True)],
            scale_y.ticks,
        )
        points = [
            self.map_to_widget(x, scale_y(point.accuracy))
            for x, point in zip(x_positions, curve, strict=True)
        ]
        painter.setPen(QPen(line_color, 1.8))
        painter.drawPolyline(points)
        for point in points:
            self.draw_marker(painter, point, line_color)


class ComparisonChart(Chart):
    """The accuracy of each model: one marker per random split, and a line at the mean."""

    def draw_chart(self, painter: QPainter) -> None:
        model_results, line_color = self.report.comparison, QColor(theme.get_colors().text)
        scale_y = _AccuracyScale([accuracy for result in model_results for accuracy in result.accuracies])
        x_positions = [(index + 0.5) / len(model_results) for index in range(len(model_results))]
        self.draw_axes(
            painter,
            [(x, result.name) for x, result in zip(x_positions, model_results, strict=True)],
            scale_y.ticks,
        )
        for x, result in zip(x_positions, model_results, strict=True):
            accuracies = result.accuracies
            for index, accuracy in enumerate(accuracies):
                x_offset = 0.16 * (index / max(len(accuracies) - 1, 1) - 0.5)
                self.draw_marker(
                    painter,
                    self.map_to_widget(x + x_offset, scale_y(accuracy)),
                    QColor(theme.get_colors().faint),
                )
            mean_accuracy = sum(accuracies) / len(accuracies)
            painter.setPen(QPen(line_color, 2))
            painter.drawLine(
                self.map_to_widget(x - 0.1, scale_y(mean_accuracy)),
                self.map_to_widget(x + 0.1, scale_y(mean_accuracy)),
            )
            self.draw_label(
                painter,
                self.map_to_widget(x, 1) - QPointF(0, 13),
                f"{mean_accuracy:.1%}",
                theme.get_colors().text,
            )
