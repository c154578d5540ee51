# Paths come from `files` in the parameters. People's rows stay in memory between nodes.
# kedro-viz previews the metrics and the figures alone.

_reports: ${runtime_params:files.reports,${globals:files.reports}}
_predictions: ${runtime_params:files.predictions,${globals:files.predictions}}
_models: ${runtime_params:files.models,${globals:files.models}}

_layers:
  raw: {kedro-viz: {layer: raw, preview: false}}
  primary: {kedro-viz: {layer: primary, preview: false}}
  model_input: {kedro-viz: {layer: model_input, preview: false}}
  models: {kedro-viz: {layer: models, preview: false}}
  model_output: {kedro-viz: {layer: model_output, preview: false}}
  reporting: {kedro-viz: {layer: reporting, preview: false}}
  previewed: {kedro-viz: {layer: reporting, preview: true}}

_source: &source
  type: hazardformer.datasets.SourceDataset
  metadata: ${_layers.raw}

_memory: &memory
  type: MemoryDataset
  copy_mode: assign

# data_processing

cohort_file:
  <<: *source
  filepath: ${runtime_params:files.cohort,${globals:files.cohort}}
visits_file:
  <<: *source
  filepath: ${runtime_params:files.visits,${globals:files.visits}}
validation_file:
  <<: *source
  filepath: ${runtime_params:files.validation,${globals:files.validation}}
validation_visits_file:
  <<: *source
  filepath: ${runtime_params:files.validation_visits,${globals:files.validation_visits}}

settings: {<<: *memory, metadata: "${_layers.primary}"}
cohort: {<<: *memory, metadata: "${_layers.primary}"}
second_cohort: {<<: *memory, metadata: "${_layers.primary}"}
splits: {<<: *memory, metadata: "${_layers.model_input}"}
schedule: {<<: *memory, metadata: "${_layers.model_input}"}
training_sets: {<<: *memory, metadata: "${_layers.model_input}"}

# modeling

"{name}_result": {<<: *memory, metadata: "${_layers.models}"}

# study

checkpoints:
  type: hazardformer.datasets.CheckpointDataset
  filepath: ${runtime_params:files.checkpoints,${globals:files.checkpoints}}
  metadata: ${_layers.model_input}
study_errors: {<<: *memory, metadata: "${_layers.model_output}"}

# reporting

results: {<<: *memory, metadata: "${_layers.model_output}"}
assessment: {<<: *memory, metadata: "${_layers.model_output}"}
cox_analysis: {<<: *memory, metadata: "${_layers.model_output}"}
drivers: {<<: *memory, metadata: "${_layers.model_output}"}
page: {<<: *memory, metadata: "${_layers.reporting}"}
summary: {<<: *memory, metadata: "${_layers.reporting}"}

"{name}_model":
  type: hazardformer.datasets.ModelDataset
  filepath: ${_models}/{name}
  metadata: ${_layers.reporting}
best_model:
  type: hazardformer.datasets.ModelDataset
  filepath: ${runtime_params:files.best_model,${globals:files.best_model}}
  metadata: ${_layers.reporting}
predictions:
  type: hazardformer.datasets.TableDataset
  filepath: ${_predictions}/predictions.csv
  metadata: ${_layers.reporting}
metrics:
  type: hazardformer.datasets.MetricsDataset
  filepath: ${_reports}/metrics.csv
  metadata: ${_layers.previewed}
tables:
  type: hazardformer.datasets.FolderDataset
  filepath: ${_reports}/tables
  metadata: ${_layers.reporting}
figures:
  type: hazardformer.datasets.FiguresDataset
  filepath: ${_reports}/figures
  metadata: ${_layers.previewed}
report:
  type: text.TextDataset
  filepath: ${_reports}/report.html
  fs_args: {open_args_save: {mode: w, encoding: utf-8}}
  metadata: ${_layers.reporting}

# prediction and evaluation

model_folder:
  <<: *source
  filepath: ${runtime_params:files.model,${globals:files.model}}
risks_file:
  <<: *source
  filepath: ${runtime_params:files.risks,${globals:files.risks}}
risks:
  type: hazardformer.datasets.RisksDataset
  filepath: ${_predictions}/${runtime_params:prediction.file,${globals:prediction.file}}
  metadata: ${_layers.reporting}

# retraining

store: &store
  type: hazardformer.datasets.StoreDataset
  filepath: ${runtime_params:files.store,${globals:files.store}}
  metadata: ${_layers.raw}
plan: {<<: *memory, metadata: "${_layers.model_input}"}
candidate: {<<: *memory, metadata: "${_layers.models}"}
trial: {<<: *memory, metadata: "${_layers.model_output}"}
findings: {<<: *memory, metadata: "${_layers.reporting}"}
new_version: {<<: *store, metadata: "${_layers.reporting}"}
