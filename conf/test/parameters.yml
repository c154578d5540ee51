# A run of a few seconds, to show that everything works. Its numbers mean nothing.

files:
  subfolder: test
  reports: data/08_reporting/test
  predictions: data/07_model_output/test
  models: data/06_models/test
  best_model: data/06_models/test/best
  model: data/06_models/test/best

simulation: {family: paper, people: 300}
validation: {design: holdout}
evaluation: {horizons: [15], attribution_people: 10}
compute: {workers: 1}

transformer: {updates: 60, chains: 2}
paper_transformer: {epochs: 2}
deephit: {epochs: 2}
