"""The subjects that the honest predictions most often get wrong."""

import pandas as pd

NAME, TITLE = "misclassified", "The subjects most often misclassified"
"""The name and the title of the exhibit that the section shows, if an analysis made one."""


def ranked(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each subject and label that was ever called wrongly, the worst first.

    They are sorted by the share of wrong calls, and then by how far the true class's score
    falls short. Where samples are scored singly, `sample` is the one most often wrong.
    """
    rows = predictions[predictions["method"] == "estimate"]
    if rows.empty or not rows.columns.str.startswith("score").any():
        return pd.DataFrame()
    wrong = rows["label"] != rows["prediction"]
    if "score" in rows:
        cut = rows.get("cut", 0.5)  # Release 0.2.0 called at 0.5, and stored no cut.
        positive = ((rows["score"] - cut).round(12) > 0) != wrong
        own = rows["score"].where(positive, 1 - rows["score"])
        margin = (rows["score"] - cut) * (2 * positive - 1)
    else:
        own = margin = pd.concat(each[f"score_{name}"] for name, each in rows.groupby("label"))
    rows, who = rows.assign(wrong=wrong, own=own, margin=margin), ["subject", "label"]
    table = rows.groupby(who).agg(
        wrong=("wrong", "sum"),
        predictions=("wrong", "size"),
        true_class_score=("own", "mean"),
        margin=("margin", "mean"),
    )
    for column in rows.columns.intersection(["prediction", "sample"]):
        commonest = rows[wrong].value_counts([*who, column]).reset_index().drop_duplicates(who)
        table = table.join(commonest.set_index(who)[column], how="inner")
    table["share_wrong"] = table["wrong"] / table["predictions"]
    order = table.sort_values(["share_wrong", "margin"], ascending=[False, True])
    return order.drop(columns="margin").reset_index().rename(columns={"prediction": "called"})
