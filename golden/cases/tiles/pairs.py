# What the hardware does two narrow numbers at a time, beside the host, which does one at a time.

from flatir.script import T


def pairs(source="float32", target="float16", operation="cast"):
    bits = T.DataType(source).bits
    formula = dict(
        cast=lambda x, y: x, add=lambda x, y: x + y, sub=lambda x, y: x - y, mul=lambda x, y: x * y,
        minimum=lambda x, y: T.min(x, y), maximum=lambda x, y: T.max(x, y),
        fma=lambda x, y: T.fma(x, y, x),
    )[operation]
    # Random words hold every kind of number: subnormal, huge and NaN too.
    words = T.Tensor((2, 4096 * bits // 32), "uint32")

    @T.function
    def kernel(X: words, Y: T.Tensor((4096,), target)):
        numbers = X.view(source)
        T.device_entry()
        i = T.thread_id([512]) * 8
        Y[i : i + 8] = formula(numbers[0, i : i + 8], numbers[1, i : i + 8])

    @T.function
    def reference(X: words, Y: T.Tensor((4096,), target)):
        numbers = X.view(source)
        for i in range(4096):
            Y[i] = formula(numbers[0, i], numbers[1, i])
