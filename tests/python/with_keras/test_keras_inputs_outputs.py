"""The forms in which `fit` and a `Model` take and give the data of several inputs and outputs."""

import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from keras import callbacks, layers
from python_cases import assert_close, compiled, numbers, outputs

import lockstep

ROWS = 48
USER, SIZES = np.arange(ROWS) % 5, numbers(ROWS, 2)
STARS, LIKED = SIZES.sum(axis=1), np.where(SIZES[:, 0] > 0, "yes", "no")
FRAME = pd.DataFrame(
    {"who": USER, "width": SIZES[:, 0], "height": SIZES[:, 1], "rating": STARS, "liked": LIKED}
)
BY_COLUMNS = {
    "inputs": {"user": ["who"], "sizes": {"features": ["width", "height"]}},
    "label": {"stars": "rating"},
}


def recommender():
    keras.utils.set_random_seed(1)
    user, sizes = keras.Input((), dtype="int32", name="user"), keras.Input((2,), name="sizes")
    x = layers.Dropout(0.1)(layers.Concatenate()([layers.Embedding(5, 3)(user), sizes]))
    heads = [layers.Dense(1, name="stars")(x), layers.Dense(1, "sigmoid", name="liked")(x)]
    model = keras.Model([user, sizes], heads)
    model.compile("adam", ["mse", "bce"], metrics={"stars": "mean_absolute_error"})
    return model


def test_lists_dicts_and_tables_give_one_model(fit):
    as_lists = fit(recommender(), [USER, SIZES], [STARS, LIKED]).result()
    x, y = {"sizes": SIZES, "user": USER}, {"liked": LIKED, "stars": STARS}
    as_dicts = fit(recommender(), x=x, y=y, verbose=0, shuffle=True, initial_epoch=0).result()
    FRAME.to_parquet("frame.parquet")
    from_a_file = fit(recommender(), "frame.parquet", **BY_COLUMNS).result()
    assert as_lists.digest == as_dicts.digest == from_a_file.digest

    model = pickle.loads(pickle.dumps(from_a_file))
    assert model.inputs == {"user": ["who"], "sizes": ["width", "height"]}
    assert model.outputs == ["stars", "liked"]
    assert model.classes["stars"] is None and model.positive_class["liked"] == "yes"
    expected = model.predict(FRAME, probabilities=True)
    assert expected["stars"].shape == (ROWS,) and expected["liked"].shape == (ROWS, 2)
    for each, data in [
        (model, x),
        (model, [USER, SIZES]),
        (as_lists, x),
        (as_dicts, [USER, SIZES]),
    ]:
        for name, values in each.predict(data, probabilities=True).items():
            assert np.array_equal(values, expected[name])
    assert np.array_equal(
        model.predict(x)["liked"], np.where(expected["liked"][:, 1] > 0.5, "yes", "no")
    )

    encoded = model.encode(FRAME)
    assert_close(encoded["sizes"], SIZES)
    stars, liked = model.to_keras().predict(encoded, ROWS, verbose=0)
    assert_close(stars[:, 0], expected["stars"])
    assert_close(liked[:, 0], expected["liked"][:, 1])

    scores = model.evaluate(FRAME)
    assert scores["stars_mae"] == pytest.approx(np.abs(expected["stars"] - STARS).mean(), 1e-5)
    assert [each["name"] for each in scores.outputs] == model.outputs
    assert as_lists.evaluate(x, y) == scores == as_dicts.evaluate([USER, SIZES], [STARS, LIKED])


def test_callbacks_know_an_output_by_its_name_in_keras(fit):
    def given(folder):
        return [
            callbacks.EarlyStopping("val_stars_loss", mode="min", patience=2, min_delta=10),
            callbacks.ModelCheckpoint(
                folder + "/{epoch}-{val_stars_mean_absolute_error:.2f}.keras"
            ),
        ]

    def without_dropout():
        model = recommender()
        next(each for each in model.layers if isinstance(each, layers.Dropout)).rate = 0.0
        return model

    x, y = [USER, SIZES], [STARS, (LIKED == "yes") * 1.0]
    weights = [np.linspace(1, 2, ROWS), np.linspace(2, 0, ROWS)]
    keys = {"epochs": 9, "batch_size": ROWS, "sample_weight": weights, "verbose": 0}
    keys["validation_data"] = (x, y, weights[::-1])
    run = fit(without_dropout(), x, y, callbacks=given("ours"), **keys)
    logs = without_dropout().fit(x, y, callbacks=given("theirs"), **keys).history
    run.result()
    assert_close([epoch.metrics["val_loss"] for epoch in run.history], logs["val_loss"])
    name = f"3-{logs['val_stars_mean_absolute_error'][-1]:.2f}.keras"
    ours, theirs = (keras.saving.load_model(f"{folder}/{name}") for folder in ("ours", "theirs"))
    for part in (lambda model: model.weights, lambda model: model.optimizer.variables):
        for own, expected in zip(part(ours), part(theirs), strict=True):
            assert_close(own.numpy(), expected.numpy())


def test_a_job_with_ids_and_bags_comes_to_keras(fit):
    tags = ["a|b", "c", "", "b|c|d"] * (ROWS // 4)
    frame = FRAME.assign(tags=tags, shop=[f"s{n % 3}" for n in range(ROWS)])
    job = {
        "data": {
            "inputs": {
                "one": {"ids": "who"},
                "two": {"ids": ["who", "shop"]},
                "bag": {"ids": {"columns": "tags", "separator": "|"}},
                "sizes": {"features": ["width", "height"]},
            }
        },
        "model": [
            {"name": "a", "input": "one", "embedding": {"output_dim": 2}},
            {"input": "two", "embedding": {"output_dim": 2}},
            {"name": "b", "flatten": {}},
            {"name": "c", "input": "bag", "embedding": {"output_dim": 2}},
            {"name": "half", "constant": {"value": [0.5, -0.5]}},
            {"name": "d", "input": ["sizes", "half"], "math": "multiply"},
            {"name": "trunk", "input": ["a", "b", "c", "d"], "concatenate": {}},
            {"name": "stars", "dense": {"units": 1}},
            {"name": "liked", "input": "trunk", "dense": {"units": 2}},
        ],
        "outputs": [
            {"input": "stars", "label": "rating", "loss": "mse"},
            {"input": "liked", "loss": "cross_entropy"},
        ],
    }
    model = fit(job, frame.drop(columns="liked"), {"liked": LIKED}).result()
    model.to_keras().save("back.keras")
    back = keras.saving.load_model("back.keras")
    assert list(back.output_names) == ["stars", "liked"]
    stars, liked = back.predict(model.encode(frame), ROWS, verbose=0)
    expected = model.predict(frame, probabilities=True)
    assert_close(stars[:, 0], expected["stars"])
    assert_close(liked, expected["liked"])


def test_to_keras_takes_losses_and_labels_as_lists_and_as_dicts(fit):
    x, y = [USER, SIZES], [STARS, (LIKED == "yes") * 1.0]
    model = fit(recommender(), x, y).result()
    network, losses = model.to_keras(), ["mse", "bce"]
    for form in (list, lambda values: dict(zip(model.outputs, values, strict=True))):
        network.compile("sgd", form(losses))
        scores = network.evaluate(x, form(y), ROWS, verbose=0, return_dict=True)
        for name in ("loss", "stars_loss", "liked_loss"):
            assert scores[name] == pytest.approx(model.evaluate(x, y)[name], 1e-5)


def test_a_checkpoint_with_scaling_has_the_outputs_in_order(fit):
    keys = {"inputs": {"sizes": {"standardize": True}}}
    saving = [callbacks.ModelCheckpoint("scaled.keras")]
    model = fit(recommender(), [USER, SIZES], [STARS, LIKED], callbacks=saving, **keys).result()
    back = keras.saving.load_model("scaled.keras")
    assert list(back.output_names) == ["stars", "liked"]
    assert_close(
        back.predict([USER, SIZES], ROWS, verbose=0)[0][:, 0], model.predict([USER, SIZES])["stars"]
    )


def test_an_output_takes_its_name_from_a_layer_but_not_from_an_input(fit):
    def output(name, layer):
        return {
            "name": name,
            "input": layer,
            "label": "rating",
            "loss": "mse",
            "standardize_label": False,
        }

    job = {
        "data": {"inputs": {"sizes": {"features": ["width", "height"]}}},
        "model": [{"name": name, "dense": {"units": 1}} for name in "abc"],
        "outputs": [output("b", "a"), output("a", "b"), output("sizes", "c"), output("d", "c")],
    }
    model = fit(job, FRAME).result()
    model.to_keras().save("back.keras")
    back = keras.saving.load_model("back.keras")
    assert list(back.output_names) == ["b", "a", "sizes_output", "d"]
    for values, expected in zip(back(SIZES), model.predict(FRAME).values(), strict=True):
        assert_close(np.asarray(values)[:, 0], expected)


def test_an_only_output_of_several_inputs_reads_the_column_of_its_name(fit):
    sides = [keras.Input((1,), name=name) for name in ("width", "height")]
    network = keras.Model(sides, layers.Dense(1, name="rating")(layers.Concatenate()(sides)))
    network.compile("sgd", "mse")
    from_arrays = fit(network, list(SIZES.T), STARS).result()
    assert fit(network, FRAME).result().digest == from_arrays.digest


def test_labels_that_are_arrays_or_shares_keep_their_shape(fit):
    picture = np.abs(numbers(ROWS, 2, 3))
    same = compiled(layers.Dense(3), shape=(2, 3))
    model = fit(same, picture, picture, validation_data=(picture[:9],) * 2).result()
    model.copy_weights_to(same)
    assert_close(model.predict(picture), outputs(same, picture))
    assert model.evaluate(picture)["loss"] == pytest.approx(same.evaluate(picture, picture), 1e-5)

    shares = picture / picture.sum(axis=-1, keepdims=True)
    soft = compiled(layers.Dense(3, "softmax"), shape=(2, 3), loss="categorical_crossentropy")
    model = fit(soft, picture, shares).result()
    model.copy_weights_to(soft)
    assert_close(model.predict(picture, probabilities=True), outputs(soft, picture))
    assert np.array_equal(model.predict(picture), outputs(soft, picture).argmax(axis=-1))
    assert model.evaluate(picture, shares)["loss"] == pytest.approx(
        soft.evaluate(picture, shares), 1e-5
    )


def test_class_weight_and_an_input_of_any_length_are_as_in_keras(fit):
    def classifier():
        keras.utils.set_random_seed(1)
        chain = [layers.Conv1D(2, 2), layers.GlobalAveragePooling1D(), layers.Dense(3, "softmax")]
        return compiled(*chain, shape=(None, 2), loss="sparse_categorical_crossentropy")

    x, y = numbers(ROWS, 5, 2), USER % 3
    keys = {"class_weight": {0: 3.0, 2: 0.5}, "validation_data": (x, y), "batch_size": ROWS}
    model = fit(classifier(), x, y, **keys).result()
    for name, (value,) in classifier().fit(x, y, verbose=0, **keys).history.items():
        assert model.metrics[name] == pytest.approx(value, 1e-5)


MISTAKES = {
    r"data: must be a dict, or a list .* \['user', 'sizes'\]": {"x": [USER]},
    r"y: names 'star', but the outputs are \['stars', 'liked'\]": {"y": {"star": STARS}},
    r"y\['liked'\]: has 3 rows, but x has 48": {"y": [STARS, LIKED[:3]]},
    "inputs: names 'users'": {"inputs": {"users": ["who"]}},
    "outputs: loss comes from the Keras model": {"outputs": {"stars": {"loss": "mae"}}},
    "sample_weight: is another name for `weight`": {"sample_weight": STARS, "weight": STARS},
    "shuffle=False is not supported": {"shuffle": False},
    "initial_epoch=3 is not supported.*resume": {"initial_epoch": 3},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(lockstep.BadInputError, match=message):
        lockstep.fit(recommender(), **{"x": [USER, SIZES], "y": [STARS, LIKED]} | MISTAKES[message])


def test_weights_go_only_into_a_model_that_is_built_alike(fit):
    model = fit(compiled(layers.Dense(1), shape=(2,)), SIZES, STARS).result()
    with pytest.raises(lockstep.BadInputError, match=r"\(2, 3\) for dense/kernel.* has \(2, 1\)"):
        model.copy_weights_to(compiled(layers.Dense(3), shape=(2,)))


@pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")
def test_a_file_of_keras_3_trains_as_its_model_does(fit):
    recommender().save("first.keras")
    data = ([USER, SIZES], [STARS, LIKED])
    assert fit("first.keras", *data).result().digest == fit(recommender(), *data).result().digest
