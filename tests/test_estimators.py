"""Nearest neighbours and scikit-learn learners, against scikit-learn itself."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.metrics import accuracy_score, brier_score_loss, r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dataworth
from dataworth.learners.choice import learner_of
from dataworth.training import estimators, neighbours


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(("table", "depth"), [(2**25, 1024), (0, 1024), (0, 25)])
def test_knn_matches_scikit_learn(blobs, monkeypatch, classes, table, depth):
    monkeypatch.setattr(neighbours, "TABLE", table)
    monkeypatch.setattr(neighbours, "DEPTH", depth)
    X, y, (Xv, yv) = blobs(150, classes=classes)
    rng = np.random.default_rng(0)
    subsets = [rng.integers(150, size=size) for size in (3, 4, 9, 30, 80, 150, 200)]
    subsets.append(np.argsort(X[:, 0])[:130])  # leaves some scored rows far from any neighbour
    kind, score = (
        (KNeighborsClassifier, accuracy_score) if classes else (KNeighborsRegressor, r2_score)
    )
    truth = [score(yv, kind(min(5, len(s))).fit(X[s], y[s]).predict(Xv)) for s in subsets]
    np.testing.assert_allclose(dataworth.game(X, y, valid=(Xv, yv), learner="knn")(subsets), truth)


def test_knn_gives_a_tie_to_the_earlier_row_in_any_order():
    X, y = np.array([[1.0], [-1.0], [9.0]]), np.array(["a", "b", "b"])
    game = dataworth.game(X, y, valid=([[0.0]], ["a"]), learner={"name": "knn", "neighbors": 1})
    assert game([[0, 1, 2], [2, 1, 0]]).tolist() == [1, 1]


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("name", "family"),
    [("forest", "RandomForest"), ("adaboost", "AdaBoost"), ("boosting", "GradientBoosting")],
)
def test_ensembles_give_scikit_learns_answers(blobs, classes, name, family):
    X, y, (Xv, yv) = blobs(classes=classes, features=9)
    X[:, :6] = X[:, :6].round()  # so that splits tie
    learner = {"name": name, "n_estimators": 12}
    game = dataworth.game(X, y, valid=(Xv, yv), learner=learner, seed=5)
    kind = getattr(ensemble, family + ("Classifier" if classes else "Regressor"))
    for rows in (np.array([0, 2, 3, 5, 6]), np.array([1, 1, 2, 4, 9, 9, 12]), np.arange(40)):
        model = kind(n_estimators=12, random_state=5).fit(X[rows], y[rows])
        assert game([rows[::-1]])[0] == pytest.approx(model.score(Xv, yv))
    ours = learner_of(learner)[0].fit_predict(X, y, Xv, "predict_proba", 5)
    assert ours == pytest.approx(model.predict_proba(Xv) if classes else model.predict(Xv))


def test_each_metric_gets_the_estimators_own_kind_of_answer(blobs):
    X, y, (Xv, yv) = blobs()
    rows, svm, tree = np.arange(25), make_pipeline(StandardScaler(), SVC()), KNeighborsClassifier(3)

    def utility(learner, metric):
        return dataworth.game(X, y, valid=(Xv, yv), learner=learner, metric=metric)([rows])[0]

    ours = [utility(svm, "accuracy"), utility(svm, "auroc"), utility(tree, "brier")]
    with pytest.raises(dataworth.InputError, match="predict_proba"):
        utility(svm, "log_loss")
    svm.fit(X[rows], y[rows])
    shares = tree.fit(X[rows], y[rows]).predict_proba(Xv)[:, 1]
    truth = [
        svm.score(Xv, yv),
        roc_auc_score(yv, svm.decision_function(Xv)),
        -brier_score_loss(yv, shares),
    ]
    np.testing.assert_allclose(ours, truth, atol=1e-5)


def test_a_pipeline_is_built_from_nested_targets(blobs):
    X, y, (Xv, yv) = blobs()
    steps = [
        {"_target_": "sklearn.preprocessing.StandardScaler"},
        {"_target_": "sklearn.svm.SVC", "C": 9},
    ]
    learner = {"_target_": "sklearn.pipeline.make_pipeline", "_args_": steps}
    truth = make_pipeline(StandardScaler(), SVC(C=9)).fit(X, y).score(Xv, yv)
    assert dataworth.game(X, y, valid=(Xv, yv), learner=learner)([np.arange(40)])[0] == truth


def test_worker_processes_give_the_same_utilities(blobs, monkeypatch):
    X, y, valid = blobs()
    game = dataworth.game(X, y, valid=valid, learner={"name": "forest", "n_estimators": 3})
    masks = np.random.default_rng(0).random((6, 40)) < 0.5
    alone = game(masks)
    monkeypatch.setattr(estimators, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(estimators, "CHUNK", 0.005)
    monkeypatch.setattr(estimators.torch, "get_num_threads", lambda: 2)
    np.testing.assert_array_equal(game(masks), alone)


def test_a_learner_that_raises_stops_the_run_with_the_cause(blobs):
    X, y, valid = blobs(6)
    with pytest.raises(dataworth.FitError, match="n_neighbors"):
        dataworth.value(X, y, valid=valid, learner=KNeighborsClassifier(5), method="shapley")
