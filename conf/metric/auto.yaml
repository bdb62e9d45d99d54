# r2 for numbers; for classes, auroc if they are clearly uneven and else accuracy
name: auto
