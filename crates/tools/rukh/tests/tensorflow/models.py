"""Trains Keras models on the GPU. From the same weights, each must follow the CPU's losses, and they must fall.

Usage: rukh run python models.py NAME...
"""

import sys

import numpy as np
import tensorflow as tf

layers = tf.keras.layers
random = np.random.RandomState(0)
LABELS = np.arange(64) % 4


def data(*shape):
    return (random.standard_normal((64, *shape)) + LABELS.reshape(-1, *[1] * len(shape))).astype(np.float32)


def convolutional():
    return [
        layers.Conv2D(8, 3, use_bias=False),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.MaxPooling2D(),
        layers.Conv2D(16, 3, activation="relu"),
    ]


def mobile():
    return [
        layers.Conv2D(8, 3, 2, "same"),
        layers.SeparableConv2D(8, 3, activation="swish"),
        layers.Conv2DTranspose(4, 3, 2),
        layers.AveragePooling2D(),
        layers.UpSampling2D(),
        layers.LayerNormalization(),
    ]


def recurrent():
    return [
        layers.Bidirectional(layers.LSTM(12, return_sequences=True)),
        layers.GRU(9, return_sequences=True),
        layers.SimpleRNN(5),
    ]


class Attention(layers.Layer):
    def __init__(self):
        super().__init__()
        self.heads = layers.MultiHeadAttention(2, 8)

    def call(self, x):
        return x + self.heads(x, x)


def transformer():
    return [layers.Embedding(40, 16), Attention(), layers.LayerNormalization(), layers.Dense(16, "gelu")]


def losses(scope, body, x, weights=None, **options):
    """With the model, and the weights that it started from."""
    with scope:
        model = tf.keras.Sequential([layers.InputLayer(x.shape[1:]), *body(), layers.Flatten(), layers.Dense(4)])
        if weights:
            model.set_weights(weights)
        first = model.get_weights()
        model.compile("adam", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True), **options)
        return model.fit(x, LABELS, batch_size=16, epochs=3, shuffle=False, verbose=0).history["loss"], model, first


def trains(body, x, scope=None, **options):
    # The GPU's initialisers run too: that of a recurrent layer factors a matrix.
    found, model, weights = losses(scope or tf.device("GPU:0"), body, x, **options)
    want = losses(tf.device("CPU:0"), body, x, weights)[0]
    np.testing.assert_allclose(found, want, rtol=2e-2)
    assert found[-1] < found[0], f"the loss did not fall: {found}"
    assert model.weights[0].device.endswith("GPU:0"), model.weights[0].device
    return model


def mixed_precision():
    tf.keras.mixed_precision.set_global_policy("mixed_float16")
    trains(convolutional, data(16, 16, 1))
    tf.keras.mixed_precision.set_global_policy("float32")


def mirrored():
    strategy = tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.NcclAllReduce())
    # Each replica normalises its own half of a batch, so this model does not.
    model = trains(
        lambda: [layers.Conv2D(8, 3, activation="relu"), layers.MaxPooling2D()], data(16, 16, 1), strategy.scope()
    )
    first, second = strategy.experimental_local_results(model.weights[0])
    assert second.device.endswith("GPU:1") and (first.numpy() == second.numpy()).all()


def stacked_cells():
    """MIOpen's own stacks of layers, which Keras never asks for, against the same cells written out."""

    def lstm(x, own, h, c):
        i, f, o, g = tf.split(x + own, 4, 1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c

    def gru(x, own, h, c):
        (z, r, n), (own_z, own_r, own_n) = tf.split(x, 3, 1), tf.split(own, 3, 1)
        z = tf.sigmoid(z + own_z)
        return z * h + (1 - z) * tf.tanh(n + tf.sigmoid(r + own_r) * own_n), c

    cells = {
        "lstm": (4, lstm),
        "gru": (3, gru),
        "rnn_tanh": (1, lambda x, own, h, c: (tf.tanh(x + own), c)),
        "rnn_relu": (1, lambda x, own, h, c: (tf.nn.relu(x + own), c)),
    }
    for mode, (gates, cell) in cells.items():
        shapes = [(2, gates * 6, size) for size in (5, 6, 12, 6)] + [(2, gates * 6)] * 4
        sizes = [int(np.prod(shape)) for shape in shapes]

        def written_out(x, h, c, w, shapes=shapes, sizes=sizes, cell=cell):
            pieces, last = [tf.reshape(piece, shape) for piece, shape in zip(tf.split(w, sizes), shapes)], []
            for layer in range(2):
                (matrix, own_matrix), (bias, own_bias) = pieces[2 * layer :][:2], pieces[4 + 2 * layer :][:2]
                outputs = [[None] * len(x), [None] * len(x)]
                for way in range(2):
                    state = h[2 * layer + way], c[2 * layer + way]
                    for step in range(len(x))[:: 1 - 2 * way]:
                        own = tf.matmul(state[0], own_matrix[way], transpose_b=True) + own_bias[way]
                        state = cell(tf.matmul(x[step], matrix[way], transpose_b=True) + bias[way], own, *state)
                        outputs[way][step] = state[0]
                    last.append(state[0])
                x = tf.concat([tf.stack(each) for each in outputs], 2)
            return x, tf.stack(last)

        def fused(x, h, c, w, mode=mode):
            return tf.raw_ops.CudnnRNN(
                input=x, input_h=h, input_c=c, params=w, rnn_mode=mode, direction="bidirectional"
            )[:2]

        inputs = [
            random.uniform(-0.6, 0.6, shape).astype("f4") for shape in [(7, 30, 5), (4, 30, 6), (4, 30, 6), sum(sizes)]
        ]
        results = []
        for device, network in ("GPU:0", fused), ("CPU:0", written_out):
            with tf.device(device), tf.GradientTape() as tape:
                tensors = [tf.identity(value) for value in inputs]
                tape.watch(tensors)
                y, last = network(*tensors)
                watched = tensors if mode == "lstm" else tensors[:2] + tensors[3:]
                results.append([y, last, *tape.gradient([y, last], watched, [y, last])])
        for found, want in zip(*results):
            np.testing.assert_allclose(found, want, rtol=1e-4, atol=1e-5 * np.abs(want).max(), err_msg=mode)


CHECKS = {
    "convolutional": lambda: trains(convolutional, data(16, 16, 1)),
    "mobile": lambda: trains(mobile, data(16, 16, 3)),
    "recurrent": lambda: trains(recurrent, data(7, 5)),
    "transformer": lambda: trains(transformer, random.randint(10, size=(64, 9)) + 10 * LABELS[:, None]),
    "xla": lambda: trains(lambda: [layers.Dense(32, "tanh"), layers.LayerNormalization()], data(20), jit_compile=True),
    "xla-convolutional": lambda: trains(convolutional, data(16, 16, 1), jit_compile=True),
    "mixed-precision": mixed_precision,
    "mirrored": mirrored,
    "stacked-cells": stacked_cells,
}

if __name__ == "__main__":
    assert tf.config.list_physical_devices("GPU"), "TensorFlow sees no GPU"
    tf.random.set_seed(0)
    for name in sys.argv[1:]:
        CHECKS[name]()
        print(name, "agrees", flush=True)
