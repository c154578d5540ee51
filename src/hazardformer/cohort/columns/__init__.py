"""What the columns of a table hold: ids, events, times and covariates."""
