# A residual network with batch normalization, on the handwritten digits of digits.yaml.
# `./dev demo` puts their file into build/demo. docs/networks.md explains the keys.
data:
  train: mnist_5k.csv.gz
  csv: {header: false}
  label: _c784
  shape: [28, 28, 1]
  divide_by: 255
  validation_split: 0.2
model:
  - conv2d: {filters: 32, kernel_size: 4, strides: 2, padding: same}
  - max_pooling2d
  - repeat: # Each copy has weights of its own.
      times: 2
      layers:
        - residual: # Adds its input to what these layers make of it.
            # The statistics are those of the whole batch, on any number of workers.
            - batch_normalization: {momentum: 0.9}
            - relu
            - conv2d: {filters: 32, kernel_size: 3, padding: same, activation: relu}
            - conv2d: {filters: 32, kernel_size: 3, padding: same}
  - batch_normalization: {momentum: 0.9}
  - relu
  - global_average_pooling2d
  - dense: {units: 10}
loss: {cross_entropy: {label_smoothing: 0.1}}
optimizer:
  adamw: {learning_rate: 0.01, exclude_from_weight_decay: [bias, gamma, beta]}
schedule: [warmup, linear]
metrics: [accuracy]
batch_size: 64
epochs: 5
