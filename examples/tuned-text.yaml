# Fine-tunes a pretrained text model. The data looks like this:
#   review,stars,mood
#   "Lovely lamp, came early",5,good
# docs/pretrained.md explains the keys.
data:
  train: reviews.csv
  label: mood
  text: {columns: review, length: 128}
  ignore: stars # Otherwise it would be a feature too.
  validation_split: 0.2
model:
  # With this pooling, `lockstep export --format transformers` takes the result.
  - pretrained: {model: sentence-transformers/all-MiniLM-L6-v2, pooling: pooler}
  - {dense: {units: 2}, learning_rate_factor: 10} # One unit for each class.
loss: cross_entropy
optimizer: {adamw: {learning_rate: 0.0001, weight_decay: 0.01, global_clipnorm: 1}}
schedule: [warmup, cosine]
metrics: [accuracy]
batch_size: 32
epochs: 3
