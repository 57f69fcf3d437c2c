name: ex-ante-game
description: >-
  Two firms fit ridge on 30 rows of a linear model, for which λ = 10 minimises the risk. Against a
  rival that plays it, a firm earns more with a smaller λ. Only this conclusion of the paper's theorem
  is checked: we have its poster, which doesn't give the assumptions, and the model is ours.
paper: Feng, Gradwohl, Hartline, Johnsen and Nekipelov, Bias-Variance Games (arXiv:1909.03618)
repetitions: 10000
data: {source: linear, features: 10, signal: 0.7, noise_sd: 0.7, train: 30, test: 1000}
players:
  # The best λ alone is features × noise_sd² / signal².
  - {strategy: ridge, params: {standardize: false}, sweep: {alpha: [0, 2.5, 5, 9, 10, 11, 20]}}
game: {scale: 1, prize: linear}
expect:
  - {best_alone: ridge(alpha=10)}
  - player: ridge(alpha=9)
    beats: ridge(alpha=11)
    against: ridge(alpha=10)
    label: Against λ = 10, payoff falls as λ passes 10
    published: utility has a negative slope at the risk-minimising λ
  - {player: ridge(alpha=5), beats: ridge(alpha=10), against: ridge(alpha=10)}
  - {player: ridge(alpha=10), beats: ridge(alpha=5), alone: true, metric: loss}
