# Paths come from `files` in the parameters. People's rows stay in memory between nodes, and
# kedro-viz previews none.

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

_source: &source
  type: hazardformer.datasets.SourceDataset
  metadata: ${_layers.raw}

_memory: &memory
  type: MemoryDataset
  copy_mode: assign

_csv: &csv
  type: pandas.CSVDataset
  save_args: {index: false, encoding: utf-8}
  fs_args: {open_args_save: {mode: wb}}
  metadata: ${_layers.reporting}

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
"{name}_model":
  type: hazardformer.datasets.ModelDataset
  filepath: ${_models}/{name}
  metadata: ${_layers.models}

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
attributions: {<<: *memory, metadata: "${_layers.model_output}"}
page: {<<: *memory, metadata: "${_layers.reporting}"}
summary: {<<: *memory, metadata: "${_layers.reporting}"}

best_model:
  type: hazardformer.datasets.ModelDataset
  filepath: ${runtime_params:files.best_model,${globals:files.best_model}}
  metadata: ${_layers.reporting}
predictions:
  <<: *csv
  filepath: ${_predictions}/predictions.csv
metrics:
  <<: *csv
  filepath: ${_reports}/metrics.csv
tables:
  type: hazardformer.datasets.FolderDataset
  filepath: ${_reports}/tables
  metadata: ${_layers.reporting}
figures:
  type: hazardformer.datasets.FolderDataset
  filepath: ${_reports}/figures
  metadata: ${_layers.reporting}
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
  <<: *csv
  filepath: ${_predictions}/risks.csv
