"""Which covariates matter, how their effects run over time, and Cox's diagnostics."""
