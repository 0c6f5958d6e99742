# Finds films for a user. ratings.csv.gz is MovieLens's, with the columns userId, movieId and
# timestamp. docs/recommenders.md explains the keys, and how to fill a vector index.
data:
  train: ratings.csv.gz
  inputs:
    user: {ids: userId}
    film: {ids: movieId}
  validation_split: {share: 0.2, last: timestamp} # The future must not leak into training.
model:
  - {name: user_vector, input: user, embedding: {output_dim: 32}}
  - {name: film_vector, input: film, embedding: {output_dim: 32}}
  - {input: [user_vector, film_vector], dot: {axes: -1}}
# Each row is a right answer. The other films of its lane are the wrong ones.
loss: in_batch_softmax
optimizer: {adagrad: {learning_rate: 0.1, initial_accumulator_value: 1e-7}}
batch_size: 2048
epochs: 20
early_stopping: {patience: 2}
