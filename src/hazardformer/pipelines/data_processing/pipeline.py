from functools import partial

from kedro.pipeline import Node, Pipeline

from hazardformer.pipelines.steps import params, step

from . import nodes

node = partial(step, "data_processing")
READ_TABLE = Node(
    nodes.read_table,
    ["cohort_file", "params:cohort"],
    ["cohort_table", "cohort_table_notes"],
    name="read_table",
)


def cohort_node(source: str, has_notes: bool, output: str, namespace: str) -> Node:
    """Return the node that makes a checked cohort. With `has_notes`, it follows `READ_TABLE`."""
    inputs = {"source": source, "visits": "visits_file"}
    inputs |= params("cohort", "validation", "simulation", "elsa", "seed", "report")
    if has_notes:
        inputs["table_notes"] = "cohort_table_notes"
    return step(namespace, nodes.build_cohort, inputs, output)


def create_pipeline(source: str = "cohort_file", has_notes: bool = False) -> Pipeline:
    second = ["validation_file", "validation_visits_file", "cohort"]
    cohorts = {"cohort": "cohort", "second": "second_cohort"}
    settings = params("validation", "seed", "report", "questions")
    settings["horizons"] = "params:evaluation.horizons"
    return Pipeline(
        [
            cohort_node(source, has_notes, "cohort", "data_processing"),
            node(nodes.build_second_cohort, second, "second_cohort"),
            node(nodes.split_cohort, cohorts | settings, "folds"),
        ]
    )
