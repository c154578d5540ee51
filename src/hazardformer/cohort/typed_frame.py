from hazardformer.cohort.typed_table import read_typed_table


def read_frame(source, layout):
    return read_typed_table(source, layout).frame
