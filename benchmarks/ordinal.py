"""Times `ordinal` beside statsmodels' OrderedModel: python -m benchmarks.ordinal"""

from functools import partial

import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fusion
from benchmarks.timing import race

TARGET = 2
CASES = {  # subjects, features, stepwise
    "one fit, 75 x 8": (75, 8, False),
    "one fit, 1,000 x 32": (1000, 32, False),
    "stepwise, 75 x 32": (75, 32, True),
}


def staged(rows, features, seed=0):
    """Three stages that follow the first three features."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features))
    return x, np.digitize(x[:, :3] @ [1.2, -0.8, 0.6] + rng.logistic(size=rows), [-1, 1])


def ordered_model(x, y, columns, **options):
    exog = x[:, sorted(columns)] if len(columns) else None
    return OrderedModel(y, exog, distr="logit").fit(method="bfgs", disp=False, **options)


def stepwise(x, y, **options):
    """The columns that R's `step` would take, with every change fitted at every step."""
    taken, aic = set(), ordered_model(x, y, [], **options).aic
    while True:
        changes = [taken ^ {at} for at in range(x.shape[1])]
        scores = [ordered_model(x, y, each, **options).aic for each in changes]
        if min(scores) >= aic:
            return sorted(taken)
        taken, aic = changes[np.argmin(scores)], min(scores)


def main():
    print(f"{'ms':24}{'fusion':>10}{'statsmodels':>14}{'ratio':>8}")
    for name, (rows, features, search) in CASES.items():
        x, y = staged(rows, features)
        model = fusion.create(fusion.Model, "ordinal", stepwise=search, penalty=0)
        ours = partial(model.estimator("multiclass", rows, features, 0).fit, x, y)
        if search:
            theirs = partial(stepwise, x, y, skip_hessian=True)
            assert sorted(term[0] for term in ours().terms_) == theirs()
        else:
            theirs = partial(ordered_model, x, y, range(features), skip_hessian=True)
            np.testing.assert_allclose(ours().coef_, theirs().params[:features], atol=1e-3)
        own, other = race({"fusion": ours, "statsmodels": theirs}, 1 if search else 5).values()
        times = f"{own * 1e3:10.2f}{other * 1e3:14.1f}{other / own:8.0f}"
        print(f"{name:24}{times}", f"(target {TARGET})" if other < TARGET * own else "")


if __name__ == "__main__":
    main()
