description: >-
  Probabilistic PCA on MovieLens-100K, with 95,000 ratings to train on and 5,000 to predict, for c =
  10, 20 and 30 components. Least squares overfits, a penalty (MAP) cures most of that, variational
  Bayes does better by allowing for its uncertainty, and Gibbs sampling passes it within 100 samples.
  We have the paper's poster without its RMSE values, so the claims are orderings on this data set.
paper: >-
  De Alba, Ilin and Raiko, Comparison of variational Bayes and Gibbs sampling in reconstruction of
  missing values with probabilistic principal component analysis (2010)
repetitions: 8
data: {source: movielens, release: 100k, task: ratings, test: 5000}
players:
  - {name: ppca-ls, strategy: ppca-ls}
  - {name: ppca-map, strategy: ppca-map}
  - {name: ppca-vb, strategy: ppca-vb}
  - {strategy: ppca-gibbs, sweep: {samples: [1, 3, 10, 20, 30, 50, 100]}} # one chain
game: {format: solo}
variants:
  c=10:
    players.ppca-ls.params.components: 10
    players.ppca-map.params.components: 10
    players.ppca-vb.params.components: 10
    players.ppca-gibbs.params.components: 10
  c=20:
    players.ppca-ls.params.components: 20
    players.ppca-map.params.components: 20
    players.ppca-vb.params.components: 20
    players.ppca-gibbs.params.components: 20
  c=30:
    players.ppca-ls.params.components: 30
    players.ppca-map.params.components: 30
    players.ppca-vb.params.components: 30
    players.ppca-gibbs.params.components: 30
expect:
  - {player: ppca-vb, beats: ppca-ls, metric: rmse, by: 10%}
  - {player: ppca-vb, beats: ppca-map, metric: rmse}
  - {player: ppca-vb, beats: ppca-gibbs(samples=3), metric: rmse}
  - {player: ppca-gibbs(samples=100), beats: ppca-vb, metric: rmse, published: by about 100 samples}
