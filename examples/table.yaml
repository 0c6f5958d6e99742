# Predicts a number from the other columns of a table, such as:
#   area,rooms,town,sold_on,price
#   84.5,3,Leeds,2026-03-01,215000
# Numbers are standardised, gaps filled, words become categories and dates calendar features.
data:
  train: houses.csv # Or a folder of Parquet files, local or s3://.
  label: price
  validation_split: 0.2
model:
  - dense: {units: 64, activation: relu}
  - dense: {units: 32, activation: relu}
  - dense: {units: 1}
loss: huber # Less swayed by a few odd prices than mse.
optimizer: adamw
metrics: [mae, r2] # In the label's own units.
batch_size: 128
epochs: 100
schedule: {reduce_on_plateau: {patience: 3, factor: 0.5}}
early_stopping: {patience: 8} # The model gets the best epoch's weights.
