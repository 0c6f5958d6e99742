data:
  train: rows.parquet
  label: label
  inputs:
    numbers: {features: numbers, standardize: false}
    ids:
      ids:
        columns: [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z]
        hash_buckets: 100000
model:
  - {input: numbers, dense: {units: 64, activation: relu}}
  - {name: bottom, dense: {units: 16, activation: relu}}
  - {input: ids, embedding: {output_dim: 16}}
  - {name: vectors, flatten: {}}
  - {input: [bottom, vectors], concatenate: {}}
  - dense: {units: 256, activation: relu}
  - dense: {units: 128, activation: relu}
  - dense: {units: 1}
loss: binary_cross_entropy
optimizer: {adagrad: {learning_rate: 0.01}}
batch_size: 2048
