"""From a user's files to checked cohorts and their folds.

There is one reader, with a module in `steps` for each of its four steps:

1. the **table**: the file's cells, with its rows numbered as the user sees them;
2. the **roles** of its columns: id, outcome, design, and possible covariates;
3. the **records**: one for each person who stays in, with their outcome;
4. the **cohort**: the records with their covariates and visits.

`reading` runs them. `second_cohort` and `predicted_risks` run them too, and choose the covariates
in their own way. `new_people` and `typed_table` read files that need have no outcomes.

The steps use `columns` (what a column holds) and `rows` (whose a row is). Where only the user can
decide, one of the `checks` returns a finding, and `findings` tries its answers. Every
pattern and threshold is in `rules`.
"""
