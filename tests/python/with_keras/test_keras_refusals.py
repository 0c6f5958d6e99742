"""Whatever lockstep cannot honour is refused by name, before any daemon starts."""

from pathlib import Path

import keras
import pytest
from keras import callbacks, layers, losses, metrics, ops, optimizers
from python_cases import compiled, numbers

import lockstep


def dense(units=1, **options):
    return layers.Dense(units, kernel_initializer="ones", **options)


def recurrent(kind=layers.LSTM, **options):
    return kind(1, kernel_initializer="ones", recurrent_initializer="ones", **options)


def sequence(*chain):
    return compiled(*chain, shape=(4, 1))


def functional(wire, loss="mse", batch_size=None):
    row = keras.Input((4,), batch_size)
    model = keras.Model(row, wire(row))
    model.compile("sgd", loss)
    return model


def masked(ids):
    return layers.Embedding(3, 2, mask_zero=True)(ids)


def attention_scores(row):
    steps = row[:, :, None]
    return layers.MultiHeadAttention(1, 1)(steps, steps, return_attention_scores=True)[1]


def with_an_idle_input():
    row = keras.Input((4,))
    model = keras.Model([row, keras.Input((1,), name="idle")], dense()(row))
    model.compile("sgd", "mse")
    return model


def binary(activation="sigmoid", units=1, logits=False, **options):
    loss = losses.BinaryCrossentropy(from_logits=logits)
    return compiled(dense(units, activation=activation), loss=loss, **options)


def with_optimizer(optimizer):
    return compiled(dense(), optimizer=optimizer)


def stepped():
    model = with_optimizer("adam")
    model.optimizer.iterations.assign(7)
    return model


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
    "Dense.* is code": lambda: functional(Dense(1)),
    "Mine.*subclass": Mine,
    "GaussianNoise.*not supported": lambda: compiled(layers.GaussianNoise(0.1), dense()),
    "Sum.*axis 0.*mix the rows": lambda: functional(lambda row: row - ops.sum(row, 0, True)),
    "Mean.*no axis": lambda: functional(lambda row: row - ops.mean(row)),
    "Multiply.*different ranks": lambda: functional(lambda row: row[:, :, None] * row),
    "GetItem.*among the rows": lambda: functional(lambda row: row[1:, :]),
    "attention.*first result": lambda: functional(attention_scores),
    "Reshape.*batch's size": lambda: functional(lambda row: ops.reshape(row, (-1, 2))),
    "Cast.*'int32'": lambda: functional(lambda row: ops.cast(dense()(row), "int32")),
    "Cumsum.*not supported": lambda: functional(lambda row: ops.cumsum(row, 1)),
    "'idle'.*leads to no output": with_an_idle_input,
    "Softmax.*given a mask": lambda: functional(lambda row: layers.Softmax()(masked(row))),
    "'second' was compiled with 0": lambda: functional(
        lambda row: [dense()(row), dense(name="second")(row)], ["mse", None]
    ),
    "`initial_state`": lambda: functional(
        lambda row: recurrent(layers.GRU)(row[:, :, None], initial_state=dense()(row))
    ),
    "`training`": lambda: functional(lambda row: layers.Dropout(0.1)(row, training=True)),
    "is frozen in part": with_a_frozen_kernel,
    "kernel_constraint=NonNeg": lambda: compiled(dense(kernel_constraint="non_neg")),
    "activity_regularizer": lambda: compiled(dense(activity_regularizer="l2")),
    "kernel_regularizer=Orthogonal": lambda: compiled(
        dense(kernel_regularizer=keras.regularizers.OrthogonalRegularizer())
    ),
    "mixed_float16": lambda: compiled(dense(dtype="mixed_float16")),
    "activation log_softmax": lambda: compiled(dense(activation="log_softmax")),
    "activation relu": lambda: compiled(dense(activation=relu)),
    "noise_shape": lambda: compiled(layers.Dropout(0.1, noise_shape=(1, 4)), dense()),
    "renorm=True": lambda: compiled(layers.BatchNormalization(renorm=True)),
    "axis=1": lambda: sequence(layers.GroupNormalization(2, axis=1)),
    "recurrent_dropout=0.1": lambda: sequence(recurrent(recurrent_dropout=0.1)),
    "stateful=True": lambda: functional(
        lambda row: recurrent(go_backwards=True, stateful=True)(row[:, :, None]), batch_size=2
    ),
    "activation=relu": lambda: sequence(recurrent(activation="relu")),
    "reset_after=False": lambda: sequence(recurrent(layers.GRU, reset_after=False)),
    "only around LSTM or GRU": lambda: sequence(
        layers.Bidirectional(recurrent(layers.SimpleRNN), merge_mode="sum")
    ),
    "Bidirectional.*several results.*Sequential": lambda: sequence(
        layers.Bidirectional(recurrent(), merge_mode=None), layers.Concatenate()
    ),
    "Functional.*several results.*Sequential": lambda: compiled(
        functional(lambda row: [dense()(row), dense()(row)])
    ),
    "SimpleRNN.*use LSTM or GRU": lambda: sequence(recurrent(layers.SimpleRNN)),
    "RandomFlip.*leave it out": lambda: compiled(layers.RandomFlip(), shape=(2, 2, 1)),
    "alpha_constraint=NonNeg": lambda: compiled(layers.PReLU(alpha_constraint="non_neg")),
    "TimeDistributed.*around Flatten with a mask": lambda: functional(
        lambda row: layers.TimeDistributed(layers.Flatten())(masked(row))
    ),
    "TimeDistributed.*needs its input's sizes": lambda: compiled(
        layers.TimeDistributed(layers.Flatten()), shape=(None, 2, 2)
    ),
    "Attention.*only on sequences": lambda: functional(lambda row: layers.Attention()([row, row])),
    "output_padding": lambda: sequence(layers.Conv1DTranspose(1, 2, 2, output_padding=1)),
    "channels_first.*with a mask": lambda: functional(
        lambda row: layers.GlobalAveragePooling1D("channels_first")(masked(row))
    ),
    "optimizer Lion": lambda: with_optimizer("lion"),
    "amsgrad=True": lambda: with_optimizer(optimizers.Adam(amsgrad=True)),
    "centered=True": lambda: with_optimizer(optimizers.RMSprop(centered=True)),
    "already taken 7 steps": stepped,
    "PolynomialDecay: power=2": lambda: with_optimizer(
        optimizers.SGD(optimizers.schedules.PolynomialDecay(0.1, 5, power=2))
    ),
    "learning_rate <lambda>": lambda: with_optimizer(optimizers.SGD(lambda: 0.1)),
    "loss hinge": lambda: compiled(dense(), loss="hinge"),
    "loss mean_squared_error": lambda: compiled(dense(), loss=mean_squared_error),
    "ignore_class=0": lambda: compiled(
        dense(2), loss=losses.SparseCategoricalCrossentropy(True, ignore_class=0)
    ),
    "class_id=0": lambda: binary(metrics=[metrics.Recall(class_id=0)]),
    "reshape follows": lambda: compiled(
        dense(4, activation="softmax"), layers.Reshape((2, 2)), loss="categorical_crossentropy"
    ),
    r"comes to [\d,]+ layers": lambda: compiled(
        layers.TimeDistributed(layers.Flatten()), shape=(2000, 1, 1)
    ),
    "reduction='sum'": lambda: compiled(dense(), loss=losses.MeanSquaredError("sum")),
    "an alpha for each class": lambda: compiled(
        dense(2, activation="softmax"), loss=losses.CategoricalFocalCrossentropy([0.2, 0.8])
    ),
    "loss_weights: has 2 entries": lambda: compiled(dense(), loss_weights=[2.0, 1.0]),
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
    "callback LambdaCallback": {"callbacks": [callbacks.LambdaCallback()]},
    "histogram_freq=1": {"callbacks": [callbacks.TensorBoard(histogram_freq=1)]},
    "cannot see ReduceLROnPlateau": {
        "callbacks": [callbacks.LearningRateScheduler(abs), callbacks.ReduceLROnPlateau("loss")]
    },
    "baseline=0.5": {"callbacks": [callbacks.EarlyStopping("loss", baseline=0.5)]},
    "baseline=0 ": {"callbacks": [callbacks.EarlyStopping("loss", baseline=0)]},
    "class_weight: needs one class.*has no class": {"class_weight": {0: 2.0}},
    r"shape \(8, 3\), but lockstep takes one weight for each row": {"sample_weight": numbers(8, 3)},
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
        lockstep.fit(model, "sales.csv", shape=[4])
    assert not Path(".lockstep").exists()


@pytest.mark.parametrize("message", ARGUMENTS)
def test_an_argument_is_refused(message):
    with pytest.raises(lockstep.BadInputError, match=message):
        lockstep.fit(compiled(dense()), numbers(8, 4), numbers(8), **ARGUMENTS[message])


def test_a_model_must_be_compiled():
    with pytest.raises(lockstep.BadInputError, match="is not compiled"):
        lockstep.fit(keras.Sequential([keras.Input((4,)), dense()]), numbers(8, 4), numbers(8))


def test_a_list_is_refused_where_a_dict_of_inputs_leaves_its_order_in_doubt():
    size, age = keras.Input((1,), name="size"), keras.Input((1,), name="age")
    model = keras.Model({"size": size, "age": age}, dense()(size - age))
    model.compile("sgd", "mse")
    with pytest.raises(lockstep.BadInputError, match=r"data: is a list.*\['size', 'age'\]"):
        lockstep.fit(model, [numbers(8), numbers(8)], numbers(8))


def test_fractions_are_refused_where_keras_would_cut_them_off():
    declared = keras.Sequential([keras.Input((4,), dtype="int32"), dense()])
    declared.compile("sgd", "mse")
    for model in (declared, functional(lambda row: dense()(ops.cast(row, "int32")))):
        with pytest.raises(lockstep.BadInputError, match=r"data: has fractions.*as integers"):
            lockstep.fit(model, numbers(8, 4), numbers(8))


def test_generators_and_datasets_are_refused():
    x, y = numbers(8, 4), numbers(8)
    for batches in (((x, y) for _ in range(2)), keras.utils.PyDataset()):
        with pytest.raises(lockstep.UnsupportedError, match=r"^data: .*Dataset or a generator"):
            lockstep.fit(compiled(dense()), batches)
        with pytest.raises(lockstep.UnsupportedError, match=r"^validation: .*a generator"):
            lockstep.fit(compiled(dense()), x, y, validation_data=batches)
