# Each model's parameters. Its class explains them: see help(hazardformer.CauseSpecificCox).
# null lets the model choose from the data. The setting `seed` is every model's random_state.

transformer:
  width: null               # null: by the size of the cohort
  hidden: null
  chains: 4
  updates: null
  learning_rate: 0.04
  steps: 30
  device: cpu

paper_transformer:
  tokens: steps             # or covariates: the other reading of the paper
  width: 64
  learning_rate: 0.003
  batch_size: 128
  epochs: 200
  patience: 10
  steps: 30
  device: auto

deephit:
  width: 64
  learning_rate: 0.01
  batch_size: 128
  epochs: 200
  patience: 10
  steps: 30
  device: auto

cox:
  penalty: null
  l1_ratio: 0.0
  steps: 30
  plain: false

fine_gray:
  penalty: null
  steps: 30

boosting:
  learning_rate: 0.08
  leaves: null              # null: by each cause's number of events
  rounds: 2000
  steps: 30

pydts:
  penalty: null
  steps: 30

aalen_johansen:
  steps: 30
