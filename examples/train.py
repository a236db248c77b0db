"""Trains a convolutional network of MNIST's size on the GPU: rukh run python examples/train.py

It draws its own digits, like those of a pocket calculator, so it needs no download.
"""

from __future__ import annotations

import numpy as np
import tensorflow as tf

# Each stroke as its top, bottom, left and right, and the strokes of each digit.
STROKES = [
    (0, 2, 0, 12),
    (0, 10, 10, 12),
    (8, 18, 10, 12),
    (16, 18, 0, 12),
    (8, 18, 0, 2),
    (0, 10, 0, 2),
    (8, 10, 0, 12),
]
DIGITS = ["012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356"]


def digits(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.RandomState(seed)
    images = random.uniform(0, 0.4, (count, 28, 28, 1)).astype(np.float32)
    labels = random.randint(10, size=count)
    for image, label in zip(images, labels):
        y, x = random.randint(11), random.randint(17)
        for top, bottom, left, right in (STROKES[int(stroke)] for stroke in DIGITS[label]):
            image[y + top : y + bottom, x + left : x + right] += random.uniform(0.4, 0.6)
    return images, labels


def network() -> tf.keras.Model:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            layers.Conv2D(32, 3, activation="relu", input_shape=(28, 28, 1)),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(128, activation="relu"),
            layers.Dense(10),
        ]
    )
    model.compile("adam", tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True), metrics=["accuracy"])
    return model


if __name__ == "__main__":
    # A library that TensorFlow cannot load would otherwise send it to the CPU with only a warning.
    assert tf.config.list_physical_devices("GPU"), "TensorFlow sees no GPU; start this with `rukh run`"
    tf.random.set_seed(0)
    trained = network()
    trained.fit(*digits(4096, 0), batch_size=64, epochs=3, verbose=2)
    _, accuracy = trained.evaluate(*digits(512, 1), verbose=0)
    print(f"{accuracy:.0%} of new digits are read rightly, on {trained.weights[0].device}")
