data: {train: rows.parquet, label: label, standardize: false}
model:
  - dense: {units: 32}
  - leaky_relu
  - dense: {units: 16}
  - leaky_relu
  - dense: {units: 1}
  - leaky_relu
loss: huber
optimizer: adam
metrics: [mae]
batch_size: 1024
