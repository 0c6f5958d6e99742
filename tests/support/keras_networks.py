"""Small functional models that use, between them, all that a Keras model can bring to a job."""

import dataclasses

import keras
import numpy as np
from keras import layers, losses, ops, optimizers
from keras.src.applications.convnext import LayerScale
from keras.src.applications.inception_resnet_v2 import CustomScaleLayer
from python_cases import numbers

ROWS = 32


@dataclasses.dataclass
class Case:
    model: keras.Model
    x: object
    y: object
    # For Keras's fit and for lockstep's alike.
    keys: dict = dataclasses.field(default_factory=dict)


def classes(count, *shape):
    return np.arange(ROWS * np.prod(shape, dtype=int)).reshape(ROWS, *shape) * 7 % 11 % count


def shares(*shape):
    weights = np.exp(numbers(ROWS, *shape, seed=5))
    return weights / weights.sum(axis=-1, keepdims=True)


def padded_ids(steps, seed=0):
    """Ids below 9, with zeros at the start, in the middle and at the end."""
    random = np.random.default_rng(seed)
    ids = random.integers(1, 9, (ROWS, steps)) * (random.random((ROWS, steps)) < 0.65)
    ids[np.arange(ROWS), np.arange(ROWS) % steps] = 3
    return ids


def joined(*parts):
    return layers.Concatenate()([layers.Flatten()(each) for each in parts])


def images():
    picture = keras.Input((6, 7, 4))
    x = layers.Rescaling(0.5, 0.1)(picture)
    x = layers.ZeroPadding2D(((1, 0), (2, 1)))(x)
    x = layers.Conv2D(4, 2, dilation_rate=2, groups=2, use_bias=False)(x)
    x = layers.ReLU(1.5, 0.1, 0.2)(layers.BatchNormalization(momentum=0.9)(x))
    wide = layers.DepthwiseConv2D(
        (2, 3), padding="same", depth_multiplier=2, depthwise_regularizer="l2", activation="tanh"
    )(x)
    x = layers.Add()([x, layers.SeparableConv2D(4, 2, padding="same")(wide)])
    x = layers.SpatialDropout2D(0.0)(layers.GroupNormalization(2)(x))
    small = layers.AveragePooling2D(2, padding="same")(layers.Cropping2D(((0, 1), (1, 2)))(x))
    large = layers.Conv2DTranspose(2, 3, strides=2, padding="same", activation="selu")(small)
    blended = layers.UpSampling2D((2, 1), interpolation="bilinear")(small)
    x = joined(
        layers.MaxPooling2D(2)(large),
        layers.Permute((2, 1, 3))(blended),
        layers.GlobalMaxPooling2D(keepdims=True)(layers.UpSampling2D()(small)),
        layers.GlobalAveragePooling2D()(layers.BatchNormalization(axis=1, scale=False)(x)),
    )
    model = keras.Model(picture, layers.Dense(3, "softmax")(x))
    rate = optimizers.schedules.PolynomialDecay(0.02, 15, 0.002)
    model.compile(
        optimizers.SGD(rate, momentum=0.5, nesterov=True, clipnorm=0.7),
        losses.CategoricalCrossentropy(label_smoothing=0.1),
        metrics=["accuracy"],
    )
    return Case(model, numbers(ROWS, 6, 7, 4), np.eye(3)[classes(3)])


def series():
    steps, extra = keras.Input((8, 2), name="steps"), keras.Input((3,), name="extra")
    values, others = numbers(ROWS, 8, 2), numbers(ROWS, 3, seed=1) * [1, 5, 20] + [0, 3, -50]
    adapted = layers.Normalization()
    adapted.adapt(others)
    repeated = layers.RepeatVector(8)(adapted(extra))
    x = layers.Concatenate()([steps, repeated])
    x = layers.Conv1D(4, 2, padding="causal", dilation_rate=2, activation="mish")(x)
    x = layers.RMSNormalization()(layers.SpatialDropout1D(0.0)(x))
    x = layers.DepthwiseConv1D(3, strides=2, padding="same")(layers.ZeroPadding1D((2, 0))(x))
    x = layers.SeparableConv1D(3, 2, pointwise_regularizer="l1")(layers.UpSampling1D(2)(x))
    x = layers.Conv1DTranspose(3, 3, strides=2)(layers.AveragePooling1D(3)(x))
    x = layers.LayerNormalization(axis=(1, 2))(layers.Cropping1D((1, 0))(x))
    x = joined(layers.MaxPooling1D(2)(x), layers.GlobalMaxPooling1D()(x))
    x = layers.Dropout(0.0)(layers.Reshape((12,))(x))
    outputs = {
        "count": layers.Dense(1, "exponential")(x * 0.2),
        "direction": layers.UnitNormalization()(layers.Dense(3)(x)),
        "level": layers.Normalization(mean=2.0, variance=4.0, invert=True)(layers.Dense(2)(x)),
    }
    model = keras.Model([steps, extra], outputs)
    optimizer = optimizers.AdamW(0.003, weight_decay=0.5, epsilon=1e-3, global_clipnorm=1.0)
    optimizer.exclude_from_weight_decay([model.trainable_weights[0]], ["bias", "gam+a"])
    model.compile(
        optimizer,
        {"count": "poisson", "direction": "cosine_similarity", "level": losses.Huber(0.5)},
        loss_weights={"count": 0.5, "direction": 2.0, "level": 1.0},
        metrics={"level": ["mae"]},
    )
    y = {"count": classes(5) * 1.0, "direction": values[:, :3, 0], "level": values[:, -1]}
    weights = {name: np.abs(numbers(ROWS, seed=i)) for i, name in enumerate(y)}
    return Case(model, {"steps": values, "extra": others}, y, {"sample_weight": weights})


def towers():
    left, right = keras.Input((4,), name="left"), keras.Input((4,), name="right")
    frozen = keras.Sequential([layers.Dense(4, "softsign"), layers.BatchNormalization()])
    row = keras.Input((4,))
    hidden = layers.Dense(5, kernel_regularizer="l2", use_bias=False)(frozen(row))
    tower = keras.Model(row, layers.BatchNormalization(momentum=0.7)(hidden))
    frozen.layers[1].moving_mean.assign([0.3, -0.2, 0.1, 0])
    frozen.trainable = False
    a, b = tower(left), tower(right)
    merges = ("Subtract", "Multiply", "Average", "Maximum", "Minimum")
    x = joined(*(getattr(layers, name)()([a, b]) for name in merges))
    functions = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "relu6", "hard_sigmoid")
    x = layers.Dense(3)(x)
    x = joined(*(layers.Activation(name)(x * 3) for name in (*functions, "hard_silu", "linear")))
    heads = [layers.Dense(3, "softmax")(x) for _ in range(2)]
    alike = layers.Dense(1, name="alike")(layers.Dot(1, normalize=True)([a, b]))
    outputs = [
        alike,
        layers.Average(name="kind")(heads),
        layers.Dense(2, "sigmoid", name="tags")(x),
        layers.Dense(3, name="rare")(x),
    ]
    model = keras.Model([left, right], outputs)
    model.compile(
        optimizers.Adagrad(0.02, initial_accumulator_value=0.2, clipvalue=0.3),
        [
            losses.BinaryCrossentropy(from_logits=True, label_smoothing=0.2),
            "sparse_categorical_crossentropy",
            losses.BinaryFocalCrossentropy(True, 0.3, 1.5),
            losses.CategoricalFocalCrossentropy(0.4, 2.5, from_logits=True),
        ],
        loss_weights=[1.0, 0.5, 2.0, 1.5],
        metrics=[[], ["accuracy"], ["binary_accuracy"], []],
    )
    x = [numbers(ROWS, 4), numbers(ROWS, 4, seed=1)]
    y = [classes(2), classes(3), classes(2, 2), np.eye(3)[classes(3)[::-1]]]
    return Case(model, x, y, {"sample_weight": np.linspace(0.5, 1.5, ROWS)})


def operations():
    grid = keras.Input((3, 4))
    x = layers.Dense(4, "tanh")(grid)
    first, second = ops.split(x, 2, axis=-1)
    positive = ops.exp(first) + 0.5
    parts = [
        ops.log(positive) / ops.sqrt(positive) - (-second) ** 2,
        ops.power(positive, second) * np.array([0.5, -1], np.float32),
        ops.where(first > second, ops.sin(first), ops.cos(second)),
        ops.maximum(first, 0.1) + ops.minimum(ops.square(second), abs(first)),
        ops.erf(x[:, ::-1, 1]) * ops.cast(ops.equal(grid[..., 0], 0), "float32"),
        ops.softmax(x @ ops.transpose(x, (0, 2, 1)), axis=1),
        layers.Softmax(axis=1)(x),
        ops.matmul(x[:, 1], numbers(4, 2)),
        ops.stack([ops.sum(x, axis=(1, 2)), ops.std(x[:, -1], axis=-1)], axis=1),
        ops.mean(x, axis=1, keepdims=True) - ops.max(x, axis=2)[:, :, None],
        ops.min(ops.reshape(x, (-1, 2, 6)), axis=-1),
        ops.gelu(ops.clip(ops.concatenate([first, second], axis=1), -0.5, 0.8)),
        layers.Dot((2, 1))([x, ops.swapaxes(x, 1, 2)]),
    ]
    x = joined(*parts) * 0.3
    outputs = {"soft": layers.Dense(3, "softmax")(x), "share": layers.Dense(1, "sigmoid")(x)}
    model = keras.Model(grid, outputs)
    model.compile(
        optimizers.RMSprop(0.002, momentum=0.3, use_ema=True, ema_momentum=0.8),
        {"soft": "categorical_crossentropy", "share": "binary_crossentropy"},
    )
    rows = numbers(ROWS, 3, 4) * (classes(3, 3, 4) > 0)
    return Case(model, rows, {"soft": shares(3), "share": shares(2)[:, 0]})


def masks():
    words, notes = keras.Input((6,), dtype="int32"), keras.Input((5, 3))
    x = layers.Embedding(9, 4, "glorot_uniform", mask_zero=True)(words)
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(layers.BatchNormalization()(x))
    other = layers.GRU(4, return_sequences=True)(layers.Masking(-1.0)(notes))
    both = layers.Concatenate(axis=1)([x, other])
    product = layers.Multiply()([x, layers.Dense(4)(x)])
    pooled = [
        layers.GlobalAveragePooling1D()(both),
        layers.LSTM(2)(product),
        layers.Bidirectional(layers.GRU(1))(other),
        layers.GlobalMaxPooling1D()(x),
    ]
    model = keras.Model([words, notes], layers.Dense(1)(joined(*pooled)))
    model.compile(
        optimizers.Adam(0.01, epsilon=1e-4, use_ema=True, ema_overwrite_frequency=6), "mae"
    )
    padded = np.where(padded_ids(5, seed=1)[..., None] > 0, numbers(ROWS, 5, 3), -1)
    return Case(model, [padded_ids(6), padded], numbers(ROWS, seed=2))


def attention():
    """Keras takes the masks off the inputs of attention, so the second block has none."""
    words, memory = keras.Input((6,), dtype="int32"), keras.Input((4,), dtype="int32")
    embedding = layers.Embedding(9, 4, "glorot_uniform", mask_zero=True)
    x, known = embedding(words), embedding(memory)
    for causal in (True, False):
        attended = layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=causal)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
    cross = layers.MultiHeadAttention(1, 2, 3, output_shape=2, use_bias=False)
    allowed = ops.less(ops.expand_dims(memory, 1), 8)
    keys = layers.Dense(3)(known)
    y, _ = cross(x, known, keys, attention_mask=allowed, return_attention_scores=True)
    pooled = [layers.GlobalAveragePooling1D()(each) for each in (x, y)]
    model = keras.Model([words, memory], layers.Dense(2)(joined(*pooled)))
    model.compile(optimizers.Adadelta(2.0, weight_decay=0.01), "mse")
    return Case(model, [padded_ids(6), padded_ids(4, seed=1)], numbers(ROWS, 2))


def plain_attention():
    words, memory = keras.Input((5,), dtype="int32"), keras.Input((4,), dtype="int32")
    embedding = layers.Embedding(9, 3, "he_normal", mask_zero=True)
    x, known = embedding(words), embedding(memory)
    x = layers.Attention(use_scale=True)([x, x], use_causal_mask=True)
    additive = layers.AdditiveAttention()
    y, scores = additive([x, known, layers.Dense(3)(known)], return_attention_scores=True)
    z = layers.Attention(True, "concat")([known, additive([y, y])])
    pooled = [layers.GlobalAveragePooling1D()(each) for each in (y, z, scores * 1.0)]
    model = keras.Model([words, memory], layers.Dense(1)(joined(*pooled, z * 1.0)))
    model.compile(optimizers.SGD(0.1), "mse")
    return Case(model, [padded_ids(5), padded_ids(4, seed=1)], numbers(ROWS))


def frames():
    clip, each = keras.Input((2, 4, 3, 1)), layers.TimeDistributed
    x = each(layers.Conv2D(2, 2, kernel_regularizer="l2"))(clip)
    x = each(layers.BatchNormalization(momentum=0.8))(x)
    x = each(layers.PReLU("he_normal", "l2", shared_axes=[2]))(x)
    x = each(keras.Sequential([layers.MaxPooling2D((2, 1)), layers.Flatten()]))(x)
    x = each(layers.LayerNormalization(axis=1))(x)
    x = layers.RepeatVector(3)(layers.PReLU()(layers.GRU(3)(x)))
    head = keras.Sequential([layers.Dense(3, "tanh"), layers.Dense(3), layers.Softmax(axis=1)])
    model = keras.Model(clip, each(head)(x))
    model.compile(optimizers.SGD(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"])
    return Case(model, numbers(ROWS, 2, 4, 3, 1), classes(3, 3))


def directions():
    """So low a rate of dropout drops nothing."""
    words, rare = keras.Input((5,), dtype="int32"), {"dropout": 1e-12}
    x = layers.Embedding(9, 2, "he_normal", mask_zero=True)(words)
    x = layers.Bidirectional(layers.LSTM(1, return_sequences=True, **rare))(x)
    x = layers.TimeDistributed(layers.Dense(2))(x)
    summed = layers.Bidirectional(layers.GRU(2, return_sequences=True), "sum")(x)
    backward = layers.GRU(2, go_backwards=True, return_sequences=True, **rare)(summed)
    parts = [summed * 1.0, backward * 1.0, layers.GlobalAveragePooling1D()(backward)]
    parts += [layers.Bidirectional(layers.GRU(1), mode)(x) for mode in ("ave", "mul")]
    model = keras.Model(words, layers.Dense(1)(joined(*parts)))
    model.compile(optimizers.SGD(0.1), "mse")
    return Case(model, padded_ids(5), numbers(ROWS))


def layouts():
    picture, ids = keras.Input((2, 4, 5)), keras.Input((3,), dtype="int32")
    first = {"data_format": "channels_first"}
    x = layers.MaxPooling2D((1, 2), **first)(layers.Conv2D(3, 2, **first)(picture))
    scaled = LayerScale(0.5, 2)(layers.Dropout(1e-12, (None, 1, None, 1))(x))
    x = CustomScaleLayer(0.2)([x, ops.tanh(scaled)])
    parts = [
        layers.Flatten(**first)(x),
        layers.GlobalAveragePooling1D(**first)(x[:, 0]),
        layers.CategoryEncoding(9, "one_hot")(ids[:, :1]),
        *(layers.CategoryEncoding(9, mode)(ids) for mode in ("one_hot", "multi_hot", "count")),
    ]
    model = keras.Model([picture, ids], layers.Dense(1)(joined(*parts)))
    model.compile(optimizers.SGD(0.02), "mse")
    return Case(model, [numbers(ROWS, 2, 4, 5), padded_ids(3)], numbers(ROWS))


def tagging(metrics=None):
    words = keras.Input((6,), dtype="int32")
    x = layers.Embedding(9, 4, "glorot_uniform", mask_zero=True)(words)
    x = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    heads = {
        "word": layers.TimeDistributed(layers.Dense(3, "softmax"), name="word")(x),
        "kind": layers.Dense(3, "softmax", name="kind")(x),
        "stress": layers.Dense(1, "sigmoid", name="stress")(x),
        "pitch": layers.Dense(2, name="pitch")(x),
    }
    model = keras.Model(words, heads)
    ignoring = losses.SparseCategoricalCrossentropy(ignore_class=-1)
    chosen = ["sparse_categorical_crossentropy", ignoring, "binary_crossentropy", "mse"]
    model.compile(
        optimizers.SGD(0.2),
        dict(zip(heads, chosen, strict=True)),
        metrics=metrics,
    )
    ids = padded_ids(6)
    y = [ids % 3, ids % 4 - 1, ids[..., None] % 2, numbers(ROWS, 6, 2)]
    return Case(model, ids, dict(zip(heads, y, strict=True)))


def weighted_tagging():
    chain = [layers.Embedding(9, 4, "glorot_uniform", mask_zero=True), layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((6,), dtype="int32"), *chain])
    model.compile(optimizers.SGD(0.5), "sparse_categorical_crossentropy")
    return Case(
        model, padded_ids(6), padded_ids(6) % 3, {"sample_weight": np.linspace([0], [2], ROWS)}
    )


def autoencoder():
    picture = keras.Input((4, 4, 1))
    x = layers.Conv2D(2, 2, strides=2, activation="tanh")(layers.Rescaling(2.0)(picture))
    model = keras.Model(picture, layers.Conv2DTranspose(1, 2, 2, activation="sigmoid")(x))
    model.compile(optimizers.SGD(0.5), "binary_crossentropy", loss_weights=[0.5])
    x = shares(4, 4)[..., None]
    return Case(model, x, x)


def denoiser():
    case = autoencoder()
    case.model.compile(optimizers.SGD(0.5), "mse")
    return Case(case.model, case.x + numbers(*case.x.shape) / 10, case.x)


CASES = [images, series, towers, operations, masks, attention, autoencoder, denoiser]
CASES += [tagging, weighted_tagging]
# These have layers that a job lacks, and gets several others for.
CASES += [plain_attention, frames, directions, layouts]


def make(case):
    keras.utils.set_random_seed(1)
    return case()
