# Classifies texts with a pretrained sentence encoder. The data looks like this:
#   review,stars,mood
#   "Lovely lamp, came early",5,good
# The other columns, here stars, are features too. docs/text.md explains the keys.
data:
  train: reviews.csv
  label: mood
  text:
    columns: review
    # Downloaded once (90 MB) and stored in the model file. You may also name a folder.
    encoder: sentence-transformers/all-MiniLM-L6-v2
  validation_split: 0.2
model:
  - dense: {units: 128, activation: relu}
  - dropout: {rate: 0.5}
  - dense: {units: 2} # One unit for each class.
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.005}}
metrics: [accuracy, f1]
batch_size: 64
epochs: 30 # Each text is encoded only once, so epochs are cheap.
early_stopping: {patience: 5}
