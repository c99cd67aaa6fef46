# Whom to mail, from a randomised trial (made-up rows are written beside it).
name: Whom to mail
values:
  file: trial.csv
  taken: arm                    # the action that each row got
  propensity: randomised        # or the column with the chance of that action, or estimate
  outcomes: [spend]             # known only for the action that was taken
  features: [recency, channel]  # known before acting: numbers or categories
gain: {none: 0.3 * spend, mail: 0.3 * spend - 0.5}
limits:
  - share(mail) <= 30%
