"""From the summaries of earlier formats to today's."""

from dataworth.results.base import Summary

# Format 1 stated the job's learner and metric, whichever the method had used. None is the job's.
_FORMAT_1_MEANINGS = {
    "influence": (None, "log_loss", "contribution"),
    "knn_shapley": ("knn", "vote share", "contribution"),
    "mislabel": ("forests and kernel models", "label likelihood", "label odds"),
    "oob": (None, "accuracy", "rating"),
    "random": ("", "", "rating"),
}
FORMAT_1_FILES = {"distributional": ["valuer.npz"]}  # that a method wrote beside its table


def migrated(summary: Summary) -> Summary:
    if summary["format"] != 1:
        return summary
    learner, metric, scale = _FORMAT_1_MEANINGS.get(
        summary.get("method", ""), (None, None, "contribution")
    )
    if metric and summary.get("task") == "regression":
        metric = "mse" if scale == "rating" else "r2"
    meaning = {
        "learner": summary.get("learner") if learner is None else learner or None,
        "metric": summary.get("metric") if metric is None else metric or None,
        "scale": scale,
    }
    added: dict[str, Summary] = {
        "Valuation": {"meaning": meaning},
        "Selection": _selection(summary.get("check", []) if summary["command"] == "select" else []),
    }
    if summary.get("method") == "valuer":  # prices named no data, as only games should
        added["Valuation"]["data"] = "new rows"
    return summary | added.get(summary["stored"]["result"], {})


def _selection(check: list[Summary]) -> Summary:
    """Its check called a lead clear from two standard deviations of the random subsets."""
    comparison = {}
    if check:
        role = "valid" if check[0]["test"] is None else "test"
        gain, reach = check[0][role] - check[1][role], 2 * (check[1]["spread"] or 0)
        comparison["random"] = {"gain": gain, "low": gain - reach, "high": gain + reach}
    empty: Summary = {"curve": [], "selections": [], "attempts": [], "tolerance": None}
    return {"rehearsed": False, "comparison": comparison, **empty}
