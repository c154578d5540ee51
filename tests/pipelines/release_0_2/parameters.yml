seed: 0
files:
  cohort: ${bundled:flchain.csv}
  visits: null
  validation: null
  validation_visits: null
  reports: data/08_reporting
  predictions: data/07_model_output
  models: data/06_models
  best_model: data/06_models/best
  checkpoints: data/04_feature/study
  model: data/06_models/best
  risks: null
  store: null
cohort:
  id: null
  time: time
  event: event
  censored: []
  entry: null
  last_contact: null
  cause_dates: {}
  covariates: null
  exclude: []
  keep: []
  categorical: []
  missing: []
  decimal: null
  date_order: null
  sheet: null
  visit_time: visit_time
  landmark: []
simulation: null
elsa: null
validation:
  design: auto
  folds: 5
  test_share: 0.2
  large_cohort: 20000
  centre: null
  later_entrants: null
  entrants_from: null
models: [transformer, paper_transformer, deephit, cox, pydts, aalen_johansen]
skip_above:
  pydts: {people: 50000, columns: 200}
  paper_transformer: {columns: 150}
evaluation:
  horizons: []
  intervals: influence
  margin: 0.01
  attribution_people: 240
  fold: null
report:
  time_unit: null
  cause_names: {}
prediction:
  file: risks.csv
  intervals: false
  explain: false
  given: null
retraining:
  model: transformer
  held_out_share: null
  margin: 0.01
  fewest_events: 30
compute:
  workers: null
  dask_address: null
study:
  sizes: []
  repeats: 10
