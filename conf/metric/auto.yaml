# accuracy for classes, r2 for numbers
name: auto
