# Classifies texts on top of a pretrained sentence encoder, in rows such as:
#   review,stars,mood
#   "Lovely lamp, came early",5,good
# Other columns, here stars, are used beside the text.
data:
  train: reviews.csv
  label: mood
  text:
    columns: review
    # Downloaded once (90 MB) and carried in the model file. A folder works too.
    encoder: sentence-transformers/all-MiniLM-L6-v2
  validation_split: 0.2
model:
  - dense: {units: 128, activation: relu}
  - dropout: {rate: 0.5}
  - dense: {units: 2} # One for each class.
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.005}}
metrics: [accuracy, f1]
batch_size: 64
epochs: 30 # Each text is encoded once, so epochs are cheap.
early_stopping: {patience: 5}
