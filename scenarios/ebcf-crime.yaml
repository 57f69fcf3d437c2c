name: ebcf-crime
description: >-
  Estimate the crime rates of 2,118 communities from a survey of B residents in each. The ranges are
  the paper's: two standard errors across the communities, for one survey. Our intervals are over
  fresh surveys of these same communities. `ebcf-plus` is not in the paper.
paper: "Ignatiadis and Wager, Covariate-Powered Empirical Bayes Estimation, arXiv:1906.01611"
repetitions: 12
data: {source: communities-crime}
players:
  - {strategy: unbiased}
  # Written as `ebcf` with A = 0, it shares that player's trees. The paper calls it "XGBoost".
  - {name: regression-only, strategy: ebcf, params: {prior_variance: 0}}
  - {strategy: sure}
  - {strategy: ebcf}
  - {strategy: ebcf-plus}
game: {format: solo, loss: crime-score}
variants:
  B=200: {data.sample: 200}
  B=500: {data.sample: 500}
expect:
  - {player: ebcf, beats: sure, metric: loss}
  - {player: sure, beats: unbiased, metric: loss}
  - {player: unbiased, beats: regression-only, metric: loss}
  - {variant: B=200, player: unbiased, metric: loss, between: [207.1, 240.7], published: 223.9}
  - {variant: B=200, player: regression-only, metric: loss, between: [316.2, 479.8], published: 398.0}
  - {variant: B=200, player: sure, metric: loss, between: [165.3, 203.1], published: 184.2}
  - {variant: B=200, player: ebcf, metric: loss, between: [129.8, 174.2], published: 152.0}
  - {variant: B=500, player: unbiased, metric: loss, between: [85.1, 99.3], published: 92.2}
  - {variant: B=500, player: regression-only, metric: loss, between: [291.6, 448.8], published: 370.2}
  - {variant: B=500, player: sure, metric: loss, between: [78.4, 92.8], published: 85.6}
  - {variant: B=500, player: ebcf, metric: loss, between: [68.2, 88.8], published: 78.5}
  - {player: ebcf-plus, beats: ebcf, metric: loss, variant: B=200, by: 10%}
  - {player: ebcf-plus, beats: ebcf, metric: loss, variant: B=500}
