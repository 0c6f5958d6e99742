"""Whatever lockstep cannot honour is refused by name, before any daemon starts."""

from pathlib import Path

import keras
import pytest
from keras import callbacks, layers, losses, metrics, optimizers
from python_cases import compiled, numbers

import lockstep


def dense(units=1, **options):
    return layers.Dense(units, kernel_initializer="ones", **options)


def recurrent(kind=layers.LSTM, **options):
    return kind(1, kernel_initializer="ones", recurrent_initializer="ones", **options)


def sequence(*chain):
    return compiled(*chain, shape=(4, 1))


def functional(wire):
    row = keras.Input((4,))
    model = keras.Model(row, wire(row))
    model.compile("sgd", "mse")
    return model


def shared_layer(row):
    layer = dense(4, name="twice")
    return dense()(layer(layer(row)))


def shared_with_a_nested_model(row):
    layer = dense(4, name="twice")
    return dense()(keras.Sequential([layer])(layer(row)))


def binary(activation="sigmoid", units=1, logits=False, **options):
    loss = losses.BinaryCrossentropy(from_logits=logits)
    return compiled(dense(units, activation=activation), loss=loss, **options)


def with_optimizer(optimizer):
    return compiled(dense(), optimizer=optimizer)


def stepped():
    model = with_optimizer("adam")
    model.optimizer.iterations.assign(7)
    return model


def with_exclusions():
    optimizer = optimizers.AdamW()
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return with_optimizer(optimizer)


def with_a_frozen_kernel():
    model = compiled(dense())
    model.layers[0].kernel.trainable = False
    return model


class Dense(layers.Dense):
    """Has the name of Keras's own, as the next two have."""


def relu(x):
    return x


def mean_squared_error(expected, actual):
    return expected - actual


class Mine(keras.Model):
    pass


MODELS = {
    "Lambda.*is code": lambda: compiled(layers.Lambda(lambda x: x), dense()),
    "Dense.*is code": lambda: compiled(Dense(1)),
    "Dense.*custom layer": lambda: functional(Dense(1)),
    "Mine.*subclass": Mine,
    "GaussianNoise.*not supported": lambda: compiled(layers.GaussianNoise(0.1), dense()),
    "Add.*branches": lambda: functional(lambda row: layers.Add()([row, dense(4)(row)])),
    "has 2 outputs": lambda: functional(lambda row: [dense()(row), dense()(row)]),
    "Multiply.*no layer": lambda: functional(lambda row: dense()(row * 2)),
    "twice.*shared": lambda: functional(shared_layer),
    "twice.* is shared": lambda: functional(shared_with_a_nested_model),
    "`training`": lambda: functional(lambda row: layers.Dropout(0.1)(row, training=True)),
    "frozen": lambda: compiled(dense(trainable=False)),
    "is frozen": with_a_frozen_kernel,
    "kernel_constraint=NonNeg": lambda: compiled(dense(kernel_constraint="non_neg")),
    "activity_regularizer": lambda: compiled(dense(activity_regularizer="l2")),
    "kernel_regularizer=Orthogonal": lambda: compiled(
        dense(kernel_regularizer=keras.regularizers.OrthogonalRegularizer())
    ),
    "gamma_regularizer=L2": lambda: compiled(layers.LayerNormalization(gamma_regularizer="l2")),
    "mixed_float16": lambda: compiled(dense(dtype="mixed_float16")),
    "activation selu": lambda: compiled(dense(activation="selu")),
    "activation relu": lambda: compiled(dense(activation=relu)),
    "max_value=6": lambda: compiled(dense(activation=layers.ReLU(6))),
    "noise_shape": lambda: compiled(layers.Dropout(0.1, noise_shape=(1, 4)), dense()),
    "offset=-1": lambda: compiled(layers.Rescaling(0.5, -1), dense()),
    "Rescaling.*first layer": lambda: compiled(dense(), layers.Rescaling(0.5)),
    "center=False": lambda: compiled(layers.BatchNormalization(center=False)),
    "axis=1": lambda: sequence(layers.BatchNormalization(axis=1)),
    "mask_zero=True": lambda: compiled(layers.Embedding(3, 1, "ones", mask_zero=True)),
    "recurrent_dropout=0.1": lambda: sequence(recurrent(recurrent_dropout=0.1)),
    "go_backwards=True": lambda: sequence(recurrent(go_backwards=True)),
    "activation=relu": lambda: sequence(recurrent(activation="relu")),
    "reset_after=False": lambda: sequence(recurrent(layers.GRU, reset_after=False)),
    "merge_mode='sum'": lambda: sequence(layers.Bidirectional(recurrent(), merge_mode="sum")),
    "dilation_rate": lambda: sequence(layers.Conv1D(1, 2, dilation_rate=2)),
    "channels_first": lambda: sequence(layers.Flatten("channels_first"), dense()),
    "keepdims=True": lambda: sequence(layers.GlobalMaxPooling1D(keepdims=True), dense()),
    "optimizer Lion": lambda: with_optimizer("lion"),
    "amsgrad=True": lambda: with_optimizer(optimizers.Adam(amsgrad=True)),
    "use_ema=True": lambda: with_optimizer(optimizers.SGD(use_ema=True)),
    "centered=True": lambda: with_optimizer(optimizers.RMSprop(centered=True)),
    "already taken 7 steps": stepped,
    "exclude_from_weight_decay": with_exclusions,
    "PolynomialDecay": lambda: with_optimizer(
        optimizers.SGD(optimizers.schedules.PolynomialDecay(0.1, 5))
    ),
    "learning_rate <lambda>": lambda: with_optimizer(optimizers.SGD(lambda: 0.1)),
    "loss hinge": lambda: compiled(dense(), loss="hinge"),
    "loss mean_squared_error": lambda: compiled(dense(), loss=mean_squared_error),
    "reduction='sum'": lambda: compiled(dense(), loss=losses.MeanSquaredError("sum")),
    "label_smoothing=0.1": lambda: compiled(
        dense(2, activation="softmax"), loss=losses.CategoricalCrossentropy(label_smoothing=0.1)
    ),
    "loss_weights": lambda: compiled(dense(), loss_weights=[2.0]),
    "weighted_metrics": lambda: compiled(dense(), weighted_metrics=["mae"]),
    r"names \['other'\]": lambda: compiled(dense(), loss={"other": "mse"}),
    "takes probabilities.*linear": lambda: binary("linear"),
    "from_logits=True.*ends in sigmoid": lambda: binary(logits=True),
    "dropout follows": lambda: compiled(
        dense(activation="sigmoid"), layers.Dropout(0.1), loss="binary_crossentropy"
    ),
    r"BinaryAccuracy\(threshold=0.0\)": lambda: binary("linear", logits=True, metrics=["acc"]),
    "'binary_accuracy'": lambda: binary(units=3, metrics=["accuracy"]),
    r"Recall\(thresholds=0.5\)": lambda: binary(metrics=[metrics.Recall(0.9)]),
    "curve='PR'": lambda: binary(metrics=[metrics.AUC(curve="PR")]),
    "metric 'mape'": lambda: compiled(dense(), metrics=["mape"]),
}

ARGUMENTS = {
    "callback CSVLogger": {"callbacks": [callbacks.CSVLogger("log.csv")]},
    "baseline=0.5": {"callbacks": [callbacks.EarlyStopping("loss", baseline=0.5)]},
    "did you mean `val_loss`": {"callbacks": [callbacks.EarlyStopping("val_los")]},
    "given twice": {"callbacks": [callbacks.EarlyStopping(), callbacks.EarlyStopping()]},
    "save_freq=10": {"callbacks": [callbacks.ModelCheckpoint("m.keras", save_freq=10)]},
    "cannot fill in.*val_loss": {"callbacks": [callbacks.ModelCheckpoint("{val_loss}.keras")]},
    "give fit validation=": {
        "callbacks": [callbacks.ModelCheckpoint("m.keras", save_best_only=True)]
    },
    "early_stopping: is also set": {
        "callbacks": [callbacks.EarlyStopping()],
        "early_stopping": {"patience": 1},
    },
    "optimizer: comes from the Keras model": {"optimizer": "adam"},
}


@pytest.mark.filterwarnings("ignore:The object being serialized includes a `lambda`")
@pytest.mark.parametrize("message", MODELS)
def test_a_model_is_refused(message):
    model = MODELS[message]()
    with pytest.raises(lockstep.UnsupportedError, match=message):
        lockstep.fit(model, numbers(8, 4), numbers(8))
    assert not Path(".lockstep").exists()


@pytest.mark.parametrize("message", ARGUMENTS)
def test_an_argument_is_refused(message):
    with pytest.raises(lockstep.BadInputError, match=message):
        lockstep.fit(compiled(dense()), numbers(8, 4), numbers(8), **ARGUMENTS[message])


def test_a_model_must_be_compiled():
    with pytest.raises(lockstep.BadInputError, match="is not compiled"):
        lockstep.fit(keras.Sequential([keras.Input((4,)), dense()]), numbers(8, 4), numbers(8))


def test_soft_labels_are_not_taken_for_classes():
    with pytest.raises(lockstep.UnsupportedError, match="soft labels"):
        lockstep.fit(binary(), numbers(8, 4), [0.1, 0.9] * 4)
