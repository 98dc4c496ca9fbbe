import numpy as np
from learning_support import gaussian_cohort

from prostatecad.learning import LogisticModel
from prostatecad.learning.logistic import all_combinations


def test_the_search_never_joins_two_predictors_that_nearly_agree():
    predictors, X, y, _ = gaussian_cohort(0, 60, 24, 2)
    noise = X[:, 0]

    def chosen(apart, combinations):
        columns = np.column_stack([noise, noise + apart * (y + 0.3 * X[:, 1])])
        return LogisticModel(predictors, combinations=combinations).fit(columns, y).chosen_

    assert chosen(1.0, all_combinations(2, 2)) == (0, 1)
    assert len(chosen(0.01, all_combinations(2, 2))) == 1
    assert chosen(0.01, None) == (0, 1)
