description: >-
  One firm, no rival: which ridge penalty λ (alpha) earns most on California housing? About 100.
  That is in payoff, 1 − squared error floored at 0; a few outlying districts make mean squared
  error itself nearly flat in λ. The training protocol is ours, and the claims are about this data set.
paper: Feng, Gradwohl, Hartline, Johnsen and Nekipelov, Bias-Variance Games (arXiv:1909.03618)
repetitions: 2000
data: {source: california-housing, test: 0.1, train: 0.45}
players:
  - {strategy: ridge, sweep: {alpha: [0, 10, 30, 100, 300, 1000]}}
game: {format: solo, scale: 1, prize: floored}
expect:
  - {best_alone: ridge(alpha=100), published: about 100}
  - {player: ridge(alpha=100), beats: ridge(alpha=0)}
