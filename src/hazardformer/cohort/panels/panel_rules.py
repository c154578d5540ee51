"""The rules of thumb by which a panel is recognised. They only decide whether to ask the user."""

import re


class PanelRules:
    """Signs that illness is seen only at visits."""

    DEATH_NAME = re.compile(r"death|dead|died|deceased|mort|vital")
    ROWS = 3000  # from the top, enough to see how a file is laid out
    FEWEST_PEOPLE = 10  # fewer diagnoses or deaths may show any pattern by chance
    NEARLY_ALL = 0.95  # of the rows follow a pattern, and the rest may be typing errors
    VISITS_TOO_LATE_SHARE = 0.5  # of the people, seen after their end: too many for typing errors

    # Heaps of diagnoses. Time is cut into pieces, each with enough events to tell a gap from luck.
    MIDDLE = (0.05, 0.95)  # quantiles of the diagnoses: beyond them, one cause may well be alone
    FEWEST_PIECES = 5
    MOST_PIECES = 60
    DEATHS_IN_A_PIECE = 6
    DIAGNOSES_IN_A_PIECE = 3
    SMALLEST_HEAP = 5  # diagnoses in one piece
    GAP_TO_HEAP = 1 / 6  # a piece in a gap has at most this share of the diagnoses of a heap
    DEATHS_IN_GAPS = 0.33  # at least this share of the deaths lies in the gaps...
    DIAGNOSES_IN_GAPS = 0.1  # ...with at most this share of the diagnoses
    SIGNIFICANCE = 0.001  # strict, as the gaps are chosen from the same data

    # A row for each person. Typically, a diagnosis or the end follows the last visit well within
    # this share of the spread of those visits.
    VISITS_APART = 1 / 2
    IN_ORDER_SHARE = 0.99  # of the rows: three times of one person are in order but for errors
    START_CORRELATION = 0.5  # of the last visit with the entry, if both are ages or dates
    NEVER_ILL_SHARE = 0.1  # at least so many are never diagnosed, unlike in start-stop rows
    BEFORE_DEATH_SHARE = 0.9  # of the dead had their last visit before the day of death

    # A row for each visit, or waves side by side.
    ROWS_EACH = 2  # on average
    MOST_STATES = 8
    START_WELL_SHARE = 0.7  # most people are well at first
    STAY_ILL_SHARE = 0.5  # and most who are seen ill are still ill at their next visit
