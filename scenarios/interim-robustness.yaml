name: interim-robustness
description: >-
  The interim game beyond the theorem's normal errors. Zero bias stays dominant under other prizes and
  under Laplace and logistic errors, but not under uniform or triangular ones. Where bias also changes
  the risk, the choice that is best alone is no best reply to itself.
paper: Feng, Gradwohl, Hartline, Johnsen and Nekipelov, Bias-Variance Games (arXiv:1909.03618)
repetitions: 200
data: {source: fixed-point, test: 20000}
players:
  - {strategy: error-law, sweep: {bias: [0, 0.4, 0.6, 0.8]}}
game: {scale: 1, prize: linear}
variants:
  floored prize: {game.prize: floored}
  constant prize: {game.prize: constant}
  laplace: {players.error-law.params.law: laplace}
  logistic: {players.error-law.params.law: logistic}
  uniform: {players.error-law.params.law: uniform}
  triangular: {players.error-law.params.law: triangular}
  curved trade-off:
    players: # risk = 1 + (bias − 0.7)² / 2
      - {strategy: error-law, sweep: {bias: [0]}, params: {risk: 1.245}}
      - {strategy: error-law, sweep: {bias: [0.5]}, params: {risk: 1.02}}
      - {strategy: error-law, sweep: {bias: [0.7]}, params: {risk: 1}}
expect:
  - {variant: floored prize, dominant: error-law(bias=0)}
  - {variant: constant prize, dominant: error-law(bias=0)}
  - {variant: laplace, dominant: error-law(bias=0)}
  - {variant: logistic, dominant: error-law(bias=0)}
  - variant: uniform
    dominant: error-law(bias=0.6)
    label: With uniform errors the theorem's conclusion fails, and a bias of 0.6 is dominant
  - variant: triangular
    player: error-law(bias=0.4)
    beats: error-law(bias=0)
    against: error-law(bias=0)
    label: With triangular errors it fails too, and some bias beats none
  - {variant: curved trade-off, best_alone: error-law(bias=0.7)}
  - {variant: curved trade-off, best_reply: error-law(bias=0.5), against: error-law(bias=0.7)}
  - variant: curved trade-off
    player: error-law(bias=0.5)
    against: error-law(bias=0.7)
    between: [0.3213, 0.3253]
    label: That best reply earns the exact 0.3233
