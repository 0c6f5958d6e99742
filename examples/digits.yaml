# A convolutional network that reads handwritten digits. ./dev demo puts the data beside it:
# 5,000 rows without a header, each 784 pixels from 0 to 255 and then the digit.
data:
  train: mnist_5k.csv.gz
  csv: {header: false}
  label: _c784
  shape: [28, 28, 1]
  divide_by: 255
  validation_split: 0.2
model:
  - conv2d: {filters: 16, kernel_size: 5, activation: relu}
  - max_pooling2d
  - conv2d: {filters: 32, kernel_size: 3, activation: relu}
  - max_pooling2d
  - flatten
  - dropout: {rate: 0.25}
  - dense: {units: 10, activation: softmax}
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.003}}
metrics: [accuracy]
batch_size: 64
epochs: 8
