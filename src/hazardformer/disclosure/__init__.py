"""Statistical disclosure control: the one gate between the statistics and a report.

`gate` takes what a run found, with its rows about single people, and returns `SharedFindings`:
summaries in which no count, label or step of a curve describes fewer people than the smallest
cell. A report is made from `SharedFindings` alone, so no section of it can forget a rule. Each
other module holds the rules for one kind of result. A hidden number is None or NaN.
"""
