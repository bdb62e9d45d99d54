"""A data set, a learner and a metric, and the games that they make."""

from dataworth.problem.config import TrainingConfig
from dataworth.problem.problem import Problem

__all__ = ["Problem", "TrainingConfig"]
