# Forecasts each shop's sales for a week from its last four weeks, in rows such as:
#   shop,day,promotion,sales
#   north,2026-03-01,no,412
# After training: lockstep predict forecast.safetensors sales.csv --forecast
data:
  train: sales.csv
  label: sales # Its past is a feature too.
  window:
    length: 28
    horizon: 7
    group_by: shop # No window spans two shops.
    order_by: day # So the rows may come in any order.
  validation_split: 0.2 # The last fifth of each shop's days.
model:
  - lstm: {units: 32}
  - dense: {units: 7} # One for each day of the horizon.
loss: mse
optimizer: {adam: {learning_rate: 0.003, global_clipnorm: 1}}
metrics: [mae, rmse]
batch_size: 64
epochs: 40
early_stopping: {patience: 5}
