name: sample
data: {train: sales.csv, label: price, ignore: [sold], validation_split: 0.25}
model:
  - dense: {units: 3, activation: tanh}
  - dense: {units: 1}
loss: mse
optimizer: {adam: {learning_rate: 0.3}}
metrics: [mae]
batch_size: 8
epochs: 6
early_stopping: {patience: 50}
checkpoint: {every_steps: 10, keep: 2}
