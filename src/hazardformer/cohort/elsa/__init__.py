"""The English Longitudinal Study of Ageing: building the paper's cohort, and stand-in files."""
