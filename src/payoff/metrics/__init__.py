"""Metrics of translation quality. Each serves both as a reward and for evaluation."""

from payoff.metrics.base import Metric, SentenceMetric
from payoff.metrics.evaluation import Result, evaluate
from payoff.metrics.segments import Segments
from payoff.metrics.spec import METRICS, MetricSpec, create_metric

__all__ = ["METRICS", "Metric", "MetricSpec", "Result", "Segments", "SentenceMetric", "create_metric", "evaluate"]
