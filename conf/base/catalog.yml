# Paths come from `files` in the parameters. Nothing is pickled.
# kedro-viz previews only the metrics and the figures, as most other datasets hold people's rows.
# Names that start with _ are not datasets, but values that the entries below share.

_files: ${merged:${globals:files},${runtime_params:files,null}}
_risks: ${runtime_params:prediction.file,${globals:prediction.file}}
_root: ${oc.select:_files.layers,data}
_subfolder: ${oc.select:_files.subfolder,.}

_intermediate: ${_root}/02_intermediate/${_subfolder}
_primary: ${_root}/03_primary/${_subfolder}
_model_input: ${_root}/05_model_input/${_subfolder}
_fitted: ${_root}/06_models/${_subfolder}/fitted
_model_output: ${_root}/07_model_output/${_subfolder}

_viz:
  raw: {kedro-viz: {layer: raw, preview: false}}
  intermediate: {kedro-viz: {layer: intermediate, preview: false}}
  primary: {kedro-viz: {layer: primary, preview: false}}
  model_input: {kedro-viz: {layer: model_input, preview: false}}
  models: {kedro-viz: {layer: models, preview: false}}
  model_output: {kedro-viz: {layer: model_output, preview: false}}
  validated: {kedro-viz: {layer: validated_models, preview: false}}
  reporting: {kedro-viz: {layer: reporting, preview: false}}
  previewed: {kedro-viz: {layer: reporting, preview: true}}

_source: &source
  type: hazardformer.datasets.SourceDataset
  metadata: ${_viz.raw}

_cohort: &cohort    # two tables: people and visits
  type: partitions.PartitionedDataset
  dataset: hazardformer.datasets.PeopleDataset
  filename_suffix: .parquet
  metadata: ${_viz.primary}

# data_processing

cohort_file: {<<: *source, filepath: "${_files.cohort}"}
visits_file: {<<: *source, filepath: "${_files.visits}"}
validation_file: {<<: *source, filepath: "${_files.validation}"}
validation_visits_file: {<<: *source, filepath: "${_files.validation_visits}"}

cohort_table:       # this and the next two are for a project's own feature nodes
  type: hazardformer.datasets.PeopleDataset
  filepath: ${_intermediate}/cohort_table.parquet
  metadata: ${_viz.intermediate}
cohort_table_notes:
  type: json.JSONDataset
  filepath: ${_intermediate}/cohort_table_notes.json
  metadata: ${_viz.intermediate}
cohort_features:
  type: hazardformer.datasets.PeopleDataset
  filepath: ${_intermediate}/cohort_features.parquet
  metadata: ${_viz.intermediate}

cohort: {<<: *cohort, path: "${_primary}/cohort"}
second_cohort: {<<: *cohort, path: "${_primary}/second_cohort"}
folds:
  type: hazardformer.datasets.PeopleDataset
  filepath: ${_model_input}/folds.parquet
  metadata: ${_viz.model_input}

# modeling

"fitted_{name}":
  type: hazardformer.datasets.ModelDataset
  filepath: ${_fitted}/{name}
  metadata: ${_viz.models}
"held_out_{name}":
  type: hazardformer.datasets.PeopleDataset
  filepath: ${_model_output}/held_out/{name}.parquet
  save_args: {use_dictionary: false}
  metadata: ${_viz.model_output}

checkpoints:
  type: hazardformer.datasets.CheckpointDataset
  filepath: ${_files.checkpoints}
  metadata: ${_viz.model_input}
study_errors:
  type: pandas.ParquetDataset
  filepath: ${_model_output}/study_errors.parquet
  metadata: ${_viz.model_output}

# reporting

scores:
  type: json.JSONDataset
  filepath: ${_model_output}/scores.json
  save_args: {indent: null}
  metadata: ${_viz.model_output}
importance:
  type: json.JSONDataset
  filepath: ${_model_output}/importance.json
  metadata: ${_viz.model_output}
cox_analysis:
  type: json.JSONDataset
  filepath: ${_model_output}/cox_analysis.json
  metadata: ${_viz.model_output}
schoenfeld_residuals:
  type: hazardformer.datasets.PeopleDataset
  filepath: ${_model_output}/schoenfeld_residuals.parquet
  metadata: ${_viz.model_output}
predictions:
  type: hazardformer.datasets.TableDataset
  filepath: ${_files.predictions}/predictions.csv
  metadata: ${_viz.model_output}
people_tables:        # the report's tables that have a row for each person
  type: hazardformer.datasets.FolderDataset
  filepath: ${_files.predictions}/confidential
  metadata: ${_viz.model_output}
added_value:
  type: json.JSONDataset
  filepath: ${_model_output}/added_value.json
  metadata: ${_viz.model_output}

"validated_{name}":   # a fitted model with its scores and labels
  type: hazardformer.datasets.ModelDataset
  filepath: ${_files.models}/{name}
  metadata: ${_viz.validated}
best_model:
  type: hazardformer.datasets.ModelDataset
  filepath: ${_files.best_model}
  metadata: ${_viz.validated}
recalibrated_model:
  type: hazardformer.datasets.ModelDataset
  filepath: ${oc.select:_files.recalibrated,data/06_models/recalibrated}
  metadata: ${_viz.validated}

report:
  type: hazardformer.datasets.PageDataset
  filepath: ${_files.reports}/report.html
  metadata: ${_viz.reporting}
metrics:
  type: hazardformer.datasets.MetricsDataset
  filepath: ${_files.reports}/metrics.csv
  metadata: ${_viz.previewed}
tables:
  type: hazardformer.datasets.FolderDataset
  filepath: ${_files.reports}/tables
  metadata: ${_viz.reporting}
figures:
  type: hazardformer.datasets.FiguresDataset
  filepath: ${_files.reports}/figures
  metadata: ${_viz.previewed}

# prediction and evaluation

model_folder: {<<: *source, filepath: "${_files.model}"}
risks_file: {<<: *source, filepath: "${_files.risks}"}
risks:
  type: hazardformer.datasets.RisksDataset
  filepath: ${_files.predictions}/${_risks}
  metadata: ${_viz.model_output}

# retraining

store: &store
  type: hazardformer.datasets.StoreDataset
  filepath: ${_files.store}
  metadata: ${_viz.raw}
latest_cohort: {<<: *cohort, path: "${_primary}/latest_cohort"}
candidate:
  type: hazardformer.datasets.ModelDataset
  filepath: ${_root}/06_models/${_subfolder}/retraining/candidate
  metadata: ${_viz.models}
new_version: {<<: *store, metadata: "${_viz.validated}"}
findings:
  type: text.TextDataset
  filepath: ${_model_output}/retraining.txt
  fs_args: {open_args_save: {mode: w, encoding: utf-8}, open_args_load: {mode: r, encoding: utf-8}}
  metadata: ${_viz.reporting}
