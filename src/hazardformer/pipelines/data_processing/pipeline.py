from functools import partial

from kedro.pipeline import Node, Pipeline

from hazardformer.pipelines.steps import params, step

from . import nodes

node = partial(step, "data_processing")
READ_TABLE = Node(
    nodes.read_table, ["cohort_file", "params:cohort"], "cohort_table", name="read_table"
)


def cohort_node(source: str, output: str, namespace: str = "data_processing") -> Node:
    """Return the node that makes a checked cohort of a file or a table."""
    settings = params("cohort", "validation", "simulation", "elsa", "seed")
    inputs = {"source": source, "visits": "visits_file"} | settings
    return step(namespace, nodes.build_cohort, inputs, output)


def create_pipeline(source: str = "cohort_file") -> Pipeline:
    second = ["validation_file", "validation_visits_file", "cohort"]
    cohorts = {"cohort": "cohort", "second": "second_cohort"}
    settings = params("validation", "seed", "report", "questions")
    settings["horizons"] = "params:evaluation.horizons"
    return Pipeline(
        [
            cohort_node(source, "cohort"),
            node(nodes.build_second_cohort, second, "second_cohort"),
            node(nodes.split_cohort, cohorts | settings, "folds"),
        ]
    )
