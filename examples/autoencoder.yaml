# An autoencoder, which learns to squeeze each handwritten digit of digits.yaml into 32 numbers, and
# to draw it again from those. It needs no label. docs/networks.md explains the keys.
data:
  train: mnist_5k.csv.gz
  csv: {header: false}
  ignore: _c784 # The digit itself. The other 784 columns are its pixels.
  divide_by: 255
  validation_split: 0.2
model:
  - dense: {units: 256, activation: relu}
  - {name: code, dense: {units: 32}}
  - dense: {units: 256, activation: relu}
  - dense: {units: 784, activation: sigmoid}
outputs:
  # The target is the network's own input, so `predict` gives each row's 784 pixels, from 0 to 1.
  - {reconstructs: input, loss: binary_cross_entropy, metrics: [mse]}
optimizer: {adam: {learning_rate: 0.003}}
batch_size: 64
epochs: 10
