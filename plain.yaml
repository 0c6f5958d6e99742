data: {train: table.parquet, label: y, standardize: false, standardize_label: false}
model: [flatten, dense: {units: 1}]
loss: mse
