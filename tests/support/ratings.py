"""Users who like films of their own kind, and jobs that learn it."""

from pathlib import Path

from harness import draws, sets, write_csv

HEADER = ["user", "film", "tags", "age", "day", "stars"]

TOWERS = """\
data:
  train: ratings.csv
  inputs:
    user: {ids: user}
    film: {ids: film}
model:
  - {name: user_vector, input: user, embedding: {output_dim: 8}}
  - {name: film_vector, input: film, embedding: {output_dim: 8}}
  - {name: match, input: [user_vector, film_vector], dot: {axes: -1}}
loss: in_batch_softmax
optimizer: {adagrad: {learning_rate: 2}}
batch_size: 100
lanes: 4
epochs: 6
"""

STARS = """\
data:
  train: ratings.csv
  label: stars
  inputs:
    who: {ids: [user, film]}
    tags: {ids: {columns: tags, separator: "|", hash_buckets: 500}}
    facts: {features: age}
  validation_split: 0.2
model:
  - {input: who, embedding: {output_dim: 4}}
  - {name: pair, flatten: {}}
  - {name: topics, input: tags, embedding: {output_dim: 3, lazy: true}}
  - {input: [pair, topics, facts], concatenate: {}}
  - {name: hidden, dense: {units: 8, activation: relu}}
  - dense: {units: 1}
loss: mse
optimizer: {adagrad: {learning_rate: 0.1, global_clipnorm: 1}}
batch_size: 50
lanes: 8
epochs: 2
"""


def ratings(count=2000, seed=1):
    """Users and films are of four kinds, by their numbers. Films with low numbers are popular."""
    draw = draws(seed)
    rows = []
    for day in range(count):
        user = next(draw) % 200
        film = min(next(draw), next(draw)) // 50 * 4 + user % 4
        tags = "|".join(f"t{film % each}" for each in range(2, 3 + film % 3))
        rows.append([f"u{user}", film, tags, 20 + user % 50, day // 10, 1 + film % 5])
    return rows


def ratings_job(text, **keys):
    if not Path("ratings.csv").exists():
        write_csv("ratings.csv", ratings(), HEADER)
    Path("ratings.yaml").write_text(text)
    return ["ratings.yaml", *sets(**keys)]
