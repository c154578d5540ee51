"""The four steps of the reader: table, roles, records and cohort."""
