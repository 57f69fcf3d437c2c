description: >-
  One firm picks ridge's λ (alpha) against rivals who all pick alike, each with 9% of California
  housing. With two firms, λ = 0 is the equilibrium. With three or more, no λ is the best reply to
  itself: firms that predict alike split their winnings, so it pays to differ, and the more rivals
  play λ = 0, the larger the λ that does best against them.
repetitions: 1000
data: {source: california-housing, test: 0.1, train: 0.09}
players:
  - {strategy: ridge, sweep: {alpha: [0, 10, 30, 100, 300, 1000]}}
game: {format: duel, scale: 1}
vary: {game.firms: [2, 3, 5, 10]}
expect:
  - {best_reply: ridge(alpha=0), against: ridge(alpha=0), variant: {game.firms: 2}}
  - {best_reply: ridge(alpha=100), against: ridge(alpha=0), variant: {game.firms: 3}}
  - {best_reply: ridge(alpha=300), against: ridge(alpha=0), variant: {game.firms: 5}}
  - {best_reply: ridge(alpha=1000), against: ridge(alpha=0), variant: {game.firms: 10}}
