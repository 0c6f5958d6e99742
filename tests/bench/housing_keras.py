"""The job `housing` as a Keras script: housing_keras.py DATA MODEL"""

import sys

import keras
import numpy as np
import pyarrow.csv

LABEL, CATEGORY = "median_house_value", "ocean_proximity"

keras.utils.set_random_seed(0)
table = pyarrow.csv.read_csv(sys.argv[1])
order = np.random.permutation(table.num_rows)
validation, training = np.split(order, [table.num_rows // 5])

names = [name for name in table.column_names if name not in (LABEL, CATEGORY)]
numbers = np.column_stack([table[name].to_numpy() for name in [*names, LABEL]])
scale = np.nanstd(numbers[training], axis=0)
numbers = np.nan_to_num((numbers - np.nanmean(numbers[training], axis=0)) / scale)
categories = keras.utils.to_categorical(np.unique(table[CATEGORY], return_inverse=True)[1])
x, y = np.hstack([numbers[:, :-1], categories]), numbers[:, -1]

hidden = [keras.layers.Dense(units, activation="leaky_relu") for units in (32, 16)]
model = keras.Sequential([*hidden, keras.layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.003), "huber", metrics=["mae"])
stopping = keras.callbacks.EarlyStopping("val_mae", patience=5, restore_best_weights=True)
errors = model.fit(
    x[training],
    y[training],
    validation_data=(x[validation], y[validation]),
    batch_size=256,
    epochs=100,
    callbacks=[stopping],
    verbose=0,
).history["val_mae"]
model.save(sys.argv[2])
print(f"{len(errors)} epochs, val_mae {min(errors) * scale[-1]:,.0f}")
