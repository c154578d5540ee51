# Every setting. conf/local/, another environment or `kedro run --params a.b=c` overrides single keys.

seed: 0

files:                      # relative paths start at the project's folder
  cohort: ${bundled:flchain.csv}
  visits: null              # a long table of repeated measurements; needs cohort.landmark
  validation: null          # a second cohort to validate on, laid out like the first
  validation_visits: null
  reports: data/08_reporting
  predictions: data/07_model_output
  models: data/06_models
  best_model: data/06_models/best
  recalibrated: data/06_models/recalibrated
  layers: data              # holds the numbered layers, with what passes between nodes
  subfolder: .              # of each of those, which keeps environments apart
  checkpoints: data/04_feature/study
  model: data/06_models/best  # the pipelines `prediction` and `validation` read this
  risks: null                 # the `evaluation` pipeline reads this
  store: null                 # the `retraining` pipeline keeps its versions here

cohort:
  id: null                  # null: the column `id`, or without one the people counted from 1
  time: time
  event: event
  censored: []              # codes or labels that mean censored; by default 0 or "censored"
  where: {}                 # {column: value}: read only these rows, such as one endpoint's
  drop_incomplete: false    # leave out people without an outcome, and count them in the flow
  entry: null               # at risk from then on: on the scale of time, such as age, or a date
  weight: null              # sampling weights, or 1/column for chances of being sampled
  cluster: null             # a column, or several; identical: equal rows; none: do not ask
  origin: null              # with outcomes as dates: times count from this date, such as birth
  last_contact: null        # with entry and cause_dates, the outcome as dates
  cause_dates: {}           # {cause: column}; on one day, the cause listed first wins
  covariates: null          # null: every other column
  exclude: []
  keep: []                  # use these although they look like a leak, an id or a date
  categorical: []           # numbers that are categories
  missing: []               # codes that mean missing: a list, or {column: list}
  decimal: null             # "." or ","; needed only where the file leaves it open
  date_order: null          # dmy or mdy; likewise
  sheet: null               # of a workbook; likewise
  encoding: null            # of text files; null: UTF-8
  by: []                    # score each subgroup of these columns; numbers are cut at their thirds
  score: {}                 # {cause: column} of an existing risk or points score
  visit_time: visit_time
  landmark: []              # models train on all of these, and are scored at the first

simulation: null            # {family, people} stands in for the default cohort file
elsa: null                  # see conf/elsa

validation:
  design: auto              # cross_validation or holdout; auto holds out from large_cohort people
  folds: 5
  test_share: 0.2
  large_cohort: 20000
  centre: null              # a column: leave out one centre at a time
  later_entrants: null      # a column of entry dates or years: score on the later entrants
  entrants_from: null       # the first of them; by default the last test_share

models: [transformer, cox, fine_gray, boosting, paper_transformer, deephit, pydts, aalen_johansen]

skip_above:                 # a model is skipped, with the reason, on a larger cohort
  pydts: {people: 50000, columns: 200}  # it fits a row for each person and step
  paper_transformer: {columns: 150}     # its attention grows with the square of the columns

evaluation:
  horizons: []              # by default three round times, while a tenth of the people remain
  intervals: influence      # or bootstrap
  censoring: auto           # a Cox model of censoring where it depends on covariates; marginal; cox
  margin: 0.01              # models within this share of each other's score are "as good"
  attribution_people: 240   # the sample that importance is averaged over
  fold: null                # `evaluation` pipeline: the outcomes' column of cross-validation folds

questions:
  added: []                 # refit without these columns, to measure what they add
  thresholds: []            # risks at which to give sensitivity and predictive values
  recalibrate: false        # `validation` pipeline: update each cause's level and slope

report:
  time_unit: null           # such as days; null: from dates, or from the name of the time's column
  cause_names: {}           # {code: name}, for the page and figures; CSV files keep the codes
  smallest_cell: 5          # nothing meant for sharing shows a cell or label of fewer people

prediction:
  file: risks.csv           # in files.predictions
  intervals: false
  explain: false
  given: null               # a time, or a column of times, until which people are event-free

retraining:
  model: transformer
  held_out_share: null      # fixed when a store is made; null: the store's, or 0.2
  margin: 0.01              # a promoted candidate's score is at most this share worse
  fewest_events: 30         # among the held-out people, or the model in use stays
  accept: false             # for one run: the file differs from the last on purpose
  change_settings: false    # for one `kedro run`: these settings are to replace the store's

compute:
  workers: null             # null: one for each core
  dask_address: null        # a scheduler, such as tcp://127.0.0.1:8786

study:                      # see conf/paper
  sizes: []
  repeats: 10
