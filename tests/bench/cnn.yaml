data: {train: rows.parquet, label: label, standardize: false, shape: [28, 28, 1]}
model:
  - conv2d: {filters: 32, kernel_size: 3, activation: relu}
  - max_pooling2d
  - flatten
  - dense: {units: 64, activation: relu}
  - dense: {units: 10}
loss: cross_entropy
optimizer: {sgd: {learning_rate: 0.001}}
metrics: [accuracy]
batch_size: 128
