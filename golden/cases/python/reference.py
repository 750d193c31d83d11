import numpy as np


def rms_norm(X, epsilon):
    X = X.astype(np.float64)
    return X / np.sqrt(np.mean(X * X, axis=1, keepdims=True) + epsilon)
