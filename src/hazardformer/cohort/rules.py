"""Every pattern and threshold by which a cohort's file is read and checked, each with its reason.

They are rules of thumb, and not estimates. Most only decide whether to ask the user a question.
A pattern is matched against a column's name in lower case; the comment says if the name has lost
its spaces and punctuation first ("squashed").
"""

import re

# ------------------------------------------------------------------------------------------------
# What a column holds
# ------------------------------------------------------------------------------------------------


class IdRules:
    """Columns that identify people or number the rows."""

    # Names such as id, patient_no or SEQN.
    NAME = re.compile(
        r"(.*[\W_]|[ep]|pat(ient)?|subj(ect)?|person|seq|case|study|serial|record)?"
        r"(id|no|nr|number)|.*id|id\W?\w+|seqn|pat(ient)?|subj(ect)?|person|participant|case"
    )
    # What R, pandas and SAS call a first column of row names.
    ROW_NAMES = re.compile(
        r"row\W?(names?|label)?|rn|index|obs|column \d+|unnamed: \d+|\W*x?\W*1?|v1"
    )
    TOO_FEW_VALUES = 10  # so few values may count up, or all differ, by chance
    DISTINCT_SHARE = 0.98  # ids all differ, apart from a few typing errors


class TimeRules:
    """Columns of times, ages and dates."""

    AGE_NAME = re.compile(r"(?<![a-z])age|(entry|exit|start|stop|end|base)age")  # but not "stage"
    UNIT_NAME = re.compile(r"\b(hour|day|week|month|year)s?\b")  # a name that states the unit
    BIRTH_NAME = re.compile(r"birth|born|dob")  # a date that is not the date of entry

    # Calendar years lie in this range. Fewer values, such as days, may fall into it by chance.
    YEARS = (1700, 2100)
    FEWEST_YEARS = 20
    # Numbers are dates if their 1st, 50th and 99th percentiles fit one of the next three forms.
    PERCENTILES = (0.01, 0.5, 0.99)
    EXCEL_DAYS = (20_000, 33_000, 60_000)  # from 1954, mostly after 1990, and before 2064
    DIGIT_DATES = (1900_00_00, 2100_00_00)  # written like 20200131
    SMALLEST_TIMESTAMP = 1e8  # seconds since 1970: March 1973
    TIMESTAMP_SPREAD = 10  # timestamps differ by less than this factor, unlike durations
    # A timestamp in seconds lies from this number to a thousand times it, which shows its unit.
    TIMESTAMP_UNIT_FROM = 1e7
    LARGEST_TIMESTAMP = 9e9  # seconds: the year 2255
    LARGEST_DURATION = 1000  # beside dates, a smaller median is no count of days since an origin
    LATER_THAN_ENTRY_SHARE = 0.05  # more years after entry than typing errors would explain

    # A time such as 999 is a code for "unknown" if it is this many times the next largest...
    CODE = re.compile(r"99+|888+")
    CODE_RATIO = 3
    CODE_AMONG_TIMES = 10  # ...and there are more other times than this to compare it with

    # So many rows from the top are enough to see what a column holds.
    ROWS_FOR_YEARS = 5000
    ROWS_FOR_DATES = 2000
    ROWS_FOR_TIMESTAMPS = 50


class StsetRules:
    """The columns from which Stata's `stset` made its own."""

    ROWS = 2000  # enough to tell a copy from another column
    TOLERANCE = 1e-6  # relative: Stata may store either column in four bytes


# ------------------------------------------------------------------------------------------------
# Outcomes
# ------------------------------------------------------------------------------------------------

_UNIT = r"(days?|weeks?|months?|years?|yrs?)"
_SURVIVAL = r"(os|fu|follow ?up|surv(ival)?|overall survival)"


class OutcomeRules:
    """Which columns hold the outcome, and whether they are complete."""

    # Usual names, which are offered if the file has no columns `time` and `event`. A column `year`
    # or `day` is mostly a date of entry or of a visit.
    NAMES = {
        "time": re.compile(
            rf"{_SURVIVAL} ?(time|{_UNIT})|s?time( ?{_UNIT})?|(hour|day|week|month|year)s"
            r"|t ?stop|stop|exit|duration|aval|lenfol"
        ),
        "event": re.compile(
            rf"({_SURVIVAL}|vital|death)? ?(status|event)|death|dead|died|delta|fail(ure|ed)?"
            r"|cause|cnsr|cens(or(ed)?)?|fu?stat|mortstat|outcome|os"
        ),
    }
    # A column that says which endpoint a row is about, such as CDISC's PARAMCD.
    ENDPOINT_NAME = re.compile(
        r"param( ?cd)?|etype|end ?point( ?(name|type|code))?|outcome ?(name|type)"
    )
    ENDPOINT_REPEATED_SHARE = 0.2  # of rows that repeat an id: more than a few accidents

    BEFORE_EXIT_SHARE = 0.9  # a date of entry precedes the exit, apart from errors
    # If more rows than both of these end before they start, the two times are on different scales.
    BEFORE_ENTRY_ROWS = 5
    BEFORE_ENTRY_SHARE = 0.2

    # Rows with no event but a time, as a share of all with a time: so many show that an empty
    # event means censored.
    EMPTY_EVENT_SHARE = 0.1

    # The time is in two columns if the first is missing for most of the censored, or most of the
    # cases, and for few of the others.
    SMALLEST_GROUP = 5
    MISSING_IN_GROUP = 0.5
    MISSING_IN_OTHERS = 0.25
    SECOND_TIME_FILLS = 0.8  # the second column fills most of what is missing


class CodingRules:
    """Which code or label of the event means censored."""

    NO = ("0", "false", "no", "n", "off")  # YAML reads most of these words as false
    YES = ("1", "true", "yes", "y", "on")
    # A column with such a name may be 1 for the censored, and not for the event.
    CENSORING_NAME = re.compile(r"cnsr|(?<!li)cens(?!us)|alive|living|surviv(ed|or|al$)|free$")
    # Labels that say by themselves what they mean.
    EVENT_FREE_LABEL = r"\b(?:alive|living|censor\w*|surviv(?:ed|or)|lost|ltfu|no event)\b|free$"
    EVENT_LABEL = r"^(?!no[nt]?\b).*\b(?:dead|died|death|deceased|event|fail\w*|relapse\w*)$"

    # A study that closes at one time leaves many censored people there, who share one code.
    CLOSING_PEOPLE = 5
    CLOSING_SHARE = 0.02
    CLOSING_CODE_SHARE = 0.95
    LATE_QUANTILE = 0.9  # without other signs, the censored are commonest among the longest times
    MOST_ALTERNATIVES = 3  # a longer list of guesses helps nobody


class CompetingRules:
    """Columns that hold another endpoint, which may be a competing cause."""

    FEWEST_PEOPLE = 5  # fewer say nothing
    MOST = 0.5  # of the censored with that event were censored on its day: it ends follow-up
    FEWEST_TIMES = 10  # distinct ones, in a column that is filled only for its cases
    NEARLY_ALL = 0.8  # of people must fit a time and a status, as real files have errors
    CORRELATION = -0.5  # of a status with the ranks of its own time is below this
    TOLERANCE = 1e-4  # of the longest time: two times that differ by less are the same
    LEVEL = 1e-4  # of the test that a flag rules out the outcome, for all flags together


# ------------------------------------------------------------------------------------------------
# Several rows for one person
# ------------------------------------------------------------------------------------------------


class RowRules:
    """Rows that are a person's visits, periods, or start-stop intervals."""

    # Fewer rows or events than these may show the pattern by accident.
    FEWEST_REPEATS = 5  # rows that repeat an id and its outcome
    FEWEST_PERIOD_EVENTS = 10  # events, each on the last of a person's rows
    FEWEST_REPEATED_EVENTS = 5  # events that stand on all of a person's rows

    JOIN_TOLERANCE = 1e-6  # relative: a start and a stop may have been stored in four bytes
    # Without ids, rows are intervals if enough of them start where the row above stops: this many,
    # this share of the late starts, and this many times the number for rows far apart.
    FEWEST_LINKS = 5
    LINKED_SHARE = 0.3
    LINKS_OVER_CHANCE = 3
    # Where rows overlap, the share that join end to start tells intervals from a cluster's members.
    JOINED_IN_INTERVALS = 0.5
    JOINED_IN_CLUSTERS = 0.05

    # A column of visit times changes between a person's rows, and starts alike for most people.
    ROWS_FOR_VISITS = 5000
    CHANGING_SHARE = 0.95
    SAME_START_SHARE = 0.8


# ------------------------------------------------------------------------------------------------
# Study designs. The patterns are for squashed names.
# ------------------------------------------------------------------------------------------------


class DesignRules:
    """The rows and columns in which to look for a design, and for a competing cause."""

    COLUMNS = 100  # of a wider file, `covariates` saves the memory that the others would take
    ROWS = 10_000  # about so many keep the checks quick
    ROWS_IN_A_RUN = 500  # taken in runs, so that a person's rows stay together


_TIME_WORDS = (
    r"(age|at|of|to|t|time|study|fu|obs|risk|cohort|interval|period|(day|week|month|year|yr)s?)*"
)


class EntryRules:
    """Signs of delayed entry (left truncation), and of the starts of intervals."""

    START_NAME = re.compile(
        rf"{_TIME_WORDS}(entry|enter|start|begin|beg|from|in|0|left|(left)?trunc[a-z]*|l"
        rf"|enrol[a-z]*|recruit[a-z]*|baseline){_TIME_WORDS}|(t|time)1|a0"
    )
    # An entry is known for most people, lies from 0 to the time but for errors, and is mostly less.
    FEWEST_KNOWN = 10
    KNOWN_SHARE = 0.8
    IN_RANGE_SHARE = 0.98
    EARLIER_SHARE = 0.8
    # It exceeds the time far less often than an unrelated column would: at most a quarter as often.
    LATER_THAN_CHANCE = 0.25
    TELLING_CHANCE_COUNT = 5  # that is evidence only if chance would give so many
    SAME_SCALE_RATIO = 0.3  # of the medians: an entry is not tiny beside the time

    AGE_CORRELATION = 0.3  # ages at entry and at exit go together
    NAMED_REACH = 0.25  # of the median time: a column named like a start reaches at least this
    # A column with any other name needs stronger evidence...
    UNNAMED_CHANCE_SHARE = 0.05
    UNNAMED_VALUES = 10
    UNNAMED_REACH = 0.5
    UNNAMED_CORRELATION = 0.997  # ...and above this it may be a rounded copy of the time

    # Rows are one person's intervals if many join end to start, and hardly any overlap.
    JOINED_SHARE = 0.3
    OVERLAPPING_SHARE = 0.05


class CountRules:
    """Signs that each row stands for several people."""

    NAME = re.compile(r"counts?|freq(uency)?")
    # Under any name: no two rows agree in the other columns, where chance would repeat so many.
    REPEATS_BY_CHANCE = 10


_WEIGHT = r"(weights?|wgh?ts?|wts?)"


class WeightRules:
    """Signs of sampling weights, as in a survey or a case-cohort study."""

    PLAIN_NAME = re.compile(_WEIGHT)  # of a sample or of a body: the values must tell
    SAMPLING_NAME = re.compile(
        r"(survey|svy|sampl?(e|ing)?|design|p|prob|ip|invprob|final|analysis|cc|casecohort"
        rf"|subcohort|per|person|pop|hh|household|long|cross|rep|strat[a-z]*){_WEIGHT}\d*"
        rf"|{_WEIGHT}(survey|sampl[a-z]*|design|final|cc|mec\w*|int\w*|fa\w*|resp\w*)"
        r"|ip[sct]?w|sampw|pw|r\d+wtresp|(expansion|raking|grossing)(factor)?|llcpwt"
    )
    SUBCOHORT_NAME = re.compile(r"(in)?(subco(h|hort)?|ph(ase)?2)")

    NEGATIVE_SHARE = 0.02  # weights are positive, apart from a few codes
    FEWEST_POSITIVE = 10  # fewer say nothing
    LARGEST_STATUS_CODE = 3  # whole numbers up to this are more likely the codes of a status
    # A stratified sample has few different weights, each shared by many people.
    MOST_STRATA = 12
    PEOPLE_IN_A_STRATUM = 8
    # Probabilities of being sampled: all of so many cases have the highest, and most others do not.
    FEWEST_CASES = 20
    HIGHEST_AMONG_OTHERS = 0.5

    # A body's weight has a body's median, and varies little: the deviation of its logarithm.
    BODY_MEDIAN = (1.8, 4500)  # from babies in kg to babies in g
    BODY_SPREAD = 0.4
    BODY_CORRELATION = 0.6  # or else, as in children, it follows another column such as height


_LABEL = r"(id|no|nr|num|number|code)"
_GROUP = (
    r"(cluster|household|hh|hhold|family|fam|litter|(twin|sib|matched)?pair|twin|sibship|couple"
    r"|match(ed)?(set)?|mother|patient|subject)"
)
_PERSON = r"(person|p|pt|pat|u?subj|rand|part(icipant)?|indiv(idual)?|animal|child)"
_PLACE = (
    r"(study|trial|gp)?(cent(er|re)|site|hospital|hosp|clinic|practice|facility|provider|surgeon"
    r"|trial|school|village|inst(itution)?)"
)


class ClusterRules:
    """Signs that people come in clusters."""

    PSU_NAME = re.compile(r"\w*psu(id)?")  # a survey's primary sampling unit
    STRATUM_NAME = re.compile(r"\w*strat(a|um)(id)?|sdmvstra")
    NAME = re.compile(rf"({_GROUP}|{_PLACE}){_LABEL}?|{_PERSON}{_LABEL}")
    ID_SUFFIX = re.compile(r"[a-z]I[Dd]$|[\W_](?i:id)$")  # of the name as written, such as wardID
    FEWEST_IF_SURE = 10  # a name such as household_id surely labels groups
    FEWEST_IF_LIKELY = 25  # a name such as centre needs more, since a few make a good covariate
    NESTED_RATIO = 2  # so many more pairs of stratum and unit show that each stratum counts anew


class CopyRules:
    """Signs that one person stands in the file several times, without an id."""

    FEWEST_ROWS = 20  # fewer say nothing
    # The share of cases that repeat both covariates and time, and how many times chance that is.
    CASE_SHARE = 0.05
    CASE_RATIO = 3


# ------------------------------------------------------------------------------------------------
# Leaks: columns that are known only after entry. In names, punctuation has become spaces.
# ------------------------------------------------------------------------------------------------


_SPAN = r"(time|days?|weeks?|months?|mos|years?|yrs?)"
_WHEN = rf"({_SPAN}|age|date|dt|cause)"
_END = r"(death|died|dead|event|censor(ed|ing)?|exit|last ?(contact|seen|follow ?up))"
_ENDPOINT = r"(os|pfs|dfs|rfs|efs|dss|dmfs|(overall )?surv(ival)?)"


class LeakRules:
    """Signs that no real predictor shows, and the list of the strongest predictors."""

    # Such a name describes the end of follow-up.
    NAME = re.compile(
        rf"{_WHEN}( ?(at|of|to|until))? ?{_END}|{_END} ?{_WHEN}|follow ?up ?{_WHEN}"
        rf"|{_ENDPOINT} ?({_SPAN}|status|event)|dod|futime|death|died|dead|vital ?status"
    )

    LEVEL = 1e-6  # of the tests: a file may have a thousand columns, each tested several times
    ROWS = 2_000  # of each outcome keep the checks quick
    CODES = 100  # of a log, those that most cases have: a rarer code reveals few outcomes
    FEWEST_CASES = 15  # fewer say nothing
    FEW_VALUES = 20  # up to so many values are levels or bands
    STRAY = 0.02  # the share of exceptions that errors in the data explain
    COVER = 0.1  # the share of people in whom a pattern must hold, if not in all
    LISTED = 5  # columns are few enough to think about each
    LISTED_LEVEL = 0.01  # a weaker column is not worth a question

    # Who had an event. The *excess* of some values is their share among the cases, less their
    # share among the others (Youden's index). Real predictors seldom reach the first two.
    EXCESS = 0.85
    EXCESS_OF_MISSING = 0.6
    EXCESS_BEYOND_PREDICTORS = 0.95
    HAZARD_RATIO = 2  # with less, longer follow-up explains the excess
    HAZARD_LEVEL = 1e-3  # of the test of that ratio, which few columns reach
    EARLIER_LEVEL = 0.025  # of the test that the marked cases come early, as with a real predictor

    # When follow-up ended. Gamma is higher for a few bands than for the number behind them.
    GAMMA = 0.8
    GAMMA_OF_BANDS = 0.98
    # A column is its partner plus the time if, given the partner, it has this correlation with the
    # time, and the two explain this much of it.
    PAIR_CORRELATION = 0.7
    PAIR_EXPLAINS = 0.9
    PAIR_Z = 4  # standard errors: many partners are tried

    # Another endpoint.
    FEWEST_TIMES = 5  # distinct ones: fewer coincide by chance
    SAME_TIME = 0.01  # relative: a month may be 30 days or 30.4
    OVER_CHANCE = 3  # times as many matches as near misses or chance would give
    STATUS_VALUES = 5  # a status has no more
