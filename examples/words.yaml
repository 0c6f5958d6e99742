# Tells good reviews from bad ones, with word embeddings learned from scratch. The data looks
# like this:
#   review,mood
#   "Lovely lamp, came early",good
# This suits data with many rows, or with words of its own. With few rows, start from encoder.yaml.
# docs/text.md explains the keys.
data:
  train: reviews.csv
  label: mood
  text:
    columns: review
    vocabulary: 10000 # The most common words get their own ids. All other words share one id.
    length: 64 # Longer texts are cut to this many words.
  validation_split: 0.2
model:
  - embedding: {output_dim: 64}
  - conv1d: {filters: 128, kernel_size: 3, activation: relu} # Looks at three words at a time.
  - global_max_pooling1d
  - dropout: {rate: 0.3}
  - dense: {units: 2} # One unit for each class.
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.003}}
metrics: [accuracy, f1]
batch_size: 64
epochs: 20
early_stopping: {patience: 3}
