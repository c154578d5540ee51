"""What every layer uses: errors, limits, labels, writing safely and running jobs."""

VERSION = "0.4.0"
BEFORE_FITS = "hazardformer.summary"  # the log in which a run says how it has read the cohort
