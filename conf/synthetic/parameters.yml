# The simulation of Oliver et al. 2024, in which models are also scored against the true hazards.

files:
  subfolder: synthetic
  reports: data/08_reporting/synthetic
  predictions: data/07_model_output/synthetic
  models: data/06_models/synthetic
  best_model: data/06_models/synthetic/best
  model: data/06_models/synthetic/best

simulation: {family: paper, people: 10000}
validation: {design: holdout}
evaluation: {horizons: [10, 20, 30]}
