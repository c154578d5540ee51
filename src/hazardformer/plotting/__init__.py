"""Drawing figures from arrays, with no knowledge of cohorts or models."""
