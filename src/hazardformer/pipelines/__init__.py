"""Kedro's pipelines. Their nodes are thin: the work is in the other packages."""
