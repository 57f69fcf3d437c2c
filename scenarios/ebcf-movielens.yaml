name: ebcf-movielens
description: >-
  Estimate each movie's mean rating in MovieLens-20M from a tenth of the users, for all movies and
  for those that are both Sci-Fi and Horror. The ranges are the paper's: two standard errors across
  the movies, for one split. Our intervals are over fresh splits of these same users. This scenario
  has not been checked on the real file. `ebcf-plus` is not in the paper.
paper: "Ignatiadis and Wager, Covariate-Powered Empirical Bayes Estimation, arXiv:1906.01611"
repetitions: 16
data: {source: movielens, release: 20m, task: movie-means, users: 0.1}
players:
  - {strategy: unbiased}
  # Written as `ebcf` with A = 0, it shares that player's trees. The paper calls it "XGBoost".
  - {name: regression-only, strategy: ebcf, params: {prior_variance: 0}}
  - {strategy: sure}
  - {strategy: ebcf}
  - {strategy: ebcf-plus}
game: {format: solo}
expect:
  - {player: ebcf, beats: sure, metric: loss}
  - {player: sure, beats: unbiased, metric: loss}
  - {player: unbiased, beats: regression-only, metric: loss}
  - {player: unbiased, metric: loss, between: [0.093, 0.103], published: 0.098}
  - {player: regression-only, metric: loss, between: [0.145, 0.155], published: 0.150}
  - {player: sure, metric: loss, between: [0.059, 0.063], published: 0.061}
  - {player: ebcf, metric: loss, between: [0.053, 0.057], published: 0.055}
  - {player: ebcf, beats: sure, metric: loss, segment: sci-fi-horror}
  - {player: sure, beats: unbiased, metric: loss, segment: sci-fi-horror}
  - {player: unbiased, beats: regression-only, metric: loss, segment: sci-fi-horror}
  - {segment: sci-fi-horror, player: unbiased, metric: loss, between: [0.066, 0.130], published: 0.098}
  - {segment: sci-fi-horror, player: regression-only, metric: loss, between: [0.174, 0.246], published: 0.210}
  - {segment: sci-fi-horror, player: sure, metric: loss, between: [0.046, 0.082], published: 0.064}
  - {segment: sci-fi-horror, player: ebcf, metric: loss, between: [0.039, 0.063], published: 0.051}
  - {player: ebcf-plus, beats: ebcf, metric: loss}
