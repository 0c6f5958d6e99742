# A convolutional network that reads handwritten digits. To fetch its data and run it: ./dev demo
# The file has 5,000 rows and no header. Each row is 784 pixels from 0 to 255, and then the digit.
data:
  train: mnist_5k.csv.gz
  csv: {header: false}
  label: _c784 # Without a header, the columns are named _c0, _c1 and so on.
  shape: [28, 28, 1] # The other 784 columns form an image: height, width, channels.
  divide_by: 255 # Scales the pixels to the range 0 to 1, in place of standardising them.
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
