transformer:
  width: null
  hidden: null
  chains: 4
  updates: null
  learning_rate: 0.04
  steps: 30
  device: auto
paper_transformer:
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
  l1_ratio: 0.01
  steps: 30
pydts:
  penalty: null
  steps: 30
aalen_johansen:
  steps: 30
