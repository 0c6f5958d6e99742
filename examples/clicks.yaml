# Predicts whether a user clicks on an advert. docs/recommenders.md explains the keys.
#
#   time,user,advert,site,interests,price,position,clicked
#   2026-03-01 08:15,0041977,a-1093,news.example,cars|travel,0.35,2,0
data:
  train: clicks.csv
  label: clicked
  inputs:
    ids: {ids: {columns: [user, advert], min_rows: 3}} # Rarer ids train the row for unseen ones.
    site: {ids: {columns: site, hash_buckets: 100000}} # Needs no vocabulary.
    interests: {ids: {columns: interests, separator: "|"}} # A bag, whose vectors are averaged.
    numbers: {features: [price, position]}
  validation_split: {share: 0.1, last: time}
model:
  # With `lazy`, Adam touches only the rows that a batch has.
  - {input: ids, embedding: {output_dim: 16, lazy: true}}
  - {name: pair, flatten: {}}
  - {name: place, input: site, embedding: {output_dim: 16, lazy: true}}
  - {name: taste, input: interests, embedding: {output_dim: 16, lazy: true}}
  - {name: bid, input: numbers, dense: {units: 16, activation: relu}}
  - {input: [pair, place, taste, bid], concatenate: {}}
  - dense: {units: 128, activation: relu}
  - dense: {units: 64, activation: relu}
  - dense: {units: 1, activation: sigmoid}
loss: binary_cross_entropy
optimizer: {adam: {learning_rate: 0.003}}
metrics: [auc]
batch_size: 512
epochs: 5
early_stopping: {patience: 1}
