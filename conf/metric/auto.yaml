name: auto  # r2 for numbers; for classes, auroc if they are clearly uneven and else accuracy; loss with no labels
_target_: null  # or your own: a function (y_true, y_pred), or a scikit-learn scorer
