name: deliveries
description: Alone, a firm pads its quotes. A rival that pads less takes most of its customers.
repetitions: 50
data: {source: deliveries}
players:
  - {strategy: padded-line, sweep: {q: [0.2, 0.5, 0.8]}}
game: {loss: lateness, prize: fading, choice: {tolerant: 0.02}}
expect:
  - {best_alone: padded-line(q=0.8)}
  - {best_reply: padded-line(q=0.5), against: padded-line(q=0.8)}
