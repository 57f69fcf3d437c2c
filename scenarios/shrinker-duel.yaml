name: shrinker-duel
description: >-
  Does the best shrinker also win under competition? Here it does: `ebcf-plus` is best alone and the
  best reply to every rival. But accuracy isn't all. If firms share their data, then against one that
  doesn't shrink, shrinking too little earns more than shrinking by the right amount: a small step
  in the right direction wins an item more often than a large one.
repetitions: 30
data: {source: friedman, n: 300}
players:
  - {strategy: unbiased}
  - {strategy: sure}
  - {strategy: ebcf}
  - {name: timid, strategy: ebcf, params: {prior_variance: 40}} # four times what SURE chooses
  - {strategy: ebcf-plus}
vary: {data.training: [separate, shared]}
expect:
  - {best_alone: ebcf-plus}
  - {dominant: ebcf-plus, variant: {data.training: separate}}
  - {player: ebcf, beats: timid, alone: true}
  - {player: ebcf, beats: timid, against: unbiased, variant: {data.training: separate}}
  - {player: timid, beats: ebcf, against: unbiased, variant: {data.training: shared}}
