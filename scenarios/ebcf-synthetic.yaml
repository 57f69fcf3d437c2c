name: ebcf-synthetic
description: >-
  The paper's simulation at its fewest and most items. Each range is the authors' published mean
  squared error ± 5%. Shrinking towards a regression beats both the regression and shrinking towards
  the grand mean.
paper: "Ignatiadis and Wager, Covariate-Powered Empirical Bayes Estimation, arXiv:1906.01611"
data: {source: friedman, noise_variance: 4}
players:
  - {strategy: unbiased}
  # Written as `ebcf` with A = 0, it shares that player's trees. The paper calls it "XGBoost".
  - {name: regression-only, strategy: ebcf, params: {prior_variance: 0}}
  - {strategy: sure}
  - {strategy: ebcf}
game: {format: solo}
variants:
  n=300 A=0: {data.n: 300, data.prior_variance: 0, repetitions: 160}
  n=300 A=4: {data.n: 300, data.prior_variance: 4, repetitions: 160}
  n=300 A=9: {data.n: 300, data.prior_variance: 9, repetitions: 160}
  n=2000 A=0: {data.n: 2000, data.prior_variance: 0, repetitions: 30}
  n=2000 A=4: {data.n: 2000, data.prior_variance: 4, repetitions: 30}
  n=2000 A=9: {data.n: 2000, data.prior_variance: 9, repetitions: 30}
expect:
  - {player: ebcf, beats: sure, metric: loss}
  - {player: ebcf, beats: regression-only, metric: loss}
  - {player: sure, beats: unbiased, metric: loss}
  - {variant: n=300 A=0, player: unbiased, metric: loss, between: [3.781, 4.179], published: 3.980}
  - {variant: n=300 A=0, player: regression-only, metric: loss, between: [4.728, 5.226], published: 4.977}
  - {variant: n=300 A=0, player: sure, metric: loss, between: [3.249, 3.591], published: 3.420}
  - {variant: n=300 A=0, player: ebcf, metric: loss, between: [2.149, 2.375], published: 2.262}
  - {variant: n=300 A=4, player: unbiased, metric: loss, between: [3.801, 4.202], published: 4.001}
  - {variant: n=300 A=4, player: regression-only, metric: loss, between: [9.555, 10.561], published: 10.058}
  - {variant: n=300 A=4, player: sure, metric: loss, between: [3.339, 3.691], published: 3.515}
  - {variant: n=300 A=4, player: ebcf, metric: loss, between: [2.753, 3.043], published: 2.898}
  - {variant: n=300 A=9, player: unbiased, metric: loss, between: [3.817, 4.219], published: 4.018}
  - {variant: n=300 A=9, player: regression-only, metric: loss, between: [15.517, 17.151], published: 16.334}
  - {variant: n=300 A=9, player: sure, metric: loss, between: [3.409, 3.768], published: 3.589}
  - {variant: n=300 A=9, player: ebcf, metric: loss, between: [3.094, 3.419], published: 3.256}
  - {variant: n=2000 A=0, player: unbiased, metric: loss, between: [3.802, 4.202], published: 4.002}
  - {variant: n=2000 A=0, player: regression-only, metric: loss, between: [1.412, 1.561], published: 1.486}
  - {variant: n=2000 A=0, player: sure, metric: loss, between: [3.252, 3.594], published: 3.423}
  - {variant: n=2000 A=0, player: ebcf, metric: loss, between: [1.042, 1.152], published: 1.097}
  - {variant: n=2000 A=4, player: unbiased, metric: loss, between: [3.785, 4.184], published: 3.985}
  - {variant: n=2000 A=4, player: regression-only, metric: loss, between: [5.670, 6.267], published: 5.968}
  - {variant: n=2000 A=4, player: sure, metric: loss, between: [3.319, 3.668], published: 3.494}
  - {variant: n=2000 A=4, player: ebcf, metric: loss, between: [2.277, 2.516], published: 2.397}
  - {variant: n=2000 A=9, player: unbiased, metric: loss, between: [3.801, 4.202], published: 4.001}
  - {variant: n=2000 A=9, player: regression-only, metric: loss, between: [10.965, 12.120], published: 11.542}
  - {variant: n=2000 A=9, player: sure, metric: loss, between: [3.389, 3.746], published: 3.567}
  - {variant: n=2000 A=9, player: ebcf, metric: loss, between: [2.833, 3.131], published: 2.982}
