# Predicts a number from the other columns of a table. The data looks like this:
#   area,rooms,town,sold_on,price
#   84.5,3,Leeds,2026-03-01,215000
# Lockstep standardises numbers, fills in missing values, one-hot encodes text columns, and turns
# dates into calendar features. docs/data.md has the details.
data:
  train: houses.csv # This may also be a folder of Parquet files, local or under s3://.
  label: price
  validation_split: 0.2
model:
  - dense: {units: 64, activation: relu}
  - dense: {units: 32, activation: relu}
  - dense: {units: 1}
loss: huber # A few outlying prices affect this loss less than they affect mse.
optimizer: adamw
metrics: [mae, r2] # Metrics are computed in the label's own units.
batch_size: 128
epochs: 100
schedule: {reduce_on_plateau: {patience: 3, factor: 0.5}}
early_stopping: {patience: 8} # The model gets the best epoch's weights.
