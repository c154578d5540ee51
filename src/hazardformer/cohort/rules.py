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
            rf"{_SURVIVAL} ?(time|{_UNIT})|s?time( ?{_UNIT})?|(day|week|month|year)s"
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
    """The rows in which to look for a design."""

    ROWS = 10_000  # about so many keep the checks quick
    ROWS_IN_A_RUN = 500  # taken in runs, so that a person's rows stay together


_TIME_WORDS = (
    r"(age|at|of|to|t|time|study|fu|obs|risk|cohort|interval|period|day|week|month|year|yr|s)*"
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

    PLAIN_NAME = re.compile(rf"{_WEIGHT}|w")  # of a sample or of a body: the values must tell
    SAMPLING_NAME = re.compile(
        r"(survey|svy|sampl?(e|ing)?|design|p|prob|ip|invprob|final|analysis|cc|casecohort"
        rf"|subcohort|per|person|pop|hh|household|long|cross|rep|strat[a-z]*){_WEIGHT}\d*"
        rf"|{_WEIGHT}(survey|sampl[a-z]*|design|final|cc|mec\w*|int\w*|fa\w*|resp\w*)"
        r"|ip[sct]?w|sampw|pw|r\d+wtresp|(expansion|raking|grossing)(factor)?|llcpwt"
    )
    PROBABILITY_NAME = re.compile(
        r"(sampl?(e|ing)?|incl(usion)?|sel(ection)?)(prob[a-z]*|frac[a-z]*|p)|pi"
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
    ROWS = 5000  # enough to look at
    # The share of cases that repeat both covariates and time, and how many times chance that is.
    CASE_SHARE = 0.05
    CASE_RATIO = 3
    # The same for covariates alone, which needs several with many values to mean anything.
    ROW_SHARE = 0.4
    ROW_RATIO = 50
    DETAILED_COLUMNS = 3
    DETAILED_VALUES = 20


# ------------------------------------------------------------------------------------------------
# Leaks: columns that are known only after entry. In names, punctuation has become spaces.
# ------------------------------------------------------------------------------------------------


class LeakRules:
    """What all checks for leaks share."""

    LEVEL = 1e-6  # of the tests: a file may have a thousand columns, each tested several times
    FEW_VALUES = 20  # up to so many values can be looked at one by one
    # About so many people keep the checks quick. Comparing with the time needs fewer.
    ROWS = 30_000
    ROWS_FOR_TIMES = 4_000
    CODES = 100  # of a log, those that most cases have: a rarer code reveals few outcomes
    MOST_OUTCOMES = 8  # the rows are shared between the outcomes, but each gets an eighth or more

    # A column is the date of entry if, among the censored, it all but fixes the time. Some are
    # lost before the closing date, so only the three quarters that fit best count.
    ENTRY_DATE_ROWS = (20, 500)  # the fewest that say anything, and enough
    ENTRY_DATE_SHARE = 0.75
    ENTRY_DATE_CORRELATION = -0.9
    ENTRY_PERIODS = 10  # people are compared within tenths of the dates of entry


_SPAN = r"(time|days?|weeks?|months?|mos|years?|yrs?)"
_WHEN = rf"({_SPAN}|age|date|dt|cause)"
_END = r"(death|died|dead|event|censor(ed|ing)?|exit|last ?(contact|seen|follow ?up))"
_ENDPOINT = r"(os|pfs|dfs|rfs|efs|dss|dmfs|(overall )?surv(ival)?)"


class LeakNameRules:
    """What a column's name says about when it is known."""

    # These describe the end of follow-up, so the name alone is enough.
    END_OF_FOLLOW_UP = re.compile(
        rf"{_WHEN}( ?(at|of|to|until))? ?{_END}|{_END} ?{_WHEN}|follow ?up ?{_WHEN}"
        rf"|{_ENDPOINT} ?({_SPAN}|status|event)|dod|futime|death|died|dead|vital ?status"
        r"|cnsr|evntdesc|cnsdtdsc|src(dom|var|seq)"  # CDISC's
    )
    # These only suggest an event, unless the name also places it in the past or in the family.
    EVENT = re.compile(
        r"death|dead|died|relaps|recurre(nce|d)|progress(ion|ed)|\bevent\b|outcome|\bcens(?!us)"
    )
    PAST = re.compile(r"prior|prev|hist|past|base|\bhx\b|fam|father|mother|parent|before")
    # An endpoint's time and status differ only in such words (TIMECHD, ANYCHD), or are like t2, d2.
    AFFIX = re.compile(rf"{_SPAN}|date|\bto\b|status|stat|event|any|cens(or(ed)?)?|flag|\b[st]\b| ")
    SHORT_PAIR = re.compile(r"t(\w{1,2}) [ds]\1")


class EventLeakRules:
    """Columns that tell who had an event.

    Some values are compared between a group (the cases of a cause, or the censored) and everyone
    else. Their *excess* is their share in the group minus their share outside it. Their
    *precision* is the share of the people with these values who are in the group.
    """

    # The excess that makes a leak. Real predictors seldom separate outcomes so well.
    EXCESS = 0.8
    EXCESS_OF_CUT = 0.85  # the best cut of a number is chosen among many
    EXCESS_OF_MISSING = 0.6  # being missing is seldom a strong predictor
    EXCESS_IF_NAMED = 0.3  # for a name such as "relapse", with at most so many values:
    VALUES_IF_NAMED = 4
    EXCESS_BEYOND_PREDICTORS = 0.95  # no predictor is so strong
    # The precision that must go with it: lower where no predictor could explain the excess.
    PRECISION = 0.5
    PRECISION_BEYOND_PREDICTORS = 0.2

    # Values also leak if they hardly occur outside the group...
    CONFINED_RATIO = 0.02
    CONFINED_PRECISION = 0.9
    # ...and cover enough of it. Among the censored it takes more: a few may be well protected.
    COVER = 0.1
    COVER_OF_MISSING = 0.15
    COVER_OF_MOST = 0.5
    EXCESS_OF_ONE_VALUE = 0.09  # below this, a value cannot both be confined and cover enough
    CODED_NUMBERS = 5  # a number with up to so many values is looked at like a category

    FEWEST_PEOPLE = 5  # in the group and with the values
    # The p-value is multiplied by the number of things tried.
    TRIES_OF_CUT = 10
    TRIES_IF_NAMED = 1e-3  # few columns have such a name, so less evidence will do
    WITHIN_PERIOD_Z = 3.5  # the link must also hold among those who entered at the same time

    # A real predictor makes its cases come early: a rank correlation of at least this size, and of
    # this many standard errors.
    EARLIER_CORRELATION = 0.05
    EARLIER_Z = 2
    # And the people whom it marks still have other outcomes: this share of the expected number, or
    # a number that chance explains.
    OTHER_OUTCOMES_SHARE = 0.1
    OTHER_OUTCOMES_LEVEL = 100 * LeakRules.LEVEL


class TimeLeakRules:
    """Columns that tell when an event came, alone or as a pair."""

    FEWEST_CASES = 10  # fewer say nothing
    FEWEST_CASES_FOR_PAIRS = 20
    # No predictor has such a rank correlation with the cases' times. The lower one is enough if
    # it also holds for the censored, whose times no predictor foretells.
    CORRELATION = 0.95
    CORRELATION_WITH_CENSORED = 0.85
    BANDS_DISORDER = 0.01  # bands of the time are in its order, but for a few errors

    # Pairs are screened by linear regression, since trying all of them would be slow.
    PARTNERS = 3  # the most promising other columns that are tried with each
    UNEXPLAINED_SHARE = 0.6  # the most of a column's variance that its partner and the time leave
    SCREENING_CHI_SQUARE = 9  # the time must add to the partner: three standard errors
    CATEGORY_EXPLAINS = 0.2  # of a number's variance: then the category may be bands of it
    # A pair leaks if partner and time together order the column, five times better than alone.
    PAIR_DISORDER = 0.05
    PAIR_GAIN = 5
    PAIR_Z = 3.5
    # Least squares finds the slope of the time only roughly when the column is in bands, so nine
    # slopes are tried, from half to twice its estimate.
    SLOPE_FACTORS = (0.5, 2, 9)


class EndpointRules:
    """The time and the status of another endpoint."""

    # Its time equals the follow-up for at least this share of people, and so many of them.
    SAME_TIME_SHARE = 0.1
    FEWEST_PEOPLE = 10
    FEWEST_TIMES = 5  # distinct ones: fewer coincide by chance
    OVER_CHANCE = 3  # times as many matches as near misses or chance would give
    MATCH_LEVEL = LeakRules.LEVEL / 10  # several groups and widths are tried
    UNIT_RATIO = 1.01  # ratios within 1% of each other show the same change of unit
    # Two times match within their rounding, or within one part in 250 (365 days for 365.25), or
    # else within three times that.
    PARTS = 250
    WIDTHS = (1, 3)
    # Both times may instead share only a closing day. That needs more distinct times than this,
    # and one of the two always first, where chance would put it second for so many people.
    CLOSING_TIMES = 15
    CLOSING_CHANCE_COUNT = 20
    CLOSING_DECIMALS = 2  # the times are compared as shares of the closing day, to 1%

    # The time of an event on the way is empty for some people, and takes many values.
    FILLED_SHARE = 0.95
    FEWEST_EVENT_TIMES = 10

    # Its status has few values, and separates those who had the endpoint from those who did not.
    STATUS_VALUES = 5
    STATUS_EXCESS = 0.85
    STATUS_LEVEL = 10 * LeakRules.LEVEL  # few columns are tried

    # A column comes with a leak if it is filled only for the people whom the leak marks, and for
    # most of them. If nearly everyone is marked, a few empty rows would empty any two columns.
    MARKED_SHARE = 0.9
    COMPANION_FILLED_SHARE = 0.5
