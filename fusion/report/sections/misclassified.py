"""The subjects that the honest predictions most often get wrong."""

import pandas as pd

NAME, TITLE = "misclassified", "The subjects most often misclassified"
"""The name and the title of the exhibit that the section shows, if an analysis made one."""


def ranked(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each subject and label that was ever called wrongly, the worst first.

    They are sorted by the share of wrong calls, and then by the score of the true class.
    Where samples are scored singly, `sample` is the one that is most often wrong.
    """
    rows = predictions[predictions["method"] == "estimate"]
    if rows.empty or not rows.columns.str.startswith("score").any():
        return pd.DataFrame()
    wrong = rows["label"] != rows["prediction"]
    if "score" in rows:
        own = 0.5 + (rows["score"] - 0.5).abs() * (1 - 2 * wrong)
    else:
        own = pd.concat(each[f"score_{name}"] for name, each in rows.groupby("label"))
    rows, who = rows.assign(wrong=wrong, own=own), ["subject", "label"]
    table = rows.groupby(who).agg(
        wrong=("wrong", "sum"), predictions=("wrong", "size"), true_class_score=("own", "mean")
    )
    for column in rows.columns.intersection(["prediction", "sample"]):
        commonest = rows[wrong].value_counts([*who, column]).reset_index().drop_duplicates(who)
        table = table.join(commonest.set_index(who)[column], how="inner")
    table["share_wrong"] = table["wrong"] / table["predictions"]
    order = table.sort_values(["share_wrong", "true_class_score"], ascending=[False, True])
    return order.reset_index().rename(columns={"prediction": "called"})
