"""A valid graph for each op that a model file may hold, and nodes that each break one rule."""

from stored_graphs import X, op, weight

MATRIX = op.reshape(X, 6, 10)
CUBE = op.reshape(X, 3, 4, 5)
IMAGE = op.reshape(X, 5, 6, 2)
VECTOR = op.slice(X, 0, 7, 10, 1)
SCALAR = op.reshape(op.slice(X, 0, 3, 1, 1))
POSITIVE = op.add(op.abs(X), op.constant(0.5))
WIDE = op.mul(X, op.constant(8.0))
HALF = op.constant(0.5)
ZERO = op.constant(0.0)
SHARED = weight(10, 10)
KERNEL = weight(3, 2, 2, 4)
CELL = weight(2 + 1 + 1, 4)
# Thirty steps, each kept by chance, and four of which some rows keep all and some none.
STEPS = op.reshape(X, 30, 2)
MASKS = {
    "at random": (STEPS, op.relu(op.slice(X, 0, 1, 30, 2)), 30),
    "by whole rows": (op.slice(STEPS, 0, 0, 4, 1), op.broadcast(op.less(SCALAR, ZERO), 4), 4),
}
# Of MATRIX's six steps, a row has 0, 2, 4 or 6.
LENGTHS = op.mul(op.reduce_sum(op.less(op.slice(X, 0, 0, 3, 1), ZERO), 0, 1), op.constant(2.0))
TOKENS = op.pack_tokens(MATRIX, LENGTHS)


def unpacked(tokens):
    return op.add(op.unpack_tokens(tokens), SCALAR)


def gelu(x, factor):
    return op.mul(x, op.fma(op.erf(op.mul(x, op.constant(factor))), HALF, HALF))


def elu(x, limit):
    dip = op.sub(op.flush_tiny(op.exp(op.min(x, op.constant(limit)))), op.constant(1.0))
    return op.select(op.less(ZERO, x), x, op.mul(op.constant(0.7), dip))


def gru(x, sequences):
    return op.gru(x, weight(10, 12), weight(4, 12), weight(2, 12), sequences)


# The window, the strides, the padding, and the output.
GEOMETRIES = {
    "valid": (3, 2, 1, 1, 0, 0, 3, 5),
    "padded unevenly": (3, 2, 2, 1, 2, 0, 4, 6),
    "leaving much of the image out": (3, 2, 1, 2, 0, 1, 2, 1),
    "with gaps between windows": (3, 2, 4, 5, 1, 1, 2, 2),
}
# For a convolution, the dilation follows.
CONVOLUTIONS = {name: (*geometry, 1, 1) for name, geometry in GEOMETRIES.items()} | {
    "dilated": (3, 2, 1, 1, 0, 0, 1, 3, 2, 3),
    "dilated, strided and padded": (3, 2, 2, 1, 3, 4, 3, 6, 2, 4),
    "with a pixel left over": (3, 2, 2, 3, 0, 0, 2, 2, 1, 1),
}
# Each has IMAGE's two channels and four filters.
KERNELS = {"": KERNEL, " in two groups": weight(3, 2, 1, 4)}


def transposed(geometry, kernel=KERNEL, images=(5, 6, 2)):
    places = geometry[6:8]
    x = op.mul(op.slice(X, 0, 0, 4, 1), weight(*places, 4))
    return op.transposed_convolution(x, kernel, *geometry, *images)


WHOLE_IMAGE = {
    "of the whole image": (5, 6, 1, 1, 0, 0, 1, 1),
    "as large as the image, but shifted": (5, 6, 1, 1, 1, 0, 1, 1),
    "larger than the image": (7, 9, 1, 1, 1, 2, 2, 2),
}

# Each is a value and its shape. A name's first word is the op that it is there for.
VALID = {
    **{
        name: (getattr(op, name)(WIDE), 60)
        for name in ("identity", "abs", "erf", "softplus", "sin", "cos", "relu", "tanh", "sigmoid")
    },
    "exp": (op.exp(X), 60),
    "sqrt": (op.sqrt(POSITIVE), 60),
    "log": (op.log(POSITIVE), 60),
    "leaky_relu": (op.leaky_relu(X, 0.3), 60),
    "leaky_relu of a product, steeply": (op.leaky_relu(op.matmul(VECTOR, SHARED, 0), 3.0), 10),
    "leaky_relu with a negative slope": (op.leaky_relu(op.matmul(VECTOR, SHARED, 0), -2.0), 10),
    "flush_tiny": (op.mul(op.flush_tiny(op.mul(X, op.constant(1e-30))), op.constant(1e30)), 60),
    # Rows meet rows of another rank, on either side.
    "add": (op.add(MATRIX, VECTOR), 6, 10),
    "sub": (op.sub(SCALAR, CUBE), 3, 4, 5),
    "mul": (op.mul(VECTOR, weight(9, 1, 1)), 9, 1, 10),
    "div": (op.div(weight(2, 1), POSITIVE), 2, 60),
    "pow": (op.pow(POSITIVE, SCALAR), 60),
    "pow of negative numbers": (op.pow(X, op.constant(3.0)), 60),
    "fma": (op.fma(VECTOR, SCALAR, MATRIX), 6, 10),
    "max": (op.max(MATRIX, VECTOR), 6, 10),
    "min": (op.min(weight(10), MATRIX), 6, 10),
    "less": (op.less(VECTOR, MATRIX), 6, 10),
    "equal": (op.equal(MATRIX, VECTOR), 6, 10),
    "select": (op.select(MATRIX, VECTOR, SCALAR), 6, 10),
    "select by a mask without rows": (op.select(op.relu(weight(4, 10)), HALF, VECTOR), 4, 10),
    "constant": (op.add(X, op.constant(-2.5)), 60),
    "range": (op.mul(X, op.range(60)), 60),
    "pad": (op.pad(CUBE, 1, 2, 1), 3, 7, 5),
    "pad at the end": (op.pad(MATRIX, 1, 0, 3), 6, 13),
    "broadcast": (op.broadcast(op.reshape(VECTOR, 10, 1), 2, 10, 3), 2, 10, 3),
    "broadcast_to_rows": (op.concat(op.broadcast_to_rows(weight(10), 2, 10), MATRIX, 0), 8, 10),
    "broadcast_to_rows of a scalar": (op.mul(op.broadcast_to_rows(weight()), X), 60),
    "reshape": (op.softmax(op.reshape(CUBE, 1, 10, 1, 6)), 1, 10, 1, 6),
    "reshape by axes of size 1": (op.reshape(op.reshape(MATRIX, 1, 6, 1, 10), 6, 1, 10), 6, 1, 10),
    "transpose": (op.transpose(CUBE, 1, 2, 0), 4, 5, 3),
    "slice": (op.slice(MATRIX, 1, 1, 3, 4), 6, 3),
    "slice backwards to the start": (op.slice(CUBE, 2, 4, 3, -2), 3, 4, 3),
    "slice backwards": (op.slice(MATRIX, 0, 5, 2, -3), 2, 10),
    "slice of one, with a huge step": (op.slice(MATRIX, 0, 2, 1, -(2**31)), 1, 10),
    "concat": (op.concat(CUBE, op.slice(CUBE, 1, 1, 2, 1), CUBE, 1), 3, 10, 5),
    **{
        f"reduce_{kind} over {name}": (getattr(op, f"reduce_{kind}")(CUBE, *axes), *shape)
        for kind in ("sum", "norm", "max")
        for name, axes, shape in [("two axes", (0, 2), (1, 1, 5)), ("none", (1, 1), (3, 4, 5))]
    },
    "normalize": (op.normalize(MATRIX, 0.1), 6, 10),
    "softmax": (op.softmax(CUBE), 3, 4, 5),
    "matmul": (op.matmul(CUBE, weight(5, 2), 0), 3, 4, 2),
    "matmul by a matrix and its transpose": (
        op.matmul(op.matmul(VECTOR, SHARED, 0), SHARED, 1),
        10,
    ),
    "batch_matmul": (op.batch_matmul(CUBE, op.reshape(X, 3, 5, 4), 0, 0), 3, 4, 4),
    "batch_matmul with the left transposed": (op.batch_matmul(MATRIX, MATRIX, 1, 0), 10, 10),
    "batch_matmul with the right transposed": (op.batch_matmul(CUBE, CUBE, 0, 1), 3, 4, 4),
    "gather of fractions, and outside the table": (op.gather(weight(7, 2), WIDE), 60, 2),
    "gather of infinities and NaN": (op.gather(weight(7, 2), op.div(X, op.relu(X))), 60, 2),
    **{
        f"convolution {name}{groups}": (op.convolution(IMAGE, kernel, *g), *g[6:8], 4)
        for name, g in CONVOLUTIONS.items()
        for groups, kernel in KERNELS.items()
    },
    **{
        f"transposed_convolution {name}{groups}": (transposed(g, kernel), 5, 6, 2)
        for name, g in CONVOLUTIONS.items()
        for groups, kernel in KERNELS.items()
    },
    **{
        f"transposed_convolution {name}, with a bias": (op.add(transposed(g), weight(2)), 5, 6, 2)
        for name, g in CONVOLUTIONS.items()
    },
    **{
        f"{pool} {name}": (getattr(op, pool)(IMAGE, *geometry), *geometry[6:], 2)
        for pool in ("max_pool", "average_pool")
        for name, geometry in (GEOMETRIES | WHOLE_IMAGE).items()
    },
    "lstm": (op.lstm(MATRIX, weight(10 + 4 + 1, 16), 0), 4),
    "lstm with sequences": (op.lstm(MATRIX, weight(10 + 4 + 1, 16), 1), 6, 4),
    "lstm twice, with one unit": (
        op.add(op.lstm(op.reshape(X, 30, 2), CELL, 0), op.lstm(op.reshape(VECTOR, 5, 2), CELL, 1)),
        *(5, 1),
    ),
    "gru": (gru(MATRIX, 0), 4),
    "gru with sequences": (gru(MATRIX, 1), 6, 4),
    **{
        f"masked_{cell} {name}, sequences {sequences}": (
            op.add(getattr(op, f"masked_{cell}")(x, *weights, mask, sequences), SCALAR),
            *((steps, 3) if sequences else (3,)),
        )
        for cell, weights in {
            "lstm": [weight(2 + 3 + 1, 12)],
            "gru": [weight(2, 9), weight(3, 9), weight(2, 9)],
        }.items()
        for name, (x, mask, steps) in MASKS.items()
        for sequences in (0, 1)
    },
    "pack_tokens": (unpacked(TOKENS), 6, 10),
    "pack_tokens of more than there are": (
        unpacked(op.pack_tokens(CUBE, LENGTHS)),
        *(3, 4, 5),
    ),
    "unpack_tokens after a layer": (
        unpacked(op.normalize(op.add(op.matmul(TOKENS, SHARED, 0), weight(10)), 0.1)),
        *(6, 10),
    ),
    "self_attention": (
        unpacked(op.self_attention(op.matmul(TOKENS, weight(10, 12), 0), 2, 0.5)),
        *(6, 4),
    ),
    "matmul by an expression of weights": (
        op.matmul(
            MATRIX,
            op.concat(
                op.softmax(op.batch_matmul(SHARED, op.normalize(SHARED, 0.1), 0, 1)),
                op.reduce_max(op.transpose(op.slice(weight(5, 10), 0, 4, 2, -2), 1, 0), 1, 2),
                1,
            ),
            0,
        ),
        *(6, 11),
    ),
    # The export writes some groups of nodes as one operator. The others only look like those.
    **{
        f"convolution with a bias of {shape}": (
            op.add(op.convolution(IMAGE, KERNEL, *CONVOLUTIONS["valid"]), weight(*shape)),
            *(3, 5, 4),
        )
        for shape in [(4,), (5, 4)]
    },
    **{
        f"normalize with a scale {name}": (
            op.add(op.mul(op.normalize(MATRIX, 0.1), scale), weight(10)),
            *(6, 10),
        )
        for name, scale in {"of weights": weight(10), "with rows": VECTOR}.items()
    },
    "erf in a gelu": (gelu(X, 0.5**0.5), 60),
    "erf in what is no gelu": (gelu(X, 0.5), 60),
    "select in an elu": (elu(X, 0.0), 60),
    "select in what is no elu": (elu(X, -1.0), 60),
}

HUGE = op.broadcast(SCALAR, 2**14, 2**14)
SEVEN_AXES = op.broadcast(SCALAR, *[2] * 7)
NO_IMAGES = "windows that all touch them"

# Each is a value, and what the refusal must say.
INVALID = {
    "too few inputs": (op.add(X), "needs 2 inputs"),
    "too many inputs": (op.constant(X), "needs 0 inputs"),
    "nothing to join": (op.concat(0), "needs inputs"),
    "too few integers": (op.slice(X, 0, 1), "needs 4 integers"),
    "too many integers": (op.relu(X, 1), "needs 0 integers"),
    "a matrix with rows": (op.matmul(X, MATRIX, 0), "input 1 to be without rows"),
    "ids without rows": (op.gather(SHARED, HALF), "input 1 to have rows"),
    "rows twice": (op.broadcast_to_rows(X, 60), "input 0 to be without rows"),
    "too many axes": (op.reshape(X, 60, *[1] * 32), "over 32 axes"),
    "too many elements": (op.broadcast(SCALAR, 2**14, 2**14, 2), "limit of 268435456 values"),
    "sizes that overflow": (op.broadcast(SCALAR, *[2**31 - 1] * 4), "limit of 268435456 values"),
    "too many elements together": (op.concat(HUGE, HUGE, 0), "limit of 268435456 values"),
    "a size of 0": (op.broadcast(SCALAR, 0), "of the shape [0]"),
    "operands that differ": (op.add(X, VECTOR), "broadcast to [60]"),
    "a broadcast to fewer axes": (op.broadcast(MATRIX, 10), "broadcast to [10]"),
    "a broadcast over many axes": (
        op.add(SEVEN_AXES, weight(2, 1, 2, 1, 2, 1, 2)),
        "too many separate axes",
    ),
    "a reshape to fewer": (op.reshape(X, 59), "as many elements"),
    "a reshape to negative sizes": (op.reshape(X, -6, -10), "as many elements"),
    "an axis twice": (op.transpose(MATRIX, 0, 0), "each axis once"),
    "an axis left out": (op.transpose(MATRIX, 0), "each axis once"),
    "a transpose of many axes": (op.transpose(SEVEN_AXES, *range(6, -1, -1)), "fewer separate"),
    "a slice of no axis": (op.slice(X, 1, 0, 1, 1), "no axis 1"),
    "a slice of a negative axis": (op.slice(X, -1, 0, 1, 1), "no axis -1"),
    "a slice from outside": (op.slice(X, 0, 60, 2, -1), "inside its axis"),
    "a slice past the end": (op.slice(X, 0, 0, 31, 2), "inside its axis"),
    "a slice past the start": (op.slice(X, 0, 0, 2, -1), "inside its axis"),
    "a slice of nothing": (op.slice(X, 0, 5, 0, 1), "inside its axis"),
    "a slice without a step": (op.slice(X, 0, 0, 2, 0), "inside its axis"),
    "a join on no axis": (op.concat(SCALAR, SCALAR, 0), "no axis 0"),
    "a join of other shapes": (op.concat(MATRIX, SHARED, 1), "differ only on axis 1"),
    "a join of other ranks": (op.concat(MATRIX, VECTOR, 1), "differ only on axis 1"),
    "a join of rows and weights": (op.concat(MATRIX, SHARED, 0), "differ only on axis 0"),
    "a sum from a negative axis": (op.reduce_sum(X, -1, 1), "no axes from -1 to 1"),
    "a norm backwards": (op.reduce_norm(X, 1, 0), "no axes from 1 to 0"),
    "a maximum past the axes": (op.reduce_max(X, 0, 2), "no axes from 0 to 2"),
    "a scalar to normalize": (op.normalize(SCALAR), "needs an axis"),
    "a softmax of a scalar": (op.softmax(SCALAR), "needs an axis"),
    "a product of other sizes": (op.matmul(X, SHARED, 0), "a row for each position"),
    "a product of a scalar": (op.matmul(SCALAR, weight(1, 1), 0), "a row for each position"),
    "a product with a vector": (op.matmul(VECTOR, weight(10), 1), "a row for each position"),
    "products of vectors": (op.batch_matmul(X, X, 0, 1), "inner sizes agree"),
    "products of other sizes": (op.batch_matmul(CUBE, CUBE, 0, 0), "inner sizes agree"),
    "products of other ranks": (op.batch_matmul(IMAGE, MATRIX, 1, 0), "inner sizes agree"),
    "products of other numbers": (
        op.batch_matmul(CUBE, op.reshape(X, 2, 5, 6), 0, 0),
        "equal numbers",
    ),
    "products of rows and weights": (op.batch_matmul(MATRIX, SHARED, 0, 0), "equal numbers"),
    "a table of one axis": (op.gather(weight(5), X), "a table with two axes"),
    "windows on no image": (op.max_pool(MATRIX, 1, 1, 1, 1, 0, 0, 1, 1), NO_IMAGES),
    "a negative padding": (op.max_pool(IMAGE, 1, 1, 1, 1, -1, 0, 1, 1), NO_IMAGES),
    "a huge window": (op.max_pool(IMAGE, 2**31 - 1, 1, 1, 1, 0, 0, 1, 1), NO_IMAGES),
    "a stride of 0": (op.average_pool(IMAGE, 1, 1, 1, 0, 0, 0, 1, 1), NO_IMAGES),
    "a window before the image": (op.average_pool(IMAGE, 2, 2, 1, 1, 2, 0, 1, 1), NO_IMAGES),
    "a window after the image": (
        op.convolution(IMAGE, KERNEL, 3, 2, 1, 1, 0, 0, 1, 7, 1, 1),
        NO_IMAGES,
    ),
    "no windows": (op.max_pool(IMAGE, 1, 1, 1, 1, 0, 0, 0, 1), "of the shape [0, 1, 2]"),
    "a kernel of another size": (
        op.convolution(IMAGE, KERNEL, 2, 2, 1, 1, 0, 0, 1, 1, 1, 1),
        "a kernel that fits",
    ),
    "too much padding": (
        op.convolution(
            op.broadcast(SCALAR, 2**14, 2**14, 1), weight(2, 1, 1, 1), 2, 1, 1, 1, 1, 0, 1, 1, 1, 1
        ),
        "limit of 268435456 values",
    ),
    **{
        f"a dilation of {dilation}": (
            op.convolution(IMAGE, KERNEL, *GEOMETRIES["valid"], dilation, 1),
            NO_IMAGES,
        )
        for dilation in (0, 2**28)
    },
    **{
        f"a kernel of {shape}": (
            op.convolution(IMAGE, weight(*shape), *CONVOLUTIONS["valid"]),
            "a kernel that fits",
        )
        for shape in [(3, 2, 4, 4), (3, 2, 1, 3), (3, 2, 2), (3, 2, 2, 4, 1)]
    },
    **{
        f"a transposed convolution to {images}": (
            transposed(CONVOLUTIONS["valid"], images=images),
            message,
        )
        for images, message in {
            (2, 6, 2): NO_IMAGES,
            (5, -6, 2): NO_IMAGES,
            (5, 6, 0): "a kernel that fits",
            (5, 6, 3): "a kernel that fits",
            (5, 6, 6): "a kernel that fits",
            (2**14, 2**14, 2): "limit of 268435456 values",
        }.items()
    },
    "a transposed convolution of other pixels": (
        op.transposed_convolution(IMAGE, weight(3, 2, 2, 2), *CONVOLUTIONS["valid"], 5, 6, 2),
        "a pixel for each window",
    ),
    "tokens with several lengths": (op.pack_tokens(MATRIX, VECTOR), "one length for each row"),
    "unpacking rows": (op.unpack_tokens(MATRIX), "packed tokens"),
    "tokens beside rows": (op.add(TOKENS, VECTOR), "packed alike"),
    "attention on rows": (op.self_attention(X, 2, 0.5), "packed tokens"),
    "attention without three vectors": (op.self_attention(TOKENS, 1, 0.5), "three vectors"),
    "an empty range": (op.range(0), "a count from 1"),
    "a range that floats cannot hold": (op.range(2**24 + 1), "a count from 1"),
    "padding on no axis": (op.pad(X, 1, 1, 1), "no axis 1"),
    "padding below 0": (op.pad(X, 0, 2, -1), "paddings of at least 0"),
    "an lstm with another mask": (op.masked_lstm(STEPS, CELL, VECTOR, 0), "any mask that fit"),
    "a gru with another mask": (
        op.masked_gru(STEPS, weight(2, 3), weight(1, 3), weight(2, 3), STEPS, 0),
        "any mask that fit",
    ),
    "an lstm on no sequence": (op.lstm(CUBE, weight(4 + 1 + 1, 4), 0), "a sequence, and weights"),
    "an lstm of other inputs": (op.lstm(MATRIX, CELL, 0), "a sequence, and weights"),
    "an lstm without units": (op.lstm(MATRIX, weight(11, 3), 0), "a sequence, and weights"),
    "a gru on no sequence": (gru(op.reshape(X, 6, 10, 1), 0), "a sequence, and weights"),
    **{
        f"a gru with another {name}": (
            op.gru(MATRIX, *(weight(*shape) for shape in shapes), 0),
            "a sequence, and weights",
        )
        for name, shapes in {
            "kernel": [(9, 3), (1, 3), (2, 3)],
            "recurrent kernel": [(10, 3), (1, 4), (2, 3)],
            "bias": [(10, 3), (1, 3), (3,)],
        }.items()
    },
}
