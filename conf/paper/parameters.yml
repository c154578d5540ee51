# The simulation study of Oliver et al. 2024. A stopped study resumes from files.checkpoints.

files:
  subfolder: paper
  reports: data/08_reporting/paper
  predictions: data/07_model_output/paper
  models: data/06_models/paper
  best_model: data/06_models/paper/best
  model: data/06_models/paper/best

simulation: {family: paper, people: 10000}
validation: {design: holdout}
evaluation: {horizons: [10, 20, 30]}

study:
  sizes: [2000, 5000, 10000, 20000, 50000]
  repeats: 10
  variants:                 # the other reading of the paper's network
    paper_by_covariate: {model: paper_transformer, parameters: {tokens: covariates}}
