data: {train: rows.parquet, label: label, standardize: false, shape: [28, 28, 1]}
model:
  - conv2d: {filters: 32, kernel_size: 3, activation: relu}
  - flatten
  - dense: {units: 128, activation: relu}
  - dense: {units: 10}
loss: cross_entropy
optimizer: {sgd: {learning_rate: 0.001}}
metrics: [accuracy]
batch_size: 128
