"""Kedro pipelines. Their nodes only pass data between the other packages."""
