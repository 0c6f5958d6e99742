# Forecasts a week of each shop's sales from the four weeks before. The data looks like this:
#   shop,day,promotion,sales
#   north,2026-03-01,no,412
# docs/time-series.md explains the keys. After training, get the next week's sales with:
#   lockstep predict forecast.safetensors sales.csv --forecast
data:
  train: sales.csv
  label: sales # The label's past values are features too.
  window:
    length: 28 # The network reads this many rows.
    horizon: 7 # It predicts the labels of this many following rows.
    group_by: shop # Each shop is a separate series.
    order_by: day # Lockstep sorts by this column, so the rows may come in any order.
  validation_split: 0.2 # Holds out the last fifth of each shop's days.
model:
  - lstm: {units: 32}
  - dense: {units: 7} # One unit for each day of the horizon.
loss: mse
optimizer: {adam: {learning_rate: 0.003, global_clipnorm: 1}}
metrics: [mae, rmse]
batch_size: 64
epochs: 40
early_stopping: {patience: 5}
