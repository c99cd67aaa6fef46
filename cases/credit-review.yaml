# Scores of a logistic regression, out of fold, for the Statlog German Credit data: see README.md.
# A bad loan loses five times what a good one earns, as in the data set. The other costs are made up.
name: Approve, review or decline a loan
scores: {file: german_scores.csv}
loss:
  good: {approve: 0, review: 50, decline: 0}
  bad: {approve: 0, review: 50, decline: 0}
loss_per:
  amount:
    good: {decline: 0.1}
    bad: {approve: 0.5}
limits:
  - share(review) <= 10%
expect:
  status: feasible
  limits:
    # With 99 of 1,000 rows reviewed, at most (99 + 1) / (1,000 + 1) of new ones are, on average.
    - {value: 9.9%}
