"""What the columns of a table mean: ids, events, times and covariates."""
