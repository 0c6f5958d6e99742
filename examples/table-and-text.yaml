# Reads a review's words beside the rest of its row, and predicts two things at once. The data is
# Nick Brooks's "Women's E-Commerce Clothing Reviews", which has these columns among others:
#   Clothing ID,Age,Title,Review Text,Rating,Recommended IND,Department Name
#   1049,50,My favorite buy!,"I love, love, love this jumpsuit.",5,1,Bottoms
# docs/networks.md explains the keys.
data:
  train: reviews.csv.gz
  # Only the columns that are named here are read. The rating is no input: it would give away
  # whether the customer recommends the product.
  inputs:
    words:
      text: {columns: [Title, Review Text], vocabulary: 5000, length: 96}
    table:
      features: [Age, Department Name]
    product:
      ids: {columns: Clothing ID, min_rows: 20} # Products with fewer reviews share one id.
  validation_split: 0.2
model:
  - {input: words, embedding: {output_dim: 32}}
  - conv1d: {filters: 64, kernel_size: 3, activation: relu}
  - {name: meaning, global_max_pooling1d: {}}
  - {name: kind, input: product, embedding: {output_dim: 4}}
  - {input: [meaning, table, kind], concatenate: {}}
  - dropout: {rate: 0.2}
  - {name: trunk, dense: {units: 32, activation: relu}}
  - {name: recommended, input: trunk, dense: {units: 1}}
  - {name: stars, input: trunk, dense: {units: 1}}
outputs: # `predict` adds the columns prediction_recommended and prediction_stars.
  - {input: recommended, label: Recommended IND, loss: binary_cross_entropy, metrics: [auc]}
  - {input: stars, label: Rating, loss: huber, metrics: [mae], loss_weight: 0.5}
optimizer: {adam: {learning_rate: 0.003}}
batch_size: 128
epochs: 10
early_stopping: {monitor: val_recommended_auc, patience: 2}
