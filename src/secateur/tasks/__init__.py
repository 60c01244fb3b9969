"""All that differs between predicting classes, numbers, rates and survival."""

from secateur.tasks.base import Task
from secateur.tasks.classification import Classification
from secateur.tasks.rate import Rate
from secateur.tasks.regression import Regression
from secateur.tasks.survival import Survival

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "rate": Rate,
    "survival": Survival,
}
