# Kedro applies a logging configuration as it is imported. This one changes nothing.
version: 1
incremental: true
