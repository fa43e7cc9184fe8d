"""Multinomial logistic regression."""

from torch import nn


class LogisticRegression(nn.Linear):
    """Maps features to one logit for each of its `class_names`."""

    def __init__(self, num_features: int, class_names: list[str]) -> None:
        super().__init__(num_features, len(class_names))
        self.class_names = class_names
