"""People's histories from files: logs of records, visits, and their dates."""
