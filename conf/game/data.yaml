# Retrain the learner on the data
name: data
