# Every setting, with its default. To change single keys, use conf/local/, another environment,
# `kedro run --params a.b=c`, or `hazardformer run --config FILE`.

seed: 0                     # of the folds, and of every fit

files:                      # relative paths start at the project's folder
  cohort: ${bundled:flchain.csv}
  visits: null              # histories: records (id, time, code, value) or visits; a file or folder
  validation: null          # a second cohort to score the models on, with the same columns
  validation_visits: null   # that cohort's visits
  reports: data/08_reporting
  predictions: data/07_model_output
  models: data/06_models
  best_model: data/06_models/best
  recalibrated: data/06_models/recalibrated
  layers: data              # the folder of the numbered layers, which hold what nodes pass on
  subfolder: .              # inside each layer; it keeps the environments apart
  checkpoints: data/04_feature/study  # the finished fits of a study, from which it can resume
  model: data/06_models/best  # the pipelines `prediction` and `validation` read this
  risks: null                 # the pipeline `evaluation` reads this
  store: null                 # the pipeline `retraining` keeps its versions here

cohort:                     # `hazardformer run --help` explains these more fully
  id: null                  # null: the column `id`, or without one the rows numbered from 1
  time: time
  event: event
  censored: []              # codes or labels that mean censored; by default 0 or "censored"
  endpoints: {}             # {cause: [time, status]}, in place of time and event; the first counts
  cause_column: null        # if a person has a row for each cause: the column that says which
  where: {}                 # {column: value}: read only these rows
  drop_incomplete: false    # leave out people without an outcome, and count them in the report
  entry: null               # delayed entry (left truncation): a date, or a time such as age
  weight: null              # sampling weights, or 1/column for probabilities of being sampled
  count: null               # the column with the number of people that each row stands for
  cluster: null             # columns such as household; identical: equal rows; none: no clusters
  origin: null              # the date from which times count, such as birth
  last_contact: null        # the column with the date of last contact, or one closing date
  cause_dates: {}           # {cause: column of dates}; on the same day, the first listed counts
  last_well: null           # a panel, a row a person: the last time seen well; time, event: death
  first_ill: {}             # {illness: column} of the first time seen with it
  last_alive: null          # if death is known only by wave: the last time known alive
  ill: {}                   # a panel by visit or wave: {illness: columns of yes/no, or its states}
  state: null               # the column of states, if they are codes in one column
  well: []                  # the states that mean well; needed only if there are several
  dead: []                  # the states that mean dead, or a column of yes/no
  wave_times: []            # the time of each wave, without columns of visit_time
  dropouts: null            # traced: whoever is not reported dead was alive; lost: unknown
  as_diagnosed: false       # date illness to its diagnosis, though it is seen only at visits
  covariates: null          # null: every column that has no other role
  exclude: []               # columns that are not covariates
  keep: []                  # use these although they look like a leak, an id or a date
  categorical: []           # columns whose numbers are the codes of categories
  missing: []               # codes for a missing value: a list, or {column: list}
  decimal: null             # "." or ","; needed only if the file could be read both ways
  date_order: null          # dmy or mdy; needed only if the file could be read both ways
  sheet: null               # of a workbook; needed only if several fit
  encoding: null            # of a text file; null: UTF-8
  by: []                    # score each subgroup of these columns; numbers are cut into thirds
  score: {}                 # {cause: column} of an existing risk or points score
  visit_time: visit_time    # a time since entry, or a date; in records it may be called `time`
  landmark: []              # times to predict from, or a column of the people; []: chosen for you
  landmark_column: null     # the same as naming a column in `landmark`
  entry_date: null          # dated records count from this column; null: from `entry`, if a date
  time_unit: null           # of the outcome, with entry_date; null: report.time_unit

simulation: null            # {family, people}: simulate a cohort in place of the default file
elsa: null                  # see conf/elsa

validation:
  design: auto              # cross_validation or holdout; auto: holdout only for a large cohort
  folds: 5
  test_share: 0.2           # of the people, who are held out
  large_cohort: 20000       # people; from here on, one held-out part gives precise scores
  centre: null              # a column: leave out one centre at a time
  later_entrants: null      # a column of dates or years of entry: score on those who entered last
  entrants_from: null       # the date or year from which they count; null: the last test_share

models: [transformer, cox, fine_gray, boosting, paper_transformer, deephit, pydts, aalen_johansen]

skip_above:                 # on a larger cohort the model is skipped, and the report says why
  pydts: {people: 50000, columns: 200}  # it fits a row for each person and time step
  paper_transformer: {people: 50000}    # it has a token for each person and time step

evaluation:
  horizons: []              # by default, up to three round times that the follow-up supports
  intervals: influence      # of the scores: from influence functions, or bootstrap
  censoring: auto           # for the IPCW. auto: a penalised Cox model; cox: unpenalised; marginal
  margin: 0.01              # models whose scores differ by less than this share are equally good
  attribution_people: 240   # importance is averaged over this many people
  fold: null                # pipeline `evaluation`: the outcomes' column of cross-validation folds

questions:                  # further analyses
  added: []                 # refit without these columns, to measure what they add
  thresholds: []            # risks at which to give sensitivity, specificity and predictive values
  recalibrate: false        # pipeline `validation`: update the model as far as the events justify

columns: {}                 # {name: {label, unit, levels: {code: label}}}, for the page and the form

report:
  title: null               # of the report and the calculator
  population: null          # whom the model is for, in words
  cause_of_interest: null   # it decides the recommendation, and leads the report; null: all causes
  time_unit: null           # such as days; null: from dates, or from the name of the time's column
  cause_names: {}           # {code: name} to show; codes that share a name are one composite cause
  smallest_cell: 5          # output for sharing shows no count or label of fewer people

prediction:
  file: risks.csv           # in files.predictions
  intervals: false          # add 95% limits
  explain: false            # also write what each covariate adds to each risk
  as_of: null               # a date from which everyone is predicted, with their history up to it
  given: null               # a time, or a column of times, until which people are event-free

retraining:
  model: transformer
  held_out_share: null      # fixed when a store is made; null: the store's, or 0.2
  margin: 0.01              # a promoted candidate's score is at most this share worse
  fewest_events: 30         # with fewer among the held-out people, the model in use stays
  accept: false             # for one run: the file differs from the last one on purpose
  change_settings: false    # for one `kedro run`: these settings replace the store's

compute:
  workers: null             # fits at the same time; null: one for each core
  dask_address: null        # a Dask scheduler, such as tcp://127.0.0.1:8786

study:                      # a simulation study; see conf/paper
  sizes: []                 # of the simulated cohorts; without any, there is no study
  repeats: 10
  variants: {}              # models to fit once more, with other parameters
