"""Models of Keras 2, and their .h5 files. These tests run in tools/environments/keras2.txt."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras
from python_cases import assert_close, numbers, run_script
from tf_keras import callbacks, layers, optimizers

import lockstep

ROWS = 32
STEPS = {"epochs": 20, "batch_size": ROWS}
IDS = np.random.default_rng(0).integers(0, 6, (ROWS, 5)) + np.array([0, 0, 1, 0, 0])
pytestmark = pytest.mark.filterwarnings(
    "ignore:You are saving your model as an HDF5 file", "ignore::DeprecationWarning:gast"
)


def images():
    """The recipe for fine-tuning: a base that is called with training=False, and thawed in part."""
    row = keras.Input((5, 5, 3))
    x = layers.Conv2D(3, 2, activation="hard_sigmoid", name="stem/conv", trainable=False)(row)
    x = layers.BatchNormalization(trainable=False, moving_mean_initializer="normal")(x)
    x = layers.DepthwiseConv2D(2, padding="same", depthwise_regularizer="l2")(layers.ReLU(6.0)(x))
    x = layers.BatchNormalization(moving_variance_initializer="he_uniform", epsilon=2.0)(x)
    base = keras.Model(row, layers.Dropout(0.5)(layers.LeakyReLU(alpha=0.1)(x)))
    picture = keras.Input((5, 5, 3))
    x = keras.applications.resnet50.preprocess_input(picture * 60 + 110)
    x = base(layers.Rescaling(1 / 60, -0.1)(x), training=False)
    x = layers.BatchNormalization()(layers.SeparableConv2D(2, 2, use_bias=False)(x))
    head = keras.Sequential([layers.GlobalAveragePooling2D(), layers.Dense(3, tf.nn.softmax)])
    model = keras.Model(picture, head(x))
    optimizer = optimizers.legacy.SGD(0.1, momentum=0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model, numbers(ROWS, 5, 5, 3), np.arange(ROWS) % 3


def operators():
    left, right = keras.Input((4,), name="left"), keras.Input((4,), name="right")
    adapted = layers.Normalization()
    adapted.adapt(numbers(ROWS, 4) * 3 + 1)
    shared = layers.Dense(6, "swish")
    a, b = shared(adapted(left)), shared(right)
    first, second = tf.split(a * b - 1 / (2 + tf.square(a)), [2, -1], axis=1)
    grid = tf.reshape(tf.math.l2_normalize(b, axis=-1), (-1, 2, 3))
    parts = [
        tf.nn.leaky_relu(first, alpha=0.3) * np.array([1, -2], np.float32),
        tf.reduce_mean(tf.matmul(grid, grid, transpose_b=True), axis=1),
        tf.where(second > 0, second, tf.exp(second))[:, ::2],
        tf.clip_by_value(grid[..., -1], -0.2, 0.3),
    ]
    x = tf.concat(parts, axis=-1)
    outputs = [layers.Dense(1, name="price/log")(x), layers.Dense(1, "sigmoid", name="sold")(x)]
    model = keras.Model({"left": left, "right": right}, outputs)
    rate = optimizers.schedules.ExponentialDecay(0.01, 5, 0.8)
    model.compile(
        optimizers.AdamW(rate, weight_decay=0.1),
        {"price/log": keras.losses.Huber(0.4), "sold": "binary_crossentropy"},
        loss_weights={"sold": 0.3},
        metrics=["mae"],
    )
    x = {"left": numbers(ROWS, 4), "right": numbers(ROWS, 4, seed=1)}
    return model, x, {"price/log": x["left"][:, 0], "sold": (x["right"][:, 0] > 0) * 1.0}


def sequences():
    """A merge keeps the mask of any of its inputs, and takes masked values as they are."""
    words, levels = keras.Input((5,), dtype="int32"), keras.Input((5, 3))
    x = layers.Add()([layers.Embedding(7, 3, "glorot_uniform", mask_zero=True)(words), levels])
    x = layers.Multiply()([x, layers.MultiHeadAttention(2, 2)(x, x)])
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True))(layers.LayerNormalization()(x))
    pooled = [layers.GlobalAveragePooling1D()(x), layers.LSTM(2)(x)]
    model = keras.Model([words, levels], layers.Dense(1)(layers.Concatenate()(pooled)))
    model.compile(optimizers.legacy.Adam(0.005, epsilon=1e-3), "mse")
    return model, [IDS, numbers(ROWS, 5, 3)], numbers(ROWS, seed=2)


def composed():
    """Layers that a job lacks. So low a rate of dropout drops nothing."""
    words, clip = keras.Input((5,), dtype="int32"), keras.Input((2, 4, 1))
    each = layers.TimeDistributed
    x = layers.Embedding(7, 2, "he_normal", mask_zero=True)(words)
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True, dropout=1e-12), "ave")(x)
    x = layers.PReLU(shared_axes=1, alpha_regularizer="l2")(each(layers.Dense(3))(x))
    seen = each(layers.BatchNormalization())(each(layers.Conv1D(2, 2, use_bias=False))(clip))
    seen = each(keras.Sequential([layers.Flatten(), layers.Dense(3, trainable=False)]))(seen)
    x = layers.AdditiveAttention()([layers.Attention(True)([x, x], use_causal_mask=True), seen])
    kinds = layers.CategoryEncoding(7, "count")(words)
    x = layers.Concatenate()([layers.LSTM(2, go_backwards=True)(x), kinds])
    model = keras.Model([words, clip], layers.Dense(1)(x))
    model.compile(optimizers.SGD(0.05), "mse")
    return model, [IDS, numbers(ROWS, 2, 4, 1)], numbers(ROWS, seed=2)


def tagger():
    """Keras 2 keeps the mask through the sum, where a job's layer would drop it."""
    words, levels = keras.Input((5,), dtype="int32"), keras.Input((5, 3))
    x = layers.Add()([layers.Embedding(7, 3, "glorot_uniform", mask_zero=True)(words), levels])
    model = keras.Model([words, levels], layers.Dense(3, "softmax")(x))
    model.compile(optimizers.SGD(0.3), "sparse_categorical_crossentropy", ["accuracy"])
    return model, [IDS, numbers(ROWS, 5, 3)], IDS % 3


def chain(optimizer=None):
    model = keras.Sequential([layers.Dense(3, "tanh", input_shape=(4,)), layers.Dense(1)])
    model.compile(optimizer or optimizers.legacy.RMSprop(0.01), "mse")
    return model, numbers(ROWS, 4), numbers(ROWS, seed=1)


def make(case, *arguments):
    keras.utils.set_random_seed(1)
    return case(*arguments)


def assert_same_weights(ours, theirs):
    for own, expected in zip(ours.weights, theirs.weights, strict=True):
        np.testing.assert_allclose(own.numpy(), expected.numpy(), 1e-4, 1e-4, err_msg=own.name)


@pytest.mark.parametrize("case", [images, operators, sequences, composed, tagger, chain])
def test_a_model_and_its_file_follow_keras_2(fit, case):
    (theirs, x, y), ours = make(case), make(case)[0]
    # Saving makes Keras 2 guess what "accuracy" means, and it would then train on with that guess.
    ours.save("first.h5")
    run, from_file = fit(theirs, x, y, **STEPS), fit(Path("first.h5"), x, y, **STEPS)
    logs = theirs.fit(x, y, verbose=0, **STEPS).history
    model = run.result()
    assert from_file.result().digest == model.digest
    for name, values in logs.items():
        assert_close([e.metrics[name.replace("/", "_")] for e in run.history], values, 1e-4)
    model.copy_weights_to(ours)
    assert_same_weights(ours, theirs)


def test_a_trained_file_needs_no_keras_and_says_what_it_leaves(fit):
    model, x, y = make(operators)
    model.fit(x, y, verbose=0, epochs=2, batch_size=ROWS)
    model.save("trained.h5")
    model.save("bare.h5", include_optimizer=False)
    np.savez("rows.npz", **x, price=y["price/log"], sold=y["sold"])
    stdout, stderr = run_script(f"""
        import sys
        import lockstep, numpy as np
        rows = np.load("rows.npz")
        data = [rows["left"], rows["right"]], [rows["price"], rows["sold"]]
        keys = {{"state": {str(fit.state)!r}, "verbose": 0, "batch_size": {ROWS}}}
        for path, more in ("trained.h5", {{}}), ("bare.h5", {{"loss": "mse", "optimizer": "sgd"}}):
            print(lockstep.fit(path, *data, **keys, **more).result().metrics["loss"])
        assert not {{"keras", "tf_keras", "tensorflow"}} & set(sys.modules)
    """)
    assert "has already taken 2 steps" in stderr
    expected = [model.evaluate(x, y, verbose=0)[0]]
    model.compile("sgd", "mse")
    expected.append(model.evaluate(x, y, verbose=0)[0])
    assert_close(list(map(float, stdout.split())), expected)


@pytest.mark.parametrize("kind", [optimizers.Adagrad, optimizers.legacy.Adam])
def test_the_callbacks_of_keras_2(fit, kind):
    def given(name):
        return [
            callbacks.EarlyStopping("loss", patience=3, min_delta=10),
            callbacks.LearningRateScheduler(lambda epoch: 0.05 / (epoch + 1)),
            callbacks.CSVLogger(f"{name}.csv"),
            callbacks.ModelCheckpoint(f"{name}.h5", "loss", save_best_only=True),
            callbacks.TensorBoard(name),
            callbacks.TerminateOnNaN(),
        ]

    model, x, y = make(chain, kind())
    fit(model, x, y, callbacks=given("ours"), **STEPS).result()
    model.fit(x, y, callbacks=given("theirs")[:4], verbose=0, **STEPS)
    ours, theirs = (
        np.genfromtxt(f"{n}.csv", delimiter=",", names=True) for n in ("ours", "theirs")
    )
    assert len(ours) == 4
    assert_close(ours["loss"], theirs["loss"])
    ours, theirs = (keras.models.load_model(f"{name}.h5") for name in ("ours", "theirs"))
    for each in (ours, theirs):
        each.fit(x, y, epochs=2, batch_size=ROWS, verbose=0)
    assert_same_weights(ours, theirs)
    assert list(Path("ours/train").glob("*tfevents*"))


def with_added_loss(row):
    hidden = layers.Dense(1)(row)
    model = keras.Model(row, hidden)
    model.add_loss(tf.reduce_mean(hidden))
    return model


class Scaled(layers.Layer):
    def call(self, x):
        return 2 * x


class Attention(Scaled):
    """Has the name of Keras's own."""


REFUSED = {
    "Attention.*is code": lambda row: Attention()(row),
    "add_loss is not supported": with_added_loss,
    "called on 2 tensors.*Sequential": lambda row: keras.Sequential([layers.Add()])([row, row]),
    "Lambda.*is code": lambda row: layers.Lambda(lambda x: x)(row),
    "Scaled.*(is code|is not supported)": lambda row: Scaled()(row),
    "tf.math.reduce_sum.*mix the rows": lambda row: row - tf.reduce_sum(row, 0, keepdims=True),
    "tf.math.cumsum.*is not supported": lambda row: tf.cumsum(row, axis=1),
    "kernel_constraint=NonNeg": lambda row: layers.Dense(1, kernel_constraint="non_neg")(row),
    "reset_after=False": lambda row: layers.GRU(1, reset_after=False)(row[..., None]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_model_and_its_file_are_refused_alike(message):
    row = keras.Input((4,))
    made = REFUSED[message](row)
    model = made if isinstance(made, keras.Model) else keras.Model(row, made)
    model.compile("sgd", "mse")
    model.save("model.h5")
    for source in (model, "model.h5"):
        with pytest.raises(lockstep.UnsupportedError, match=message):
            lockstep.fit(source, numbers(8, 4), numbers(8))


def test_a_file_may_have_metrics_for_only_some_outputs(fit):
    model, x, y = make(operators)
    model.compile("sgd", "mse", metrics={"sold": "mae"})
    model.save("model.h5")
    metrics = fit(Path("model.h5"), x, y, batch_size=ROWS).result().metrics
    assert_close(metrics["sold_mae"], model.evaluate(x, y, verbose=0, return_dict=True)["sold_mae"])


def test_an_option_of_0_is_not_taken_for_one_that_is_off():
    model, x, y = chain()
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True, ignore_class=0))
    model.save("model.h5")
    for source in (model, "model.h5"):
        with pytest.raises(lockstep.UnsupportedError, match="ignore_class=0"):
            lockstep.fit(source, x, y)


def test_freezing_after_compile_is_refused():
    model, x, y = chain()
    model.layers[0].trainable = False
    with pytest.raises(lockstep.UnsupportedError, match="trainable=False after compile"):
        lockstep.fit(model, x, y)


def test_a_penalty_that_a_layer_got_later_is_refused():
    (assigned, x, y), added = chain(), chain()[0]
    assigned.layers[0].kernel_regularizer = keras.regularizers.L2()
    added.layers[0].add_loss(lambda: tf.reduce_sum(added.layers[0].kernel))
    for model in (assigned, added):
        with pytest.raises(lockstep.UnsupportedError, match=r"Dense.*after it was built"):
            lockstep.fit(model, x, y)


def test_a_sequential_model_may_have_a_layer_twice(fit):
    dense, x = layers.Dense(4, "tanh"), numbers(ROWS, 4)
    model = keras.Sequential([keras.Input((4,)), dense, layers.Dense(4), dense])
    model.compile(optimizers.SGD(0.0), "mse")
    assert_close(fit(model, x, -x).result().predict(x), model(x).numpy())


def test_a_file_that_is_no_model_is_named():
    model, x, y = chain()
    model.save_weights("weights.h5")
    Path("text.h5").write_text("no model")
    for name, problem in {
        "weights": "only weights",
        "text": "cannot be read",
        "no": "no such",
    }.items():
        with pytest.raises(lockstep.BadInputError, match=f"{name}.h5: .*{problem}"):
            lockstep.fit(f"{name}.h5", x, y)


def test_datasets_and_files_that_need_tensorflow_are_refused():
    model = keras.Sequential([layers.Dense(1, input_shape=(2,))])
    model.compile("sgd", "mse")
    x, y = numbers(8, 2), numbers(8)
    for batches in (tf.data.Dataset.from_tensor_slices((x, y)).batch(4), keras.utils.Sequence()):
        with pytest.raises(lockstep.UnsupportedError, match=r"data: a tf\.data\.Dataset"):
            lockstep.fit(model, batches)
    for path in ("model.keras", "folder"):
        model.save(path)
        with pytest.raises(lockstep.UnsupportedError, match=f"^{path}: .*load it with tf_keras"):
            lockstep.fit(path, x, y)
