"""Each job in examples/ learns from data of the form that its comments show."""

import datetime
import shutil

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from harness import ROOT, lockstep, report, sales, sets, write_csv
from photos import write_classes
from sklearn.metrics import roc_auc_score
from texts import HEADER, REVIEWS

DAYS = [datetime.date(2026, 1, 1) + datetime.timedelta(day) for day in range(400)]


def metrics_of(example, *options):
    job = shutil.copy(ROOT / "examples" / f"{example}.yaml", ".")
    return report("train", job, *options)["metrics"]


def test_table():
    rows = [[*row[:3], DAYS[at % 400], row[3]] for at, row in enumerate(sales(2000))]
    write_csv("houses.csv", rows, ["area", "rooms", "town", "sold_on", "price"])
    assert metrics_of("table")["val_r2"] > 0.95


def test_forecast():
    rows = [
        [shop, day, "yes" if day.day == 1 else "no", level + 100 * (day.weekday() >= 5)]
        for day in DAYS
        for shop, level in (("north", 400), ("south", 300))
    ]
    write_csv("sales.csv", rows, ["shop", "day", "promotion", "sales"])
    assert metrics_of("forecast")["val_mae"] < np.std([row[3] for row in rows]) / 10


@pytest.mark.parametrize("example", ["words", "encoder", "tuned-text"])
def test_text(encoders, example):
    write_csv("reviews.csv", REVIEWS, HEADER)
    assert metrics_of(example)["val_accuracy"] > 0.95


def test_tuned_images(encoders):
    write_classes("photos", 150)
    assert metrics_of("tuned-images", *sets(data__image__size=32))["val_accuracy"] > 0.95


def test_residual(shared):
    shutil.copy(shared / "data/mnist/mnist_5k.csv.gz", ".")
    assert metrics_of("residual")["val_accuracy"] > 0.95


def test_autoencoder(shared):
    pixels = np.loadtxt(shutil.copy(shared / "data/mnist/mnist_5k.csv.gz", "."), delimiter=",")
    of_the_mean_image = np.var(pixels[:, :784] / 255, axis=0).mean()
    assert metrics_of("autoencoder")["val_mse"] < of_the_mean_image / 3


def test_table_and_text(shared):
    shutil.copy(shared / "data/reviews/reviews.csv.gz", ".")
    metrics = metrics_of("table-and-text", *sets(epochs=2))
    assert metrics["val_recommended_auc"] > 0.92
    assert metrics["val_stars_mae"] < 0.6


def test_clicks():
    random = np.random.default_rng(0)
    rows, true_odds = [], []
    for minute in range(30_000):
        user, advert, site, topic = (int(random.integers(count)) for count in (300, 50, 20, 5))
        odds = user % 2 + advert % 2 + site % 2 + topic % 2 + minute % 3 / 2 - 3
        true_odds.append(odds)
        time = datetime.datetime(2026, 3, 1) + datetime.timedelta(minutes=minute)
        clicked = int(random.logistic() < 2 * odds)
        rows.append(
            [
                time,
                f"{user:07}",
                f"a-{advert}",
                f"{site}.example",
                f"all|t{topic}",
                random.random(),
                minute % 3,
                clicked,
            ]
        )
    header = ["time", "user", "advert", "site", "interests", "price", "position", "clicked"]
    write_csv("clicks.csv", rows, header)
    # Each of the five columns adds over 0.02 to this.
    best = roc_auc_score([row[-1] for row in rows[-3000:]], true_odds[-3000:])
    assert metrics_of("clicks")["val_auc"] > best - 0.01


def vectors(layer, column, ids):
    write_csv("ids.csv", [[each] for each in ids], [column])
    lockstep("predict", "two-towers.safetensors", "ids.csv", "--layer", layer, "-o", "v.parquet")
    return np.array(pq.read_table("v.parquet")[layer].to_pylist())


def test_two_towers_find_more_of_the_next_films_than_popularity_does(shared):
    table = pyarrow.csv.read_csv(shutil.copy(shared / "data/movielens/ratings.csv.gz", "."))
    run = report("train", shutil.copy(ROOT / "examples/two-towers.yaml", "."))
    times = table["timestamp"].to_numpy()
    past = times < np.sort(times)[run["rows"]]
    assert past.sum() == run["rows"]
    (users, user_at), (films, film_at) = (
        np.unique(table[name], return_inverse=True) for name in ("userId", "movieId")
    )
    seen, later = np.zeros((2, len(users), len(films)), bool)
    seen[user_at[past], film_at[past]] = later[user_at[~past], film_at[~past]] = True

    def recall(scores, among):
        """The mean share of a user's later films among the 20 best that they have not seen."""
        costs = np.where(seen | ~seen.any(0), np.inf, -scores)
        best = np.argsort(costs, axis=1, kind="stable")[:, :20]
        among = among & later.any(1)
        return np.mean(np.take_along_axis(later, best, 1).sum(1)[among] / later.sum(1)[among])

    towers = vectors("user_vector", "userId", users) @ vectors("film_vector", "movieId", films).T
    last_year = past & (times > times[past].max() - 365 * 86_400)
    lately = np.bincount(film_at[last_year], minlength=len(films))
    for among in (np.ones(len(users), bool), seen.any(1)):
        ours, popular = recall(towers, among), recall(seen.sum(0), among)
        print(f"{(among & later.any(1)).sum()} users: recall {ours:.4f}, popular {popular:.4f}")
        print(f"  popular in the last year {recall(lately, among):.4f}")
        assert ours > popular
