"""What every layer uses: errors, limits, labels, writing safely and running jobs."""

VERSION = "0.4.0"
