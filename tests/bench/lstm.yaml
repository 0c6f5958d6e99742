data: {train: rows.parquet, label: label, standardize: false, shape: [48, 7]}
model:
  - lstm: {units: 64}
  - dense: {units: 1}
loss: mse
optimizer: adam
metrics: [mae]
batch_size: 128
