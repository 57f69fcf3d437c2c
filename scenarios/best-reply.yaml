description: >-
  What can a firm gain over an accurate rival? The data and rules are two-player's, and the rival is
  least squares. Choosing ridge's λ gains about 0.01. A linear model trained on the prize, knowing
  nothing of the rival, gains ten times that: most of what a reply gains. Allowing for the rival
  adds a little. Under these rules a tie pays both in full, so best-reply, once it sees the rival
  live, mostly copies it.
repetitions: 20
data: {source: california-housing, test: 0.1, train: 0.45}
players:
  - {name: us, strategy: ridge, params: {alpha: 0}}
  - &rival {name: rival, strategy: ridge, params: {alpha: 0}}
game: {format: market, scale: 1, prize: floored, ties: all}
variants:
  λ = 0: {}
  λ = 100: {players.us.params.alpha: 100}
  prize alone:
    players: [{name: us, strategy: linear-reply, params: {ignore_rivals: true}}, *rival]
  none: &linear {players: [{name: us, strategy: linear-reply}, *rival]}
  past: {<<: *linear, game.sees: past}
  live: {<<: *linear, game.sees: live}
  best-reply under none: &best
    players: [{name: us, strategy: best-reply, params: {base: ridge}}, *rival]
  best-reply under past: {<<: *best, game.sees: past}
  best-reply under live: {<<: *best, game.sees: live}
expect:
  - label: going from λ = 100, the best alone, to λ = 0 gains less than 0.03
    player: us
    variant: λ = 100
    beats: {variant: λ = 0}
    by: -0.03
  - label: training on the prize alone gains over 0.08 more
    player: us
    variant: prize alone
    beats: {variant: λ = 0}
    by: 0.08
  - &allowing
    label: allowing for the rival gains more still
    player: us
    variant: none
    beats: {variant: prize alone}
  - {<<: *allowing, variant: past}
  - {<<: *allowing, variant: live}
  - label: seeing the rival's past adds less than 0.04 to training on the prize
    player: us
    variant: prize alone
    beats: {variant: past}
    by: -0.04
  - label: linear-reply earns at least 0.47
    player: us
    variant: past
    between: [0.47, 1]
  - &built-on-ridge
    label: best-reply gains over 0.1 on the ridge that it is built on
    player: us
    variant: best-reply under none
    beats: {variant: λ = 0}
    by: 0.1
  - {<<: *built-on-ridge, variant: best-reply under past}
  - {<<: *built-on-ridge, variant: best-reply under live}
